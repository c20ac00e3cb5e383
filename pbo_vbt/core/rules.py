"""Rules: which trial is chosen on a half, given the scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core.scorers import Scorer, with_ties


class Bound(NamedTuple):
    """A trial qualifies on a half where its figure is `least` or more."""

    scorer: Scorer
    least: float


class Plateau(NamedTuple):
    """The points of a grid. Merged duplicates are separate points that stand for one trial."""

    neighbours: Any
    """A sparse array, points x trials: the weight of each trial in the mean around each point."""
    trials: np.ndarray
    """The trial of each point."""
    fractions: bool

    def smooth(self, scores: np.ndarray) -> np.ndarray:
        """Halves x points: the mean over each point and its neighbours, of those that have a score."""
        if scores.min() > -np.inf:
            return (self.neighbours @ scores.T).T
        known = scores > -np.inf
        total, weight = self.neighbours @ np.where(known, scores, 0).T, self.neighbours @ known.T
        return np.where(known[:, self.trials], (total / np.maximum(weight, 1e-300)).T, -np.inf)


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
        merits = (
            scores if self.plateau is None else with_ties(self.plateau.smooth(scores), self.plateau.fractions)
        )
        return merits if qualifies is None else np.where(qualifies[:, self.trials], merits, -np.inf)

    @property
    def trials(self) -> np.ndarray | slice:
        """The trial of each column of `merits`."""
        return slice(None) if self.plateau is None else self.plateau.trials

    def select(self, scores: np.ndarray, halves: np.ndarray) -> Choice:
        qualifies = self.qualifies(halves)
        merits = self.merits(scores, qualifies)
        chosen = merits.argmax(axis=1)
        found = merits[np.arange(len(chosen)), chosen] > -np.inf
        if qualifies is not None and not found.all():
            chosen[~found] = self.merits(scores[~found], None).argmax(axis=1)
        return Choice(chosen if self.plateau is None else self.plateau.trials[chosen], found, qualifies)
