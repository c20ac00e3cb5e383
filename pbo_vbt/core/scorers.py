"""Scorers: what every trial scores on some halves."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from pbo_vbt.core import threads
from pbo_vbt.core.metric import Metric
from pbo_vbt.errors import OptionError

Function = Callable[[np.ndarray], float]
Counted = Callable[[np.ndarray], np.ndarray]
"""From halves to flags for the assets that count: assets x trials, or assets x halves x trials."""


class Scorer:
    """Halves come as masks, halves x pieces. Scores go out as halves x trials, with -inf for no score."""

    n_trials: int
    steps: int = 1
    """About how many simple steps one score takes."""
    parallel: bool = True
    """Several threads may call it."""

    def score(self, halves: np.ndarray) -> np.ndarray:
        """Numbers that order the trials on each half."""
        raise NotImplementedError

    def shown(self, scores: np.ndarray, halves: np.ndarray) -> np.ndarray:
        """Scores on these halves as the figures that users see, such as annual Sharpe ratios."""
        return scores

    def figures(self, halves: np.ndarray) -> np.ndarray:
        return self.shown(self.score(halves), halves)

    @property
    def threads(self) -> int:
        return threads.THREADS if self.parallel else 1


class SummaryScorer(Scorer):
    """Joins `summaries`, pieces x fields x trials. `lengths`, pieces x (1 or trials), counts their bars."""

    def __init__(self, metric: Metric, summaries: np.ndarray, lengths: np.ndarray, periods: float) -> None:
        self.metric, self.summaries, self.lengths, self.periods = metric, summaries, lengths, periods
        self.n_trials = summaries.shape[2]

    def n(self, halves: np.ndarray) -> Any:
        return np.maximum(halves @ self.lengths, 1.0)

    def joined(self, halves: np.ndarray) -> np.ndarray:
        """Halves x fields x trials."""
        joined = np.empty((len(halves), *self.summaries.shape[1:]))
        joined[:] = np.array(self.metric.empty)[:, None]
        for piece in np.flatnonzero(halves.any(axis=0)):
            holds = np.flatnonzero(halves[:, piece])
            longer = self.metric.join(joined[holds].swapaxes(0, 1), self.summaries[piece])
            joined[holds] = np.stack(longer, axis=1)
        return joined

    def score(self, halves: np.ndarray) -> np.ndarray:
        n = self.n(halves)
        with np.errstate(all="ignore"):
            fields = self.metric.annualise(self.joined(halves), n / self.periods).swapaxes(0, 1)
            scores = self.metric.score(n, *fields)
        if np.shape(scores) != fields[0].shape:
            raise OptionError(
                "A metric's score must work element by element on its sums, as in lambda n, wins: wins / n."
            )
        return np.fmax(scores, -np.inf, dtype=np.float64)

    def shown(self, scores: np.ndarray, halves: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.metric.shown(scores, self.n(halves), self.periods)


class FunctionScorer(Scorer):
    """Calls a function on each half of `returns`, trials x rows. `pieces` gives the piece of each row."""

    def __init__(self, function: Function, returns: np.ndarray, pieces: np.ndarray) -> None:
        self.function, self.returns, self.pieces = function, np.ascontiguousarray(returns), pieces
        self.n_trials, self.steps, self.parallel = len(returns), len(pieces), is_jitted(function)
        self._gaps = bool(np.isnan(returns).any())

    def score(self, halves: np.ndarray) -> np.ndarray:
        call_each = _compiled_call_each() if self.parallel else _call_each
        scores = np.empty((len(halves), self.n_trials))
        with np.errstate(all="ignore"):
            for half, out in zip(halves, scores, strict=True):
                call_each(self.function, self.returns, np.flatnonzero(half[self.pieces]), self._gaps, out)
        return np.fmax(scores, -np.inf)


class ScaledScorer(Scorer):
    """Another scorer's figures, times a positive factor for each trial."""

    def __init__(self, scorer: Scorer, factors: np.ndarray) -> None:
        self.scorer, self.factors, self.n_trials = scorer, factors, scorer.n_trials

    def score(self, halves: np.ndarray) -> np.ndarray:
        return self.scorer.figures(halves) * self.factors


class MeanScorer(Scorer):
    """The mean figure over several assets, each with its scorer."""

    def __init__(self, scorers: list[Scorer], counted: Counted, fractions: bool) -> None:
        self.scorers, self.counted, self.n_trials = scorers, counted, scorers[0].n_trials
        self.fractions = fractions
        self.steps, self.parallel = len(scorers) * scorers[0].steps, scorers[0].parallel

    def score(self, halves: np.ndarray) -> np.ndarray:
        """As in pandas, the mean skips what has no score."""
        if len(self.scorers) == 1:
            return self.scorers[0].figures(halves)
        total, count = np.zeros((len(halves), self.n_trials)), np.zeros(self.n_trials)
        for scorer, counted in zip(self.scorers, self.counted(halves), strict=True):
            figures = scorer.figures(halves)
            if not counted.all() or figures.min() == -np.inf:
                counted = counted & (figures > -np.inf)
                figures = np.where(counted, figures, 0)
            total += figures
            count = count + counted
        with np.errstate(invalid="ignore"):
            return with_ties(np.fmax(total / count, -np.inf), self.fractions)


def with_ties(means: np.ndarray, fractions: bool) -> np.ndarray:
    """Means of simple fractions, such as win rates, are often equal but for their last bit."""
    return means.round(12) if fractions else means


def _call_each(
    function: Function, returns: np.ndarray, rows: np.ndarray, gaps: bool, out: np.ndarray
) -> None:
    for trial in range(len(returns)):
        half = returns[trial][rows]
        if gaps:
            half = half[~np.isnan(half)]
        if len(half) and (half[0] != half[-1] or (half != half[0]).any()):
            out[trial] = function(half)
            continue
        try:  # Most formulas divide by zero on a flat half.
            out[trial] = function(half)
        except Exception:
            out[trial] = np.nan


@cache
def _compiled_call_each() -> Any:
    return numba.njit(nogil=True)(_call_each)
