"""The selection as it was made, from labelled returns and options to scorers and rules on arrays."""
