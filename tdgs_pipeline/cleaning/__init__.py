"""One shot to one result, and its repair."""
