"""What cross-validating a search gives: each split's winner and rank, and what follows from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pbo_vbt.core import runtime
from pbo_vbt.core.splits import Splits

NULL_SPLITS = 256
_FIELD_SAMPLE = 100_000


class Scores(NamedTuple):
    """How each split's winner did."""

    in_sample: np.ndarray
    out_of_sample: np.ndarray
    lost: np.ndarray
    earned: np.ndarray
    """Out of sample, like `lost`. A winner that held cash did neither."""


def is_overfit(ranks: np.ndarray, n_trials: int) -> np.ndarray:
    """Where the winner ranks at or under the median out of sample, which is where its logit is <= 0."""
    return ranks <= (n_trials + 1) / 2


def active_mean(total: np.ndarray, n_active: np.ndarray) -> np.ndarray:
    """What the null takes from every active bar. Idle bars stay zero, so a trial keeps its time in cash."""
    return total / np.maximum(n_active, 1)


class Outcome(ABC):
    splits: Splits
    n_trials: int
    seed: int
    winners: np.ndarray
    ranks: np.ndarray

    @cached_property
    def overfit(self) -> np.ndarray:
        return is_overfit(self.ranks, self.n_trials)

    @cached_property
    def pbo(self) -> float:
        return int(np.count_nonzero(self.overfit)) / self.splits.count

    @property
    def logits(self) -> np.ndarray:
        return np.log(self.ranks / (self.n_trials + 1 - self.ranks))

    @property
    def sampling_error(self) -> float:
        """The standard error of PBO that comes from scoring a sample of the splits."""
        if self.splits.complete:
            return 0.0
        flags, n = self.overfit, self.splits.count // 2
        # Pairs are drawn, not splits. One more at each extreme keeps a unanimous sample from certainty.
        pairs = np.concatenate([flags[:n] / 2 + flags[::-1][:n] / 2, [0, 1]])
        return float(pairs.std(ddof=1) * np.sqrt((1 - self.splits.count / self.splits.possible) / n))

    @property
    @abstractmethod
    def scores(self) -> Scores: ...

    @property
    @abstractmethod
    def field(self) -> np.ndarray:
        """The out-of-sample scores of the trials in `_field_trials`."""

    @property
    @abstractmethod
    def null(self) -> np.ndarray | None:
        """Draws of PBO for this very grid, had it no skill."""

    def _field_trials(self) -> np.ndarray:
        """For each split, all trials or an evenly spaced sample that starts at a random one."""
        n = min(self.n_trials, max(1, _FIELD_SAMPLE // self.splits.count))
        starts = np.random.default_rng(self.seed).integers(self.n_trials, size=(self.splits.count, 1))
        return (starts + np.arange(n) * self.n_trials // n) % self.n_trials

    def _draw_null(
        self, n_pieces: int, draws: int, threads: int, rank: Callable[[Splits, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """PBO with the signs of whole pieces of the centred returns flipped at random, alike for all trials.

        `rank` gives the winners' ranks from the splits and from one flag per piece, set where it is flipped.
        """
        splits = Splits.choose(self.splits.S, min(self.splits.count, NULL_SPLITS), self.seed)
        flips = np.random.default_rng([self.seed, 1]).integers(2, size=(draws, n_pieces), dtype=np.uint8)
        null = np.empty(draws)

        def draw(i: int) -> None:
            null[i] = np.count_nonzero(is_overfit(rank(splits, flips[i]), self.n_trials)) / splits.count

        runtime.run(draw, range(draws), threads, "PBO by luck")
        return null
