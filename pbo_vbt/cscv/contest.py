"""The split loop: for every split, the in-sample winner and its rank out of sample.

Trials go through in tiles, so memory is one table and a few numbers per split, however many trials there are.
"""

from functools import cache
from typing import Any

import numpy as np

from pbo_vbt.cscv import lanes, runtime, sieve
from pbo_vbt.cscv.lanes import WIDTH, fill, maximum, where
from pbo_vbt.cscv.metrics import SHARPE, Metric
from pbo_vbt.cscv.splits import Batch, Splits, plan
from pbo_vbt.cscv.tables import half, halves, n_tiles, new_table, visit

_TILE = 256


@cache
def _split_loop(metric: Metric) -> Any:
    join, empty, key = metric.summary.join, metric.summary.empty, metric.key

    @runtime.kernel(key.__name__)
    def split_loop(
        summaries: Any, n: float, batch: Batch, table: Any, top: Any, held_out: Any, winners: Any, ranks: Any
    ) -> None:
        for step in range(2 * n_tiles(table, summaries)):
            start, width = visit(step, table, summaries, batch, join, empty)
            for split in range(len(top)):
                train, test = halves(batch, split)
                if step < n_tiles(table, summaries):  # Select in sample. Of equals, the first column wins.
                    tops = fill(-np.inf, table)
                    leaders = columns = lanes.numbered(table)
                    for column in range(0, width, WIDTH):
                        trained = key(half(table, train, column, join, empty), n)
                        leaders = where(tops < trained, columns, leaders)
                        tops = maximum(trained, tops)
                        columns = columns + WIDTH
                    highest = lanes.highest(tops)
                    if step == 0 or highest > top[split]:
                        leader = int(lanes.lowest(where(tops == highest, leaders, np.inf)))
                        tested = key(half(table, test, leader - leader % WIDTH, join, empty), n)
                        top[split], held_out[split] = highest, lanes.lane(tested, leader % WIDTH)
                        winners[split], ranks[split] = start + leader, 0.5
                else:  # Rank out of sample. A trial below counts 1; an equal, the winner too, one half.
                    twice = lanes.counter()
                    for column in range(0, width, WIDTH):
                        tested = key(half(table, test, column, join, empty), n)
                        twice = lanes.tally(twice, tested < held_out[split])
                        twice = lanes.tally(twice, tested <= held_out[split])
                    ranks[split] += lanes.counted(twice) / 2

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
            _split_loop(self.metric)(self.summaries, float(self.n), batch, table, *state)
            winners[batch.positions], ranks[batch.positions] = state[2:]

        runtime.run(settle, plan(splits, pieces.shape[1], threads), threads, "PBO" if cells > 1e9 else None)
        return winners, ranks
