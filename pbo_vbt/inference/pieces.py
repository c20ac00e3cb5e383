"""The history cut into consecutive pieces of nearly equal length, and each trial's sums over them."""

from typing import NamedTuple

import numpy as np

ROWS_IN_A_PIECE = 20
"""Enough for neighbouring pieces to be nearly independent when neighbouring rows are not."""
FEWEST_PIECES, MOST_PIECES = 16, 64
_SERIAL_PRODUCT = 2**19 - 1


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

    def of(self, trials: slice) -> "PieceSums":
        """The sums of some of the trials."""
        market = (x if x is None or x.shape[1] == 1 else x[:, trials] for x in self[3:])
        return PieceSums(self.lengths, self.totals[:, trials], self.squares[:, trials], *market)


def n_pieces(n_rows: int) -> int:
    """How many pieces to cut a history of `n_rows` rows into."""
    return min(max(n_rows // ROWS_IN_A_PIECE, FEWEST_PIECES), MOST_PIECES, n_rows)


def product(draws: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """`draws @ pieces`, a few trials at a time.

    BLAS would give a larger product to its threads, which then spin on the cores that the null needs.
    """
    out, step = (
        np.empty((len(draws), pieces.shape[1]), np.result_type(draws, pieces)),
        max(1, _SERIAL_PRODUCT // draws.size),
    )
    for first in range(0, pieces.shape[1], step):
        np.matmul(draws, pieces[:, first : first + step], out=out[:, first : first + step])
    return out
