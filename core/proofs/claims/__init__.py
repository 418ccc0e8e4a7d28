"""What the library must compute, written from RFC 7748 and RFC 8032 and not from its sources."""
