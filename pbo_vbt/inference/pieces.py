"""The history cut into consecutive pieces of nearly equal length, and each trial's sums over them."""

from typing import NamedTuple

import numpy as np

MOST_PIECES = 64


class PieceSums(NamedTuple):
    """Sums over the rows of each piece, where r is a trial's excess return and m is its benchmark's.

    The last three are None where the benchmark is cash. `market` and `market_squares` have one column
    where the trials share a benchmark, and one for each trial where they have their own.
    """

    lengths: np.ndarray  # (pieces,): the number of rows
    totals: np.ndarray  # (pieces, trials): r
    squares: np.ndarray  # (pieces, trials): r * r
    products: np.ndarray | None = None  # (pieces, trials): r * m
    market: np.ndarray | None = None  # (pieces, 1 or trials): m
    market_squares: np.ndarray | None = None  # (pieces, 1 or trials): m * m


def n_pieces(n_rows: int) -> int:
    """How many pieces to cut a history of `n_rows` rows into."""
    return min(n_rows, MOST_PIECES)
