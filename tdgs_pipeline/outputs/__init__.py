"""Results, verdicts and shots as files."""
