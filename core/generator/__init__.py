"""Writes the core's assembly and tables. Run `python -m generator` in core/."""
