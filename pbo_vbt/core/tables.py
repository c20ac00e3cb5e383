"""The summary of every part of a batch, for one tile of trials. Any half is then two rows joined."""

import math
from typing import Any

import numpy as np

from pbo_vbt.core import runtime
from pbo_vbt.core.lanes import WIDTH, fill, load, store
from pbo_vbt.core.splits import Batch

Parts = tuple[int, int]
"""The two rows of a table that make up a half."""


def new_table(batch: Batch, summaries: np.ndarray, tile: int) -> np.ndarray:
    """Room for parts and quarters x fields x trials, in equal tiles of at most `tile` trials."""
    _, n_fields, n_trials = summaries.shape
    width = runtime.whole_lanes(math.ceil(n_trials / math.ceil(n_trials / tile)))
    return runtime.aligned((len(batch.quarters) + len(batch.starts) - 1, n_fields, width), summaries.dtype)


@runtime.helper
def tabulate(
    table: Any, summaries: Any, start: int, batch: Batch, join: Any, empty: Any, in_turn: bool
) -> int:
    """Fill the table with the tile that begins at trial `start`, and give its width.

    Rounding orders trials that differ by no more, so exact keys join the pieces of a part `in_turn`, here and
    in `exact_key`. Rough ones may join its two quarters, which is quicker.
    """
    width, n_parts = min(table.shape[2], summaries.shape[2] - start), len(batch.quarters)
    for quarter in range(len(table) - n_parts):
        for column in range(0, width, WIDTH):
            fields = fill(empty, summaries)
            for piece in range(batch.starts[quarter], batch.starts[quarter + 1]):
                fields = join(fields, load(summaries, batch.pieces[piece], start + column, empty))
            store(table, n_parts + quarter, column, fields)
    for part in range(n_parts):
        first, second = batch.quarters[part, 0], batch.quarters[part, 1]
        for column in range(0, width, WIDTH):
            fields = load(table, n_parts + first, column, empty)
            if in_turn:
                for piece in range(batch.starts[second], batch.starts[second + 1]):
                    fields = join(fields, load(summaries, batch.pieces[piece], start + column, empty))
            else:
                fields = join(fields, load(table, n_parts + second, column, empty))
            store(table, part, column, fields)
    return width


@runtime.helper
def halves(rows: Any, split: int) -> tuple[Parts, Parts]:
    """The parts of a split's training half, and those of its test half."""
    return (rows[split, 0], rows[split, 1]), (rows[split, 2], rows[split, 3])


@runtime.helper
def half(table: Any, parts: Parts, column: int, join: Any, empty: Any) -> Any:
    return join(load(table, parts[0], column, empty), load(table, parts[1], column, empty))
