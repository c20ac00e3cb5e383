"""Cross-validation on a built-in metric, from the summaries of the pieces alone."""

from functools import cached_property, lru_cache

import numpy as np

from pbo_vbt.core import runtime
from pbo_vbt.core.contest import Contest
from pbo_vbt.core.metrics import FLAT, Fields, Metric
from pbo_vbt.core.outcome import Outcome, Scores, active_mean, is_overfit
from pbo_vbt.core.splits import Splits

_SPLITS_AT_ONCE = 2**14


def padded(trials: np.ndarray, *summaries: np.ndarray) -> np.ndarray:
    """Some trials of pieces x fields x trials, filled up with NaN to whole lanes. Several are stacked."""
    out = runtime.aligned((len(summaries), *summaries[0].shape[:2], runtime.whole_lanes(len(trials))))
    for layer, given in zip(out, summaries, strict=True):
        layer[:, :, : len(trials)] = given if len(trials) == given.shape[2] else given[:, :, trials]
    out[..., len(trials) :] = np.nan
    return out.reshape(-1, *out.shape[2:])


@lru_cache(maxsize=1)
def _training_blocks(splits: Splits, start: int) -> np.ndarray:
    return np.ascontiguousarray(splits.blocks(slice(start, start + _SPLITS_AT_ONCE)).T)


class BuiltinOutcome(Outcome):
    """`summaries` holds the blocks' pieces in time order, `padded`.

    `mirrors` holds those of the centred returns, and then those of their negatives. For sums and squares
    that follows from the `active` bars in each piece, so they may be given instead.
    """

    def __init__(
        self,
        metric: Metric,
        summaries: np.ndarray,
        n_trials: int,
        half_length: int,
        periods: float,
        splits: Splits,
        seed: int,
        *,
        mirrors: np.ndarray | None = None,
        active: np.ndarray | None = None,
    ) -> None:
        self.splits, self.n_trials, self.seed = splits, n_trials, seed
        self._metric, self._summaries, self._n, self._periods = metric, summaries, half_length, periods
        self._mirrors, self._active = mirrors, active
        self._pieces = np.arange(len(summaries), dtype=np.uint8).reshape(splits.S, -1)
        self.winners, ranks = self._play(exact=False)
        self.overfit = is_overfit(ranks, n_trials)

    @cached_property
    def ranks(self) -> np.ndarray:  # type: ignore[override]
        return self._play(exact=True)[1]

    @cached_property
    def scores(self) -> Scores:
        trained, _ = self._score(self.winners[:, None])
        # The test half of a split is the training half of its complement.
        tested, gains = self._score(self.winners[::-1, None])
        return Scores(trained.ravel(), tested[::-1].ravel(), gains[::-1, 0] < 0, gains[::-1, 0] > 0)

    @property
    def field(self) -> np.ndarray:
        return self._score(self._field_trials()[::-1])[0][::-1]

    @cached_property
    def null(self) -> np.ndarray:
        contest = Contest(
            self._metric,
            self._mirror_moments() if self._mirrors is None else self._mirrors,
            self.n_trials,
            self._n,
        )
        n_pieces = self._pieces.size

        def rank(splits: Splits, flips: np.ndarray) -> np.ndarray:
            pieces = self._pieces + n_pieces * flips.reshape(splits.S, -1)
            return contest.play(splits, pieces, exact=False, threads=1)[1]

        return self._draw_null(n_pieces, 399 if self.n_trials <= 5_000 else 199, runtime.THREADS, rank)

    def _play(self, exact: bool) -> tuple[np.ndarray, np.ndarray]:
        contest = Contest(self._metric, self._summaries, self.n_trials, self._n)
        return contest.play(self.splits, self._pieces, exact)

    def _score(self, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The score of `trials[i]` on the training half of split i, and their `gain` there."""
        metric, width = self._metric, self._summaries.shape[2]
        blocks = metric.summary.fold(self._summaries[piece].swapaxes(0, 1) for piece in self._pieces.T)
        blocks = [field.ravel() for field in blocks]
        scores, gains = np.empty(trials.shape), np.empty(trials.shape)
        for start in range(0, len(trials), _SPLITS_AT_ONCE):
            some = slice(start, start + _SPLITS_AT_ONCE)
            cells = (block[:, None] * width + trials[some] for block in _training_blocks(self.splits, start))
            half: Fields = metric.summary.fold([field.take(at) for field in blocks] for at in cells)
            scores[some], gains[some] = (
                metric.figure(half, self._n, self._periods),
                metric.gain(half, self._n),
            )
        return scores, gains

    def _mirror_moments(self) -> np.ndarray:
        assert self._active is not None
        totals, squares, active = self._summaries[:, 0], self._summaries[:, 1], self._active[:, 0]
        centre = active_mean(totals.sum(axis=0), active.sum(axis=0))
        centred_squares = squares - centre * (2 * totals - active * centre)
        idle = centred_squares <= FLAT * squares  # Only rounding is left.
        mirrors = runtime.aligned((2, *self._summaries.shape))
        mirrors[:, :, 1] = np.where(idle, 0, centred_squares)
        mirrors[0, :, 0] = np.where(idle, 0, totals - active * centre)
        mirrors[1, :, 0] = -mirrors[0, :, 0]
        return mirrors.reshape(-1, *self._summaries.shape[1:])
