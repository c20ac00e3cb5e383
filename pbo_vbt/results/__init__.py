"""What an audit found: figures, and no pictures."""
