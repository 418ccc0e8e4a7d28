"""Runs machine code over terms. Knows nothing of curves."""
