"""Face detection, tracking, registration and storage."""
