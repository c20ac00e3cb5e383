"""Cross-validation on arrays. `cross_validate.py` holds the algorithm, and `dispatch.py` picks the shortcuts.

A piece is a run of consecutive rows. A block is one of CSCV's S equal stretches, made of one or more pieces.
A half is the set of pieces on one side of a split, given as a mask.
"""
