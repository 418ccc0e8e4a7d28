"""Sweep files: what to measure, with units, checked before anything runs."""
