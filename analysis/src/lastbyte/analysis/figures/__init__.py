"""Figures, chosen from the axes that a sweep varies."""
