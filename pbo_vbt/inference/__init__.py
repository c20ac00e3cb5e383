"""What can be inferred from a search, from arrays alone."""
