"""A regular package, so that the `tests` package that vectorbt 0.28 installs does not hide it."""
