"""Checks the instruction models against a processor."""
