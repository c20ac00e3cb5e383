"""Splits in batches that share one table of sums, so that any half is two rows of the table added up.

A half is two parts: its blocks in the early and in the late half of the history. A part is two quarters, in
the same way. The table lists the parts, then the quarters, for one tile of adjacent trials at a time.
"""

import math
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.core.fast.simd import WIDTH, aligned, fill, load, store, whole_vectors
from pbo_vbt.core.metric import add
from pbo_vbt.core.splits import Splits, as_masks, pairs_in_order

Parts = tuple[int, int]
"""The two rows of a table that make up a half."""


class Batch(NamedTuple):
    first: int
    """How many splits the batches before it hold."""
    rows: np.ndarray
    """Splits x 4: the parts of the training half, early then late, and those of the test half."""
    quarters: np.ndarray
    """Parts x 2: the quarters of each part."""
    pieces: np.ndarray
    """The pieces of each quarter, in time order, one quarter after the other."""
    starts: np.ndarray
    """Where each quarter begins in `pieces`, and where the last one ends."""


@lru_cache(maxsize=8)
def batches(splits: Splits, pieces_per_block: int, threads: int) -> tuple[list[Batch], np.ndarray]:
    """The batches, and where each split stands in them."""
    pairs = pairs_in_order(splits)
    most = 8192 if splits.complete else 128  # Sampled splits share few parts.
    count = min(len(pairs), threads * math.ceil(len(pairs) / most / threads))
    # The caller starts before the other threads, so it takes the batch with the most parts.
    shares = [np.r_[share, splits.count - 1 - share] for share in np.array_split(pairs, count)[::-1]]
    firsts = accumulate(map(len, shares), initial=0)
    order = np.empty(splits.count, np.intp)
    order[np.concatenate(shares)] = np.arange(splits.count)
    return [_batch(splits, *each, pieces_per_block) for each in zip(firsts, shares, strict=False)], order


def _batch(splits: Splits, first: int, at: np.ndarray, pieces_per_block: int) -> Batch:
    train, side = splits.bits[at], splits.S // 2
    late, late_of_side = 2**side - 1, 2 ** (side // 2) - 1
    parts, rows = _cut([train, train ^ np.uint64(2**splits.S - 1)], late)
    quarters, quarter_rows = _cut([parts], late_of_side << side | late_of_side)
    members = as_masks(quarters, splits.S).repeat(pieces_per_block, axis=1)
    starts = np.concatenate([[0], members.sum(axis=1).cumsum()]).astype(np.uint32)
    return Batch(first, rows, quarter_rows, np.nonzero(members)[1].astype(np.uint8), starts)


def _cut(sets: list[np.ndarray], late: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut sets of blocks in two. Gives the distinct sets that result, and which of them make up each."""
    sides = [blocks & side for blocks in sets for side in (~np.uint64(late), np.uint64(late))]
    distinct, rows = np.unique(sides, return_inverse=True)
    return distinct, np.ascontiguousarray(rows.T, dtype=np.uint16)


def new_table(batch: Batch, sums: np.ndarray, tile: int) -> np.ndarray:
    """Room for parts and quarters x fields x trials, in equal tiles of at most `tile` trials."""
    _, n_fields, n_trials = sums.shape
    width = whole_vectors(math.ceil(n_trials / math.ceil(n_trials / tile)))
    return aligned((len(batch.quarters) + len(batch.starts) - 1, n_fields, width), sums.dtype)


@jit.inlined
def tabulate(table: Any, sums: Any, start: int, batch: Batch, empty: Any) -> int:
    """Fill the table with the tile that begins at trial `start`, and give its width."""
    width, n_parts = min(table.shape[2], sums.shape[2] - start), len(batch.quarters)
    for quarter in range(len(table) - n_parts):
        for column in range(0, width, WIDTH):
            fields = fill(empty, sums)
            for piece in range(batch.starts[quarter], batch.starts[quarter + 1]):
                fields = add(fields, load(sums, batch.pieces[piece], start + column, empty))
            store(table, n_parts + quarter, column, fields)
    for part in range(n_parts):
        first, second = n_parts + batch.quarters[part, 0], n_parts + batch.quarters[part, 1]
        for column in range(0, width, WIDTH):
            store(
                table,
                part,
                column,
                add(load(table, first, column, empty), load(table, second, column, empty)),
            )
    return width


@jit.inlined
def halves(rows: Any, split: int) -> tuple[Parts, Parts]:
    """The parts of a split's training half, and those of its test half."""
    return (rows[split, 0], rows[split, 1]), (rows[split, 2], rows[split, 3])


@jit.inlined
def half(table: Any, parts: Parts, column: int) -> Any:
    """s and q of `WIDTH` trials."""
    return add(load(table, parts[0], column, (0.0, 0.0)), load(table, parts[1], column, (0.0, 0.0)))
