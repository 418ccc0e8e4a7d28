"""One connection of each arm, packet by packet."""
