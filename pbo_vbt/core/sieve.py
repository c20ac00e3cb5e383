"""A shortcut through the split loop for Sharpe, with the same answers.

It compares rough keys, and repeats in float64 every comparison that falls within their rounding error.
"""

import math
from typing import Any

import numpy as np

from pbo_vbt.core import lanes, runtime
from pbo_vbt.core.lanes import WIDTH, add, count_bits, first_bit, load, maximum, minimum, signs
from pbo_vbt.core.rough import EMPTY, FAVOURITES, Rough, exact_key, rough_key, short_of
from pbo_vbt.core.sketch import Sketch
from pbo_vbt.core.splits import Batch
from pbo_vbt.core.tables import Parts, half, halves, new_table, tabulate

_TILE = 64 * WIDTH  # One bit of an integer stands for each group of trials.


def sift(rough: Rough, sketch: Sketch | None, batch: Batch, winners: np.ndarray, ranks: np.ndarray) -> None:
    """Write each split's winner and its rank or, with a sketch, any rank on that side of the median."""
    n_parts, n_splits = len(batch.quarters), len(batch.rows)
    table = new_table(batch, rough.summaries, _TILE)
    limits = np.zeros((n_parts, 2, _TILE // WIDTH), np.float32)
    ranges = np.empty((n_parts, 2))
    (columns, groups), (trained, tested) = np.empty((2, n_splits), np.int64), np.empty((2, n_splits))
    _select(rough, batch, table, limits, ranges, groups, columns, trained, tested)
    if sketch is not None and n_splits > 4 * n_parts:  # Fewer do not repay a second table.
        pending = sketch.settle(batch, ranges, tested, ranks)
    else:
        pending = np.arange(n_splits)
    if len(pending):
        _rank(rough, batch, table, pending, columns, tested, ranks)
    winners[:] = rough.trials.take(columns)


@runtime.helper
def _keys(table: Any, parts: Parts, column: int) -> Any:
    totals, squares = half(table, parts, column, add, EMPTY)
    return totals * abs(totals) / squares


@runtime.kernel()
def _select(
    rough: Rough,
    batch: Batch,
    table: Any,
    limits: Any,
    ranges: Any,
    groups: Any,
    winners: Any,
    trained: Any,
    tested: Any,
) -> None:
    """Find the winners, their keys on both halves, and the range of the squares in each part.

    Each stage goes through all splits. Only the last branches, so in the others splits overlap in the CPU.
    """
    margin = rough.margin
    for start in range(0, rough.summaries.shape[2], table.shape[2]):
        n_groups = tabulate(table, rough.summaries, start, batch, add, EMPTY, False) // WIDTH

        # Note the best sum and the best squares of each group.
        for part in range(len(limits)):
            least = lanes.fill(ranges[part, 0] if start else np.inf, table)
            most = lanes.fill(ranges[part, 1] if start else 0.0, table)
            for group in range(n_groups):
                totals, squares = load(table, part, group * WIDTH, EMPTY)
                limits[part, 0, group], limits[part, 1, group] = lanes.highest(totals), lanes.lowest(squares)
                least, most = minimum(least, squares), maximum(most, squares)
            ranges[part, 0], ranges[part, 1] = lanes.lowest(least), lanes.highest(most)

        # Start off with the best of the favourites. They are done with, unless another is close.
        for split in range(0 if start else len(winners)):
            train, test = halves(batch.rows, split)
            tops = lanes.fill(-np.inf, table)
            for column in range(0, FAVOURITES, WIDTH):
                tops = maximum(_keys(table, train, column), tops)
            top, near = lanes.highest(tops), 2**FAVOURITES - 1
            for column in range(0, FAVOURITES, WIDTH):
                near ^= signs(_keys(table, train, column) - (top - margin)) << column
            winner = first_bit(near)
            winners[split], trained[split], tested[split] = winner, top, rough_key(table, test, winner)
            groups[split] = -1 << (FAVOURITES // WIDTH if count_bits(near) == 1 else 0)

        # Dismiss the groups whose best sum and best squares together fall short.
        for split in range(len(winners)):
            train, test = halves(batch.rows, split)
            bar, short = trained[split] - margin, 0
            for group in range(0, n_groups, WIDTH):
                short |= short_of(bar, limits, train, group) << group
            left = ((2 << (n_groups - 1)) - 1) & ~(short * (bar > 0))
            groups[split] = left if start else left & groups[split]

        # Meet the trials of the other groups. Of equals, the first column wins.
        for split in range(len(winners)):
            train, test = halves(batch.rows, split)
            left, winner, top = groups[split], winners[split], trained[split]
            while left:
                column = first_bit(left) * WIDTH
                left &= left - 1
                rivals = short_of(top - margin, table, train, column) ^ (2**WIDTH - 1)
                while rivals:
                    rival = start + column + first_bit(rivals)
                    rivals &= rivals - 1
                    key = rough_key(table, train, rival - start)
                    lead = key - top
                    if abs(lead) <= margin:
                        lead = exact_key(rough, batch, train, rival) - exact_key(rough, batch, train, winner)
                    if lead > 0 or (lead == 0 and rough.trials[rival] < rough.trials[winner]):
                        winner, top = rival, key
                        winners[split], trained[split] = winner, top
                        tested[split] = rough_key(table, test, rival - start)


@runtime.kernel()
def _rank(rough: Rough, batch: Batch, table: Any, splits: Any, winners: Any, tested: Any, ranks: Any) -> None:
    """Rank the winners of some splits: count the trials that they beat, an equal as one half."""
    n_columns, tile = rough.summaries.shape[2], table.shape[2]
    last = (n_columns - 1) // tile * tile  # `_select` left that tile in the table.
    for start in range(last, -1, -tile):
        width = (
            n_columns - last
            if start == last
            else tabulate(table, rough.summaries, start, batch, add, EMPTY, False)
        )
        for i in range(len(splits)):
            split = splits[i]
            (_, test), winner, key = halves(batch.rows, split), winners[split], tested[split]
            margin = rough.gap * (2 * math.sqrt(abs(key)) + rough.gap)
            under, over = key - margin, key + margin
            below = not_above = 0
            for column in range(0, width, WIDTH):
                below += count_bits(short_of(under, table, test, column))
                not_above += count_bits(short_of(over, table, test, column))
            # The padding counts as beaten.
            ranks[split] = below + (1 + len(rough.trials) - n_columns if start == last else ranks[split])
            if not_above - below == (np.uintp(winner - start) < np.uintp(width)):
                continue  # Only the winner itself is close.

            own = exact_key(rough, batch, test, winner)
            for column in range(0, width, WIDTH):
                close = short_of(under, table, test, column) ^ short_of(over, table, test, column)
                while close:
                    rival = start + column + first_bit(close)
                    close &= close - 1
                    theirs = exact_key(rough, batch, test, rival)
                    ranks[split] += (theirs < own) + 0.5 * (theirs == own and rival != winner)
