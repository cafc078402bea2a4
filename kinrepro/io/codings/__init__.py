"""Readers of FACS coding files. Each tool's module returns a `FrameCoding` or a list of `Event`s."""
