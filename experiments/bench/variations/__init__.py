"""What other settings and habits do to the published values that our runs miss."""
