"""Many shots: distribute them, and resume."""
