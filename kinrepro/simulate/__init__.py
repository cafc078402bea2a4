"""Simulated cohorts, rendered and written as ordinary video and coding files."""
