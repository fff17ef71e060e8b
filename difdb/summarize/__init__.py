"""Rates, their Monte Carlo errors, and what else stored results can tell."""
