"""Combinatorially symmetric cross-validation: arrays in, arrays out."""
