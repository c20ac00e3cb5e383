"""The paper's algorithm, for any scorer, splits and rule."""

from collections.abc import Callable

import numpy as np

from pbo_vbt.core.rules import Choice, Rule
from pbo_vbt.core.scorers import Scorer
from pbo_vbt.core.splits import Chunk

Rank = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def rank(scores: np.ndarray, halves: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """The rank of `trials[i]` on `halves[i]`, from 1 for the worst. Equals share their average rank."""
    own, scores = scores[halves, trials, None], scores[halves]
    return (scores < own).sum(axis=1) + ((scores == own).sum(axis=1) + 1) / 2


def cross_validate(
    scorer: Scorer, splits: Chunk, rule: Rule, rank: Rank = rank
) -> tuple[np.ndarray, Choice, np.ndarray]:
    """Choose a trial on each training half, and rank it among all trials on the test half.

    Gives the scores and the choice on every half, and the rank in every split.
    """
    scores = scorer.score(splits.halves)
    choice = rule.select(scores, splits.halves)
    return scores, choice, rank(scores, splits.test, choice.trial[splits.train])


def is_overfit(ranks: np.ndarray, n_trials: int) -> np.ndarray:
    """Where the winner ranks at or under the median out of sample, which is where its logit is <= 0."""
    return ranks <= (n_trials + 1) / 2
