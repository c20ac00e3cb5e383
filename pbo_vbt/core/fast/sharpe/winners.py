"""Each split's winner and its rank.

Keys are compared in float32. Every comparison that falls within their rounding error is repeated in float64.
"""

import math
from typing import Any

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.core.fast import simd
from pbo_vbt.core.fast.sharpe.batches import Batch, Parts, half, halves, new_table, tabulate
from pbo_vbt.core.fast.sharpe.median import ShortSums
from pbo_vbt.core.fast.sharpe.rounded import EMPTY, LIKELY, Rounded, exact_key, rounded_key, short_of
from pbo_vbt.core.fast.simd import WIDTH, count_bits, first_bit, load, signs

_TILE = 64 * WIDTH  # One bit of an integer stands for each group of trials.


def select_and_rank(
    rounded: Rounded, short: ShortSums | None, batch: Batch, winners: np.ndarray, ranks: np.ndarray
) -> None:
    """Write each split's winner and its rank. With `short`, a bound on its side of the median will do."""
    n_parts, n_splits = len(batch.quarters), len(batch.rows)
    table = new_table(batch, rounded.summaries, _TILE)
    limits = np.zeros((n_parts, 2, _TILE // WIDTH), np.float32)
    ranges = np.empty((n_parts, 2))
    (columns, groups), (trained, tested) = np.empty((2, n_splits), np.int64), np.empty((2, n_splits))
    _select(rounded, batch, table, limits, ranges, groups, columns, trained, tested)
    if short is not None and n_splits > 4 * n_parts:  # Fewer do not repay a second table.
        pending = short.bound_ranks(batch, ranges, tested, ranks)
    else:
        pending = np.arange(n_splits)
    if len(pending):
        _rank(rounded, batch, table, pending, columns, tested, ranks)
    winners[:] = rounded.trials.take(columns)


@jit.inlined
def _keys(table: Any, parts: Parts, column: int) -> Any:
    totals, squares = half(table, parts, column)
    return totals * abs(totals) / squares


@jit.kernel()
def _select(
    rounded: Rounded,
    batch: Batch,
    table: Any,
    limits: Any,
    ranges: Any,
    groups: Any,
    winners: Any,
    trained: Any,
    tested: Any,
) -> None:
    """Find the `winners` and their keys on both halves, `trained` and `tested`: one of each for a split.

    A group is `WIDTH` adjacent trials. `limits`, parts x 2 x groups, takes the highest s and the lowest q in
    each. `ranges`, parts x 2, takes the lowest and the highest q of all. `groups` has, for each split, a bit
    for each group that may hold its winner.

    Each stage goes through all splits. Only the last branches, so in the others splits overlap in the CPU.
    """
    margin = rounded.margin
    for start in range(0, rounded.summaries.shape[2], table.shape[2]):
        n_groups = tabulate(table, rounded.summaries, start, batch, EMPTY) // WIDTH

        # Find the highest s and the lowest q in each group.
        for part in range(len(limits)):
            least = simd.fill(ranges[part, 0] if start else np.inf, table)
            most = simd.fill(ranges[part, 1] if start else 0.0, table)
            for group in range(n_groups):
                totals, squares = load(table, part, group * WIDTH, EMPTY)
                limits[part, 0, group], limits[part, 1, group] = simd.highest(totals), simd.lowest(squares)
                least, most = np.minimum(least, squares), np.maximum(most, squares)
            ranges[part, 0], ranges[part, 1] = simd.lowest(least), simd.highest(most)

        # Take the best of the likely winners. Their groups need no second look, unless two are close.
        for split in range(0 if start else len(winners)):
            train, test = halves(batch.rows, split)
            tops = simd.fill(-np.inf, table)
            for column in range(0, LIKELY, WIDTH):
                tops = np.maximum(_keys(table, train, column), tops)
            top, near = simd.highest(tops), 2**LIKELY - 1
            for column in range(0, LIKELY, WIDTH):
                near ^= signs(_keys(table, train, column) - (top - margin)) << column
            winner = first_bit(near)
            winners[split], trained[split], tested[split] = winner, top, rounded_key(table, test, winner)
            groups[split] = -1 << (LIKELY // WIDTH if count_bits(near) == 1 else 0)

        # Rule out the groups whose highest s and lowest q together give a lower key than that.
        for split in range(len(winners)):
            train, test = halves(batch.rows, split)
            bar, under = trained[split] - margin, 0
            for group in range(0, n_groups, WIDTH):
                under |= short_of(bar, limits, train, group) << group
            left = ((2 << (n_groups - 1)) - 1) & ~(under * (bar > 0))
            groups[split] = left if start else left & groups[split]

        # Compare the winner so far with each trial of the remaining groups. Of equals, the first wins.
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
                    key = rounded_key(table, train, rival - start)
                    lead = key - top
                    if abs(lead) <= margin:
                        lead = exact_key(rounded, batch, train, rival) - exact_key(
                            rounded, batch, train, winner
                        )
                    if lead > 0 or (lead == 0 and rounded.trials[rival] < rounded.trials[winner]):
                        winner, top = rival, key
                        winners[split], trained[split] = winner, top
                        tested[split] = rounded_key(table, test, rival - start)


@jit.kernel()
def _rank(
    rounded: Rounded, batch: Batch, table: Any, splits: Any, winners: Any, tested: Any, ranks: Any
) -> None:
    """Rank the winners of some splits: count the trials that they beat, an equal as one half."""
    n_columns, tile = rounded.summaries.shape[2], table.shape[2]
    last = (n_columns - 1) // tile * tile  # `_select` left that tile in the table.
    for start in range(last, -1, -tile):
        width = n_columns - last if start == last else tabulate(table, rounded.summaries, start, batch, EMPTY)
        for i in range(len(splits)):
            split = splits[i]
            (_, test), winner, key = halves(batch.rows, split), winners[split], tested[split]
            margin = rounded.gap * (2 * math.sqrt(abs(key)) + rounded.gap)
            under, over = key - margin, key + margin
            below = not_above = 0
            for column in range(0, width, WIDTH):
                below += count_bits(short_of(under, table, test, column))
                not_above += count_bits(short_of(over, table, test, column))
            # The padding counts as beaten.
            ranks[split] = below + (1 + len(rounded.trials) - n_columns if start == last else ranks[split])
            if not_above - below == (np.uintp(winner - start) < np.uintp(width)):
                continue  # Only the winner itself is close.

            own = exact_key(rounded, batch, test, winner)
            for column in range(0, width, WIDTH):
                close = short_of(under, table, test, column) ^ short_of(over, table, test, column)
                while close:
                    rival = start + column + first_bit(close)
                    close &= close - 1
                    theirs = exact_key(rounded, batch, test, rival)
                    ranks[split] += (theirs < own) + 0.5 * (theirs == own and rival != winner)
