"""Cross-validation on the user's own metric, which has to see every half of every trial."""

import copy
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from pbo_vbt.core import runtime
from pbo_vbt.core.outcome import Outcome, Scores, active_mean
from pbo_vbt.core.splits import Splits
from pbo_vbt.errors import DataError, OptionError

Function = Callable[[np.ndarray], float]

_BARS_PER_JOB = 10_000_000  # Short jobs keep the progress bar moving and let Ctrl-C through.
_NULL_DRAWS = 199


def _score_each(function: Function, blocks: np.ndarray, halves: np.ndarray, out: np.ndarray) -> None:
    for trial in range(len(blocks)):
        for i in range(len(halves)):
            half = blocks[trial].take(halves[i], 0).ravel()
            if half[0] != half[-1] or (half != half[0]).any():
                out[i, trial] = function(half)
                continue
            try:  # Most formulas divide by zero on a flat half.
                out[i, trial] = function(half)
            except Exception:
                out[i, trial] = np.nan


@cache
def _compiled_score_each() -> Any:
    return numba.njit(nogil=True)(_score_each)


def score(function: Function, blocks: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Halves x trials, from returns as trials x blocks x rows, and halves as lists of blocks."""
    out = np.empty((len(halves), len(blocks)))
    with np.errstate(all="ignore"):
        (_compiled_score_each() if is_jitted(function) else _score_each)(function, blocks, halves, out)
    return out


def score_whole(function: Function, returns: np.ndarray) -> float:
    """The score of one trial over all its rows. It is also the first call, so it checks the function."""
    if (returns != returns[0]).any():
        with np.errstate(all="ignore"):
            value = function(returns.copy())
        if np.ndim(value) or np.asarray(value).dtype.kind not in "fiub":
            raise OptionError(
                f"The metric returned a {type(value).__name__}. "
                "It must take one trial's returns, as a 1-D array, and return one number."
            )
        return float(value)
    return float(score(function, returns[None, None].copy(), np.zeros((1, 1), np.intp))[0, 0])


class CustomOutcome(Outcome):
    """`blocks` is trials x blocks x rows. A NaN score ranks under every other."""

    def __init__(
        self, function: Function, blocks: np.ndarray, compounds: bool, splits: Splits, seed: int
    ) -> None:
        self.splits, self.n_trials, self.seed = splits, len(blocks), seed
        self._null: np.ndarray | None = None
        self.winners, self.ranks = np.empty(splits.count, np.int32), np.empty(splits.count)
        self._scores = Scores(*np.empty((2, splits.count)), *np.empty((2, splits.count), bool))
        field_trials = self._field_trials()
        self._field = np.empty(field_trials.shape)
        with np.errstate(divide="ignore"):
            gains = (np.log1p(np.maximum(blocks, -1)) if compounds else blocks).sum(axis=2)

        def play(span: tuple[int, int]) -> None:
            at, halves, trained = _score_pairs(function, blocks, splits, span)
            if np.isnan(trained).all(axis=1).any():
                raise DataError(
                    "The metric is NaN for every trial on some half of the rows, so that half has no winner. "
                    "Make it return a number there."
                )
            winners, self.ranks[at] = _select_and_rank(trained)
            tested, each = trained[::-1], np.arange(len(at))
            self.winners[at] = winners
            self._scores.in_sample[at], self._scores.out_of_sample[at] = (
                trained[each, winners],
                tested[each, winners],
            )
            gain = gains[winners[:, None], halves[::-1]].sum(axis=1)
            self._scores.lost[at], self._scores.earned[at] = gain < 0, gain > 0
            self._field[at] = np.take_along_axis(tested, field_trials[at], axis=1)

        runtime.run(play, _jobs(blocks, splits), _threads(function), "PBO")

    @property
    def scores(self) -> Scores:
        return self._scores

    @property
    def field(self) -> np.ndarray:
        return self._field

    @property
    def null(self) -> np.ndarray | None:
        return self._null

    def with_null(self, function: Function, blocks: np.ndarray, offsets: np.ndarray) -> "CustomOutcome":
        """`offsets` says where the pieces of a block begin."""
        active = blocks != 0
        centres = active_mean(blocks.sum(axis=(1, 2)), active.sum(axis=(1, 2)))[:, None, None]
        centred, lengths = blocks - active * centres, np.diff(offsets, append=blocks.shape[2])

        def rank(splits: Splits, flips: np.ndarray) -> np.ndarray:
            flipped = centred * (1 - 2.0 * flips.reshape(splits.S, -1)).repeat(lengths, axis=1)
            scores = (_score_pairs(function, flipped, splits, span)[2] for span in _jobs(blocks, splits))
            return np.concatenate([_select_and_rank(trained)[1] for trained in scores])

        tested = copy.copy(self)
        tested._null = self._draw_null(self.splits.S * len(offsets), _NULL_DRAWS, _threads(function), rank)
        return tested


def _threads(function: Function) -> int:
    return runtime.THREADS if is_jitted(function) else 1


def _jobs(blocks: np.ndarray, splits: Splits) -> list[tuple[int, int]]:
    pairs = splits.count // 2
    return runtime.spans(pairs, 1 + pairs * blocks.size // _BARS_PER_JOB)


def _score_pairs(
    function: Function, blocks: np.ndarray, splits: Splits, span: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some splits, then their complements in reverse: their positions, training blocks and scores."""
    at = np.r_[span[0] : span[1], splits.count - span[1] : splits.count - span[0]]
    halves = np.ascontiguousarray(splits.blocks(at))
    return at, halves, score(function, blocks, halves)


def _select_and_rank(trained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The paper's algorithm, from scores as splits x trials, where reversing the splits complements them."""
    missing = np.isnan(trained)
    ordered = np.where(missing, -np.inf, trained)
    winners = ((ordered == ordered.max(axis=1, keepdims=True)) & ~missing).argmax(axis=1)
    tested = ordered[::-1]
    held_out = np.take_along_axis(tested, winners[:, None], axis=1)
    return winners, (tested < held_out).sum(axis=1) + ((tested == held_out).sum(axis=1) + 1) / 2
