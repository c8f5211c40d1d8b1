"""Pair recalls, the measures E1-E4, and selection by preference."""
