"""Certificate chains for the arms of a sweep."""
