"""Files to shots and labels, results to files."""
