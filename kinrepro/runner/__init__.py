"""Notebook execution, provenance, table checks, the HTML report and cost estimates."""
