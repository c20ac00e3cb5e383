"""CSCV over all its splits: each split's winner, and how it did."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pbo_vbt.core import threads
from pbo_vbt.core.cross_validate import Rank, cross_validate, is_overfit, rank
from pbo_vbt.core.rules import Rule
from pbo_vbt.core.scorers import Scorer
from pbo_vbt.core.splits import Chunk, Splits

_FIELD_SAMPLE = 30_000
_STEPS_IN_A_JOB = 20_000_000  # Short jobs keep the progress bar moving and let Ctrl-C through.


class Figures(NamedTuple):
    """Scores as users see them. NaN where there is none."""

    in_sample: np.ndarray
    out_of_sample: np.ndarray
    field: np.ndarray
    """Splits x a few: the out-of-sample scores of `field_trials`."""


class Outcome:
    """Each array has one element for each split."""

    splits: Splits
    n_trials: int
    winners: np.ndarray
    """-1 where no trial qualified. Such a split has rank 1."""
    ranks: np.ndarray
    overfit: np.ndarray
    figures: Figures
    broke_bound: float = 0.0
    """The share of splits whose winner did not qualify on the test half."""

    @property
    def pbo(self) -> float:
        return int(np.count_nonzero(self.overfit)) / self.splits.count

    @property
    def unqualified(self) -> float:
        """The share of splits without a winner."""
        return int(np.count_nonzero(self.winners < 0)) / self.splits.count

    @property
    def sampling_error(self) -> float:
        """The standard error of PBO that comes from scoring a sample of the splits."""
        if self.splits.complete:
            return 0.0
        flags, n = self.overfit, self.splits.count // 2
        # Pairs are drawn, not splits. One more at each extreme keeps a unanimous sample from certainty.
        pairs = np.concatenate([flags[:n] / 2 + flags[::-1][:n] / 2, [0, 1]])
        return float(pairs.std(ddof=1) * np.sqrt((1 - self.splits.count / self.splits.possible) / n))

    def sum_over_test(self, blocks: np.ndarray) -> np.ndarray:
        """Each winner's sum of `blocks`, S x trials, over its test half. 0 where there is no winner."""
        sums = [
            np.where(self.splits.train(some), 0, blocks.T[self.winners[some]]).sum(axis=1)
            for some in (
                slice(*span) for span in threads.spans(self.splits.count, 1 + self.splits.count // 2**14)
            )
        ]
        return np.where(self.winners < 0, 0, np.concatenate(sums))


def outcome(scorer: Scorer, splits: Splits, rule: Rule, pieces_per_block: int, rank: Rank = rank) -> Outcome:
    found, steps = Outcome(), scorer.n_trials * scorer.steps
    found.splits, found.n_trials = splits, scorer.n_trials
    found.winners, found.ranks = np.empty(splits.count, np.int32), np.empty(splits.count)
    others = field_trials(splits, scorer.n_trials)
    kept, broke = np.empty((splits.count, 2 + others.shape[1])), np.zeros(splits.count, bool)

    def record(chunk: Chunk) -> None:
        scores, choice, ranks = cross_validate(scorer, chunk, rule, rank)
        _, train, test, at = chunk
        chosen, qualified = choice.trial[train], choice.found[train]
        found.winners[at], found.ranks[at] = np.where(qualified, chosen, -1), np.where(qualified, ranks, 1)
        kept[at, 0], kept[at, 1] = scores[train, chosen], scores[test, chosen]
        kept[at, 2:] = scores[test[:, None], others[at]]
        if choice.qualifies is not None:
            broke[at] = qualified & ~choice.qualifies[test, chosen]

    chunks = splits.chunks(pieces_per_block, scorer.n_trials, most=max(2, _STEPS_IN_A_JOB // steps // 2 * 2))
    threads.run(record, chunks, scorer.threads, "PBO" if is_slow(scorer, splits.count) else None)
    figures = scorer.shown(kept, chunks[0].halves[:1])  # All halves are equally long.
    figures = np.where(kept > -np.inf, figures, np.nan)
    figures[found.winners < 0, :2] = np.nan
    found.figures = Figures(figures[:, 0].copy(), figures[:, 1].copy(), figures[:, 2:].copy())
    found.overfit, found.broke_bound = is_overfit(found.ranks, scorer.n_trials), float(broke.mean())
    return found


def is_slow(scorer: Scorer, n_splits: int) -> bool:
    """Whether it may be worth a progress bar."""
    return not scorer.parallel or n_splits * scorer.n_trials * scorer.steps > 2e8


@lru_cache(maxsize=4)
def field_trials(splits: Splits, n_trials: int) -> np.ndarray:
    """For each split, all trials or an evenly spaced sample that starts at a random one."""
    n = min(n_trials, max(1, _FIELD_SAMPLE // splits.count))
    starts = np.random.default_rng(splits.seed).integers(n_trials, size=(splits.count, 1))
    return ((starts + np.arange(n) * n_trials // n) % n_trials).astype(np.int32)
