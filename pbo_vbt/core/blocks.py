"""How the rows are cut into blocks."""

import math
from dataclasses import dataclass

import numpy as np

from pbo_vbt.errors import DataError

_FEWEST_PIECES = 16  # The null flips the signs of pieces, and needs enough patterns of signs.


@dataclass(frozen=True)
class Blocks:
    """All rows, as consecutive pieces. Some pieces make up the blocks; the rest are not scored."""

    bounds: np.ndarray
    """The row at which each piece begins, and the number of rows."""
    pieces: np.ndarray
    """S x m: the pieces of each block."""
    rows: np.ndarray
    """S x block length: the rows of each block."""

    @classmethod
    def cut(cls, usable: np.ndarray, n_rows: int, S: int, embargo: int) -> "Blocks":
        """Cut the usable rows into S equal blocks. The oldest spare rows go, and each block's embargo."""
        size = len(usable) // S
        if size - embargo < 2:
            remedy = "a smaller S or embargo" if embargo else "a smaller S"
            raise DataError(
                f"{len(usable):,} usable rows leave under 2 rows in each of S={S} blocks"
                f"{f' after embargo={embargo}' if embargo else ''}. Use {remedy}, or a longer history."
            )
        rows = usable[len(usable) - S * size :].reshape(S, size)
        m = min(math.ceil(_FEWEST_PIECES / S), size - embargo)
        offsets = [0] * (embargo > 0) + [embargo + i * (size - embargo) // m for i in range(m)]
        bounds = np.concatenate([[0], rows[:, offsets].ravel(), [usable[-1] + 1, n_rows]])
        pieces = np.arange(1, 1 + S * len(offsets)).reshape(S, -1)[:, -m:]
        return cls(bounds, pieces, rows[:, embargo:])

    @property
    def half_length(self) -> int:
        return self.rows.size // 2

    def totals(self, summaries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Summaries that add up, summed over the scored rows and over all rows."""
        scored = self.scored(summaries)
        sums = scored.sum(axis=0)
        if len(scored) + 2 < len(summaries):
            return sums, summaries.sum(axis=0)
        return sums, sums + summaries[0] + summaries[-1]

    def scored(self, summaries: np.ndarray) -> np.ndarray:
        """Of the summaries of all pieces, those of the blocks."""
        return summaries[1:-1] if self.pieces.size == len(summaries) - 2 else summaries[self.pieces.ravel()]
