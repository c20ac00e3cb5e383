"""From a Portfolio, frame or array to a labelled, screened trials matrix."""
