"""Compiled shortcuts. Each gives the answer of the plain code of the same name, and is tested against it."""
