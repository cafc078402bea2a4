"""Readers and writers of videos, tables, sheets and public data sets."""
