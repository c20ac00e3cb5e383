"""The summary of every part of a batch, for one tile of trials. Any half is then two rows joined."""

import math
from typing import Any

import numpy as np

from pbo_vbt.cscv import runtime
from pbo_vbt.cscv.lanes import WIDTH, fill, load, store
from pbo_vbt.cscv.splits import Batch

Parts = tuple[int, int]
"""The two rows of a table that make up a half."""


def new_table(batch: Batch, summaries: np.ndarray, tile: int) -> np.ndarray:
    """Room for parts and quarters x fields x trials, in equal tiles of at most `tile` trials."""
    _, n_fields, n_trials = summaries.shape
    width = runtime.whole_lanes(math.ceil(n_trials / math.ceil(n_trials / tile)))
    return runtime.aligned((len(batch.quarters) + len(batch.starts) - 1, n_fields, width), summaries.dtype)


@runtime.helper
def tabulate(table: Any, summaries: Any, start: int, batch: Batch, join: Any, empty: Any) -> int:
    """Fill the table with the tile that begins at trial `start`, and give its width."""
    width = min(table.shape[2], summaries.shape[2] - start)
    n_parts = len(batch.quarters)
    for quarter in range(len(table) - n_parts):
        for column in range(0, width, WIDTH):
            fields = fill(empty, summaries)
            for piece in range(batch.starts[quarter], batch.starts[quarter + 1]):
                fields = join(fields, load(summaries, batch.pieces[piece], start + column, empty))
            store(table, n_parts + quarter, column, fields)
    for part in range(n_parts):
        quarters = n_parts + batch.quarters[part, 0], n_parts + batch.quarters[part, 1]
        for column in range(0, width, WIDTH):
            store(table, part, column, half(table, quarters, column, join, empty))
    return width


@runtime.helper
def halves(rows: Any, split: int) -> tuple[Parts, Parts]:
    """The parts of a split's training half, and those of its test half."""
    return (rows[split, 0], rows[split, 1]), (rows[split, 2], rows[split, 3])


@runtime.helper
def half(table: Any, parts: Parts, column: int, join: Any, empty: Any) -> Any:
    return join(load(table, parts[0], column, empty), load(table, parts[1], column, empty))
