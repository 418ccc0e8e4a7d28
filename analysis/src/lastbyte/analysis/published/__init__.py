"""A run beside the values that its sweep quotes from a paper."""
