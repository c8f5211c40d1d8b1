"""Each shot judged with the evidence of the earlier shots of its instrument."""
