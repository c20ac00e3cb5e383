"""Accounts that go bust: -100% on the bar where their value reaches zero or less, and nothing after."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pbo_vbt.inputs.levels import looks_like_money
from pbo_vbt.inputs.model import Matrix, in_parts, scattered
from pbo_vbt.inputs.portfolio import end_at_ruin
from pbo_vbt.inputs.refusals import refuse_placeholders

_SAMPLE_CELLS = 2**16


def screen_extremes(matrix: Matrix, trials: np.ndarray, suspects: np.ndarray) -> Matrix:
    """Refuse placeholders among `suspects`, and end those that go bust, unless `trials` hold P&L.

    Both are positions. The same matrix comes back where no account is newly found to be bust.
    """
    n_rows = len(matrix.index)
    known = np.zeros(len(matrix.labels), bool) if matrix.ruined is None else matrix.ruined
    bust = np.zeros_like(known)
    for part in in_parts(suspects[~known[suspects]], n_rows):
        values = matrix.take(part)
        refuse_placeholders(matrix, part, values)
        bust[part] = np.fmin.reduce(values, axis=0) <= -1
    if not bust.any():
        return matrix
    sample = np.sort(scattered(len(trials), max(_SAMPLE_CELLS // n_rows, 8)))
    if looks_like_money(matrix.take(trials[sample])):
        return matrix

    def read(positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in in_parts(positions, n_rows):
            yield end_at_ruin(matrix.take(part))[0], np.arange(len(part))

    return replace(matrix, read=read, ruined=known | bust)
