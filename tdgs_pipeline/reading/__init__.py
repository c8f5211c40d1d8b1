"""Files to shots."""
