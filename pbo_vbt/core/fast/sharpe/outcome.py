"""The outcome of the default audit. PBO comes first; exact ranks and scores come when they are read."""

from typing import Any

import numpy as np

from pbo_vbt.core import jit, threads
from pbo_vbt.core.cross_validate import is_overfit
from pbo_vbt.core.fast.sharpe.batches import Batch, batches
from pbo_vbt.core.fast.sharpe.median import ShortSums
from pbo_vbt.core.fast.sharpe.rounded import Rounded, round_off
from pbo_vbt.core.fast.sharpe.winners import select_and_rank
from pbo_vbt.core.fast.simd import first_bit
from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.metrics import SHARPE
from pbo_vbt.core.outcome import Figures, Outcome, field_trials
from pbo_vbt.core.splits import Splits


def sharpe_outcome(scorer: Any, splits: Splits) -> Outcome | None:
    """None where float32 will not do."""
    rounded = round_off(scorer.padded, scorer.n_trials, scorer.length)
    return rounded and SharpeOutcome(rounded, splits, scorer.length, scorer.periods)


class SharpeOutcome(Outcome):
    def __init__(self, rounded: Rounded, splits: Splits, n: float, periods: float) -> None:
        self.splits, self.n_trials = splits, len(rounded.trials)
        self._rounded, self._n, self._periods = rounded, n, periods
        self.winners, lowest_ranks = self._select(ShortSums.of(rounded) if self.n_trials > 100 else None)
        self.overfit = is_overfit(lowest_ranks, self.n_trials)

    @lazy
    def ranks(self) -> np.ndarray:  # type: ignore[override]
        return self._select(None)[1]

    @lazy
    def figures(self) -> Figures:  # type: ignore[override]
        exact, others = self._rounded.exact, field_trials(self.splits, self.n_trials)
        blocks = (
            exact.reshape(self.splits.S, -1, *exact.shape[1:]).sum(axis=1)[::-1].transpose(2, 0, 1).copy()
        )
        # The test half of a split is the training half of its complement.
        trials = np.column_stack([self.winners, self.winners[::-1], others[::-1]])
        sums = np.empty((2, trials.shape[1], len(trials)))
        _sum_halves(blocks, self.splits.bits, trials, sums)
        with np.errstate(all="ignore"):
            figures = SHARPE.shown(SHARPE.score(self._n, *sums), self._n, self._periods)
        return Figures(figures[0], figures[1, ::-1], figures[2:, ::-1].T)

    def _select(self, short: ShortSums | None) -> tuple[np.ndarray, np.ndarray]:
        count, rounded = self.splits.count, self._rounded
        n_threads = threads.threads_for(count * self.n_trials)
        jobs, order = batches(self.splits, len(rounded.exact) // self.splits.S, n_threads)
        winners, ranks = np.empty(count, np.int32), np.empty(count)

        def one(batch: Batch) -> None:
            span = slice(batch.first, batch.first + len(batch.rows))
            select_and_rank(rounded, short, batch, winners[span], ranks[span])

        threads.run(one, jobs, n_threads, "PBO" if count * self.n_trials > 1e9 else None)
        return winners.take(order), ranks.take(order)


@jit.kernel()
def _sum_halves(blocks: Any, bits: Any, trials: Any, out: Any) -> None:
    """`out[:, k, i]` takes s and q of `trials[i, k]` on the half `bits[i]`. `blocks` is trials x bits x 2."""
    for i in range(len(bits)):
        for k in range(trials.shape[1]):
            trial, left, total, squares = np.uintp(trials[i, k]), bits[i], 0.0, 0.0
            while left:
                total, squares = (
                    total + blocks[trial, first_bit(left), 0],
                    squares + blocks[trial, first_bit(left), 1],
                )
                left &= left - np.uint64(1)
            out[0, k, i], out[1, k, i] = total, squares
