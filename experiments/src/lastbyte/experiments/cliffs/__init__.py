"""Finds, by measuring, the sizes at which a connection takes one more round trip."""
