"""On which side of the median a winner ranks by Sharpe, told for most splits from 16-bit sums alone.

A trial is under a winner of ratio r where s < r sqrt(q).
Take `tilt * q` from both sides. The left is then one number that adds up over the pieces. The right changes
little over the trials' range of q, so its least and its greatest value bound the winner's rank.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.core.fast.sharpe.batches import Batch, halves, new_table, tabulate
from pbo_vbt.core.fast.sharpe.rounded import Rounded

_TILE = 2048
_FULL_SCALE = 32_000  # Leaves room in 16 bits for rounding.
_UNDER, _OVER, _LOWEST, _HIGHEST = range(4)


class ShortSums(NamedTuple):
    sums: np.ndarray
    """Pieces x 1 x trials: `s - tilt * q`, in whole steps."""
    n_trials: int
    tilt: float
    steps: float
    """How many steps make 1."""

    @classmethod
    def of(cls, rounded: Rounded) -> "ShortSums":
        n_trials, tilt = len(rounded.trials), rounded.median / 2  # The slope of r sqrt(q) in a typical half.
        steps = _FULL_SCALE / (rounded.reach + abs(tilt))
        totals, squares = rounded.summaries[:, :, :n_trials].swapaxes(0, 1)
        sums = np.zeros((len(totals), 1, rounded.summaries.shape[2]), np.int16)
        sums[:, 0, :n_trials] = np.rint((totals - tilt * squares) * steps)
        return cls(sums, n_trials, tilt, steps)

    def bound_ranks(
        self, batch: Batch, ranges: np.ndarray, keys: np.ndarray, ranks: np.ndarray
    ) -> np.ndarray:
        """Write a lower bound on each rank. List the splits whose side of the median is still open.

        `ranges` holds the least and the greatest q in each part, and `keys` each winner's r|r|.
        """
        table, bounds = new_table(batch, self.sums, _TILE), np.empty((len(keys), 4), np.int32)
        pending = np.arange(len(keys))
        return pending[: _bound_ranks(self, batch, table, ranges, keys, bounds, pending, ranks)]


@jit.kernel()
def _bound_ranks(
    short: ShortSums, batch: Batch, table: Any, ranges: Any, keys: Any, bounds: Any, pending: Any, ranks: Any
) -> int:
    sums, n_trials, tilt, steps = short
    # Each piece of a half is off by half a step. Float32 and the cut to whole steps add under one each.
    slack = len(sums) / 4 + 2
    for split in range(len(keys)):
        early, late = halves(batch.rows, split)[1]
        r = math.copysign(math.sqrt(abs(keys[split])), keys[split])
        low = math.sqrt(ranges[early, 0] + ranges[late, 0])
        high = math.sqrt(min(ranges[early, 1] + ranges[late, 1], 1.0))  # Any more could overflow 16 bits.
        # The right side is a parabola in sqrt(q), which is extreme at an end or where it turns.
        turn = min(max(r * (0.5 / tilt if tilt else 0), low), high)
        a, b, c = low * (r - tilt * low), high * (r - tilt * high), turn * (r - tilt * turn)
        bounds[split, _UNDER] = min(min(a, b), c) * steps - slack
        bounds[split, _OVER] = max(max(a, b), c) * steps + slack
        bounds[split, _LOWEST], bounds[split, _HIGHEST] = 1, n_trials

    n_pending, median = len(keys), (n_trials + 1) // 2
    for start in range(0, n_trials, table.shape[2]):
        width = min(tabulate(table, sums, start, batch, (0,)), n_trials - start)
        n_visited, n_pending = n_pending, 0
        for i in range(n_visited):
            split = pending[i]
            early, late = halves(batch.rows, split)[1]
            # Every step stays in 16 bits, so that the loop compiles to vectors of 16 or more.
            under, over = np.int16(bounds[split, _UNDER]), np.int16(bounds[split, _OVER])
            beaten = ahead = np.int16(0)
            for column in range(width):
                total = np.int16(table[early, 0, column] + table[late, 0, column])
                beaten, ahead = np.int16(beaten + (total < under)), np.int16(ahead + (total > over))
            lowest, highest = bounds[split, _LOWEST] + beaten, bounds[split, _HIGHEST] - ahead
            bounds[split, _LOWEST], bounds[split, _HIGHEST], ranks[split] = lowest, highest, lowest
            pending[n_pending] = split
            n_pending += (lowest <= median) & (median < highest)
    return n_pending
