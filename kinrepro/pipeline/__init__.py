"""The cached steps that both papers use."""
