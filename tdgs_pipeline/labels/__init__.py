"""Label files, and shots with their labels."""
