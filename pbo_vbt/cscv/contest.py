"""The split loop: for every split, the in-sample winner and its rank out of sample.

Trials go through in tiles, so memory is one table and a few numbers per split, however many trials there are.
"""

from functools import cache
from typing import Any

import numpy as np

from pbo_vbt.cscv import lanes, runtime, sieve
from pbo_vbt.cscv.lanes import WIDTH, fill, load, maximum, store, where
from pbo_vbt.cscv.metrics import SHARPE, Metric
from pbo_vbt.cscv.splits import Batch, Splits, plan
from pbo_vbt.cscv.tables import half, halves, n_tiles, new_table, visit

_TILE = 256


@runtime.helper
def _leader(keys: Any, side: int, width: int) -> int:
    """The column with the highest key. Of equals, the first."""
    tops = fill(-np.inf, keys)
    leaders = columns = lanes.numbered(keys)
    for column in range(0, width, WIDTH):
        (key,) = load(keys, side, column, (0.0,))
        leaders, tops = where(tops < key, columns, leaders), maximum(key, tops)
        columns = columns + WIDTH
    return int(lanes.lowest(where(tops == lanes.highest(tops), leaders, np.inf)))


@runtime.helper
def _beaten(keys: Any, side: int, width: int, winner_key: float) -> float:
    """How many keys are under the winner's. An equal, its own too, counts one half."""
    twice = lanes.counter()
    for column in range(0, width, WIDTH):
        (key,) = load(keys, side, column, (0.0,))
        twice = lanes.tally(lanes.tally(twice, key < winner_key), key <= winner_key)
    return lanes.counted(twice) / 2


@cache
def _split_loop(metric: Metric) -> Any:
    join, empty, key = metric.summary.join, metric.summary.empty, metric.key

    @runtime.kernel(key.__name__)
    def split_loop(
        summaries: Any,
        n: float,
        batch: Batch,
        table: Any,
        keys: Any,
        top: Any,
        held_out: Any,
        winners: Any,
        ranks: Any,
    ) -> None:
        n_pairs, last = len(top) // 2, n_tiles(table, summaries) - 1
        for step in range(2 * last + 1):
            start, width = visit(step, table, summaries, batch, join, empty)
            for pair in range(n_pairs):
                # A split trains on the half that its complement tests on, so they share their keys.
                for side in range(2):
                    parts = halves(batch, pair)[side]
                    for column in range(0, width, WIDTH):
                        store(keys, side, column, (key(half(table, parts, column, join, empty), n),))
                for train, test, split in ((0, 1, pair), (1, 0, pair + n_pairs)):
                    if step <= last:
                        leader = _leader(keys, train, width)
                        if step == 0 or keys[train, 0, leader] > top[split]:
                            top[split], held_out[split] = keys[train, 0, leader], keys[test, 0, leader]
                            winners[split], ranks[split] = start + leader, 0.5
                    if step >= last:
                        ranks[split] += _beaten(keys, test, width, held_out[split])

    return split_loop


class Contest:
    """Trials that compete on a metric.

    `summaries` is pieces x fields x trials, padded with NaN to whole lanes. A half has `n` bars.
    """

    def __init__(self, metric: Metric, summaries: np.ndarray, n_trials: int, n: int) -> None:
        self.metric, self.summaries, self.n = metric, summaries, n
        self._sieve = sieve.prepare(summaries, n_trials, n) if metric is SHARPE else None

    def play(
        self, splits: Splits, pieces: np.ndarray, threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The winner of each split and its average rank out of sample. `pieces[b]` make up block b."""
        winners, ranks = np.empty(splits.count, np.int32), np.empty(splits.count)
        cells = splits.count * self.summaries.shape[2]
        threads = threads or runtime.threads_for(cells)

        def settle(batch: Batch) -> None:
            batch = batch.on(pieces)
            if self._sieve is not None:
                sieve.sift(self._sieve, batch, winners, ranks)
                return
            table, state = new_table(batch, self.summaries, _TILE), np.empty((4, len(batch.rows)))
            keys = runtime.aligned((2, 1, _TILE))
            _split_loop(self.metric)(self.summaries, float(self.n), batch, table, keys, *state)
            winners[batch.positions], ranks[batch.positions] = state[2:]

        runtime.run(settle, plan(splits, pieces.shape[1], threads), threads, "PBO" if cells > 1e9 else None)
        return winners, ranks
