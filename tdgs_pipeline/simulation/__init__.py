"""Healthy arrays, and faults to plant in any array."""
