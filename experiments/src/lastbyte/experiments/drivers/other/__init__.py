"""The driver for programs that know nothing of lastbyte. It takes their times from the wire."""
