"""Scoring and ranking many equally long halves."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.core.fast.simd import WIDTH, aligned, fill, load, padded, store
from pbo_vbt.core.metric import Metric
from pbo_vbt.core.metrics import SHOWN_IN_KERNELS
from pbo_vbt.core.scorers import SummaryScorer

_TILE = 8 * WIDTH


class _Joins(NamedTuple):
    """A half is its early pieces joined with its late ones. Each of those is a row of a table.

    Row 0 stands for no pieces. Row i + 1 is row `parents[i]` joined with piece `pieces[i]`.
    """

    parents: np.ndarray
    pieces: np.ndarray
    rows: np.ndarray
    """Halves x 2."""


class _Equal(SummaryScorer):
    def __init__(self, metric: Metric, summaries: np.ndarray, n: int, periods: float) -> None:
        super().__init__(metric, summaries, np.empty(0), periods)
        self.length = float(n)

    def n(self, halves: np.ndarray) -> float:
        return self.length


class Compiled(_Equal):
    """For a built-in metric."""

    def __init__(self, metric: Metric, summaries: np.ndarray, n: int, periods: float) -> None:
        self.padded = padded(metric.annualise(summaries, n / periods))
        super().__init__(metric, self.padded[..., : summaries.shape[2]], n, periods)

    def score(self, halves: np.ndarray) -> np.ndarray:
        return _scores(self.metric, self.padded, self.n_trials, self.length, halves)

    def figures(self, halves: np.ndarray) -> np.ndarray:
        if self.metric.shown not in SHOWN_IN_KERNELS:
            return super().figures(halves)
        return _scores(self.metric, self.padded, self.n_trials, self.length, halves, self.periods)


class CompiledSums(_Equal):
    """For a user's metric: the sums are compiled, and the score is left to NumPy."""

    def __init__(self, metric: Metric, summaries: np.ndarray, n: int, periods: float) -> None:
        super().__init__(metric, summaries, n, periods)
        self._side_by_side = padded(summaries.reshape(len(summaries), 1, -1))

    def joined(self, halves: np.ndarray) -> np.ndarray:
        sums = _scores(_SUM, self._side_by_side, self.summaries[0].size, self.length, halves)
        return sums.reshape(len(halves), *self.summaries.shape[1:])


@jit.inlined
def _itself(n: Any, total: Any) -> Any:
    return total


_SUM = Metric(np.positive, _itself, name="sum")


def _scores(
    metric: Metric, summaries: np.ndarray, n_trials: int, n: float, halves: np.ndarray, periods: float = 0.0
) -> np.ndarray:
    """With `periods`, as they are shown."""
    joins = _joins(halves.tobytes(), halves.shape[1])
    table = aligned((len(joins.pieces) + 1, summaries.shape[1], _TILE))
    out = aligned((1, 1, len(halves) * n_trials + WIDTH))
    _score_loop(metric)(summaries, n_trials, n, periods, joins, table, out)
    return out[0, 0, :-WIDTH].reshape(len(halves), n_trials)


@lru_cache(maxsize=1024)
def _joins(masks: bytes, n_pieces: int) -> _Joins:
    """Sorting brings together the sets of pieces that begin alike, and those share their first joins."""
    halves, early = np.frombuffer(masks, bool).reshape(-1, n_pieces), np.arange(n_pieces) < n_pieces // 2
    sides = np.concatenate([halves & early, halves & ~early])
    packed = np.packbits(sides, axis=1)
    _, first, inverse = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    sets = sides[first]
    new = sets & np.logical_or.accumulate(np.diff(sets, axis=0, prepend=False), axis=1)
    rows = np.maximum.accumulate(new.cumsum().reshape(new.shape) * new, axis=0) * sets
    so_far = np.maximum.accumulate(np.c_[np.zeros(len(rows), int), rows], axis=1).astype(np.uint32)
    ends = so_far[inverse, -1].reshape(2, -1).T.copy()
    return _Joins(so_far[:, :-1][new], new.nonzero()[1].astype(np.uint32), ends)


@cache
def _score_loop(metric: Metric) -> Any:
    join, empty, score = metric.join, metric.empty, metric.score
    can_show = metric.shown in SHOWN_IN_KERNELS
    shown = metric.shown if can_show else _itself  # A lambda would defeat the cache.

    @jit.kernel(metric.name)
    def score_loop(
        summaries: Any, n_trials: int, n: float, periods: float, joins: _Joins, table: Any, out: Any
    ) -> None:
        parents, pieces, rows = joins
        for column in range(0, _TILE, WIDTH):
            store(table, 0, column, fill(empty, table))
        # A half's last vector runs over into the next half's scores, which are written later.
        for start in range((n_trials - 1) // _TILE * _TILE, -1, -_TILE):
            width = min(_TILE, n_trials - start)
            for i in range(len(pieces)):
                for column in range(0, width, WIDTH):
                    piece = load(summaries, pieces[i], start + column, empty)
                    store(table, i + 1, column, join(load(table, parents[i], column, empty), piece))
            for i in range(len(rows)):
                early, late = rows[i, 0], rows[i, 1]
                for column in range(0, width, WIDTH):
                    fields = join(load(table, early, column, empty), load(table, late, column, empty))
                    scores = score(n, *fields)
                    if can_show and periods:
                        scores = shown(scores, n, periods)
                    store(out, 0, i * n_trials + start + column, (np.maximum(scores, -np.inf),))

    return score_loop


def rank(scores: np.ndarray, halves: np.ndarray, trials: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(halves))
    _rank(np.ascontiguousarray(scores), halves, trials, ranks)
    return ranks


@jit.kernel()
def _rank(scores: Any, halves: Any, trials: Any, out: Any) -> None:
    for i in range(len(out)):
        row, lead = scores[halves[i]], 0
        own = row[trials[i]]
        for j in range(len(row)):
            lead += int(row[j] < own) - int(row[j] > own)
        out[i] = (len(row) + 1 + lead) / 2
