"""Hammal et al. (2017): automatic detection of action units in infants."""
