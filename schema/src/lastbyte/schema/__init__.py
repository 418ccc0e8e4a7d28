"""What all parts agree on: settings, algorithms and errors. It needs only the standard library."""
