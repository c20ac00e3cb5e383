"""The split loop: for every split, the in-sample winner and its rank out of sample.

Trials go through in tiles, so memory is one table and a few numbers per split, however many trials there are.
"""

import operator
from functools import cache
from typing import Any

import numpy as np

from pbo_vbt.core import lanes, runtime, sieve
from pbo_vbt.core.lanes import WIDTH, choose, fill, load, maximum, store
from pbo_vbt.core.metrics import SHARPE, Metric
from pbo_vbt.core.rough import round_off
from pbo_vbt.core.sketch import Sketch
from pbo_vbt.core.splits import Batch, Splits, plan
from pbo_vbt.core.tables import half, halves, new_table, tabulate

_TILE = 256


@runtime.helper
def _find(keys: Any, side: int, width: int, top: float) -> int:
    """The first column with this key, or the first of all where every key is NaN."""
    for column in range(0, width, WIDTH):
        (key,) = load(keys, side, column, (0.0,))
        equals = lanes.signs(key == top)
        if equals:
            break
    return column + lanes.first_bit(equals) if equals else 0


@runtime.helper
def _count(keys: Any, side: int, width: int, compare: Any, winner_key: float) -> int:
    counts = lanes.counter()
    for column in range(0, width, WIDTH):
        (key,) = load(keys, side, column, (0.0,))
        counts = lanes.tally(counts, compare(key, winner_key))
    return lanes.counted(counts)


@cache
def _split_loop(metric: Metric, shared: tuple[bool, ...]) -> Any:
    """The `shared` fields are those of one benchmark for all, and what follows from them is done once a half.

    Once a rank is over `enough`, the loop does not count ties.
    """
    join, empty, key = metric.summary.join, metric.summary.empty, metric.key

    @runtime.kernel(key.__name__ + "".join(str(int(flag)) for flag in shared))
    def split_loop(
        summaries: Any,
        n: float,
        enough: float,
        batch: Batch,
        table: Any,
        keys: Any,
        top: Any,
        held_out: Any,
        winners: Any,
        ranks: Any,
    ) -> None:
        n_pairs, last = len(top) // 2, (summaries.shape[2] - 1) // table.shape[2]
        # Out through the tiles to select, and back to rank. The last tile is visited once, for both.
        for step in range(2 * last + 1):
            start = min(step, 2 * last - step) * table.shape[2]
            width = tabulate(table, summaries, start, batch, join, empty, True)
            for pair in range(n_pairs):
                # A split trains on the half that its complement tests on, so they share their keys.
                highest = (0.0, 0.0)
                for side in range(2):
                    parts = halves(batch.rows, pair)[side]
                    common, tops = half(table, parts, 0, join, empty), fill(-np.inf, keys)
                    for column in range(0, width, WIDTH):
                        found = key(choose(shared, common, half(table, parts, column, join, empty)), n)
                        store(keys, side, column, (found,))
                        tops = maximum(found, tops)
                    highest = highest[1], lanes.highest(tops)
                for train, test, split in ((0, 1, pair), (1, 0, pair + n_pairs)):
                    if step == 0 or (step <= last and highest[train] > top[split]):
                        leader = _find(keys, train, width, highest[train])
                        top[split], held_out[split] = highest[train], keys[test, 0, leader]
                        winners[split], ranks[split] = start + leader, 0.5
                    if step >= last:
                        ranks[split] += _count(keys, test, width, operator.lt, held_out[split])
                        if ranks[split] <= enough:  # An equal, the winner itself too, counts one half.
                            ranks[split] += _count(keys, test, width, operator.eq, held_out[split]) / 2

    return split_loop


class Contest:
    """Trials that compete on a metric.

    `summaries` is pieces x fields x trials, padded with NaN to whole lanes. A half has `n` bars.
    """

    def __init__(self, metric: Metric, summaries: np.ndarray, n_trials: int, n: int) -> None:
        self.metric, self.summaries, self.n_trials, self.n = metric, summaries, n_trials, n
        self._rough = round_off(summaries, n_trials, n) if metric is SHARPE else None
        self._sketch = Sketch.of(self._rough) if self._rough and n_trials > 100 else None
        one_benchmark = all(
            (summaries[:, f, :n_trials] == summaries[:, f, :1]).all() for f in metric.benchmark_fields
        )
        self._shared = tuple(
            one_benchmark and f in metric.benchmark_fields for f in range(summaries.shape[1])
        )

    def play(
        self, splits: Splits, pieces: np.ndarray, exact: bool, threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The winner of each split and its average rank out of sample. `pieces[b]` make up block b.

        Unless `exact`, a rank may be any other on its side of the median, which is all that PBO needs.
        """
        cells = splits.count * self.summaries.shape[2]
        threads = threads or runtime.threads_for(cells)
        batches, order = plan(splits, pieces.shape[1], threads)
        winners, ranks = np.empty(splits.count, np.int32), np.empty(splits.count)
        enough = np.inf if exact else (self.n_trials + 1) / 2

        def settle(batch: Batch) -> None:
            batch, span = batch.on(pieces), slice(batch.first, batch.first + len(batch.rows))
            if self._rough:
                sieve.sift(self._rough, None if exact else self._sketch, batch, winners[span], ranks[span])
                return
            table, keys = new_table(batch, self.summaries, _TILE), runtime.aligned((2, 1, _TILE))
            state = *np.empty((2, len(batch.rows))), winners[span], ranks[span]
            loop = _split_loop(self.metric, self._shared)
            loop(self.summaries, float(self.n), enough, batch, table, keys, *state)

        runtime.run(settle, batches, threads, "PBO" if cells > 1e9 else None)
        return winners.take(order), ranks.take(order)
