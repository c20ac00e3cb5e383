"""Rules: which trial is chosen on a half, given the scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core.scorers import Scorer, with_ties


class Bound(NamedTuple):
    """A trial qualifies on a half where its figure is `least` or more."""

    scorer: Scorer
    least: float


@dataclass(frozen=True, eq=False)
class Plateau:
    """The points of a grid. Merged duplicates are separate points that stand for one trial."""

    neighbours: Any
    """A sparse array, points x trials: the weight of each trial in the mean around each point."""
    trials: np.ndarray
    """The trial of each point."""
    fractions: bool

    def weigh(self, scores: np.ndarray) -> np.ndarray:
        return (self.neighbours @ scores.T).T

    def smooth(self, scores: np.ndarray) -> np.ndarray:
        """Halves x points: the mean over each point and its neighbours, of those that have a score."""
        if scores.min() > -np.inf:
            return with_ties(self.weigh(scores), self.fractions)
        known = scores > -np.inf
        means = self.weigh(np.where(known, scores, 0)) / np.maximum(self.weigh(known * 1.0), 1e-300)
        return np.where(known[:, self.trials], with_ties(means, self.fractions), -np.inf)


class Choice(NamedTuple):
    trial: np.ndarray
    """For each half, the chosen trial. Where none qualifies, the one that would be chosen without bounds."""
    found: np.ndarray
    """For each half, whether any trial has a score and qualifies."""
    qualifies: np.ndarray | None
    """Halves x trials, where there are bounds."""


@dataclass(frozen=True)
class Rule:
    """The highest score, or the highest plateau, among the trials that qualify. The first wins a tie."""

    bounds: tuple[Bound, ...] = ()
    plateau: Plateau | None = None

    def qualifies(self, halves: np.ndarray) -> np.ndarray | None:
        met = [bound.scorer.figures(halves) >= bound.least for bound in self.bounds]
        return np.logical_and.reduce(met) if met else None

    def merits(self, scores: np.ndarray, qualifies: np.ndarray | None) -> np.ndarray:
        """What the rule maximises: halves x trials, or halves x points of a plateau. -inf is never chosen."""
        merits = scores if self.plateau is None else self.plateau.smooth(scores)
        return merits if qualifies is None else np.where(qualifies[:, self.trials], merits, -np.inf)

    @property
    def trials(self) -> np.ndarray | slice:
        """The trial of each column of `merits`."""
        return slice(None) if self.plateau is None else self.plateau.trials

    def select(self, scores: np.ndarray, halves: np.ndarray) -> Choice:
        merits, qualifies, each = self.merits(scores, None), self.qualifies(halves), np.arange(len(scores))
        trial_of = np.arange(scores.shape[1])[self.trials]
        chosen = merits.argmax(axis=1)
        found = merits[each, chosen] > -np.inf
        if qualifies is not None:
            again = np.flatnonzero(~qualifies[each, trial_of[chosen]])
            allowed = np.where(qualifies[again][:, self.trials], merits[again], -np.inf)
            found[again] = allowed.max(axis=1) > -np.inf
            chosen[again] = np.where(found[again], allowed.argmax(axis=1), chosen[again])
        return Choice(trial_of[chosen], found, qualifies)
