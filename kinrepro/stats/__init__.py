"""Agreement measures, significance tests and bootstrap intervals."""
