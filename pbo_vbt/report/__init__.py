"""The result of an audit: its figures, table, verdict and pictures."""
