"""Decides claims about integer terms. Knows nothing of instructions or curves."""
