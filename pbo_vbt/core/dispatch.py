"""The one place that chooses between the plain code and its compiled shortcuts."""

from collections.abc import Iterable
from typing import Any, TypeGuard

import numpy as np

from pbo_vbt.core import cross_validate, jit, null, outcome, summaries
from pbo_vbt.core.fast import scorers as fast_scorers
from pbo_vbt.core.fast import summaries as fast_summaries
from pbo_vbt.core.fast.plateau import CompiledPlateau
from pbo_vbt.core.fast.sharpe.null import sharpe_null
from pbo_vbt.core.fast.sharpe.outcome import sharpe_outcome
from pbo_vbt.core.fast.simd import WIDTH
from pbo_vbt.core.metric import Metric, Summary
from pbo_vbt.core.rules import Plateau, Rule
from pbo_vbt.core.scorers import Scorer, SummaryScorer
from pbo_vbt.core.splits import Splits
from pbo_vbt.core.tree import TreeScorer


def summarize(
    summary: Summary,
    parts: Iterable[summaries.Returns],
    n_trials: int,
    bounds: np.ndarray,
    signs: tuple[float, ...] = (0.0,),
) -> np.ndarray:
    """Pieces x fields x trials, from the trials in `parts`. With two signs, each piece comes twice."""
    fill = (fast_summaries if jit.ENABLED and summary.name else summaries).summarize
    out, done = np.empty((len(signs), len(bounds) - 1, len(summary.empty), n_trials + WIDTH)), 0
    for part in parts:
        for sign, layer in zip(signs, out, strict=True):
            fill(summary, part._replace(sign=sign), bounds, layer, done)
        done += len(part.columns)
    return out.swapaxes(0, 1).reshape(-1, *out.shape[2:])[..., :n_trials]


def scorer(metric: Metric, pieces: np.ndarray, lengths: np.ndarray, periods: float, n: int | None) -> Scorer:
    """`n` is the number of bars in a half, where all halves have the same."""
    if n is None and len(pieces) > 1:
        return TreeScorer(metric, pieces, lengths, periods)
    if not jit.ENABLED or n is None:
        return SummaryScorer(metric, pieces, lengths, periods)
    return (fast_scorers.Compiled if metric.name else fast_scorers.CompiledSums)(metric, pieces, n, periods)


def plateau(neighbours: Any, trials: np.ndarray, fractions: bool) -> Plateau:
    return (CompiledPlateau if jit.ENABLED else Plateau)(neighbours, trials, fractions)


def cscv(scorer: Scorer, splits: Splits, rule: Rule, pieces_per_block: int) -> outcome.Outcome:
    if _is_highest_sharpe(scorer, rule) and (found := sharpe_outcome(scorer, splits)):
        return found
    return outcome.outcome(scorer, splits, rule, pieces_per_block, _rank())


def luck(scorer: Scorer, draws: null.Draws, rule: Rule, unqualified: float) -> np.ndarray:
    found = sharpe_null(scorer.summaries[::2], draws) if _is_highest_sharpe(scorer, rule) else None
    return null.null(scorer, draws, rule, unqualified, _rank()) if found is None else found


def _is_highest_sharpe(scorer: Scorer, rule: Rule) -> TypeGuard[fast_scorers.Compiled]:
    return isinstance(scorer, fast_scorers.Compiled) and scorer.metric.name == "sharpe" and rule == Rule()


def _rank() -> cross_validate.Rank:
    return fast_scorers.rank if jit.ENABLED else cross_validate.rank
