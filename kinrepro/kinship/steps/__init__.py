"""The cached steps of one fold. Each module imports only the dependencies of its step."""
