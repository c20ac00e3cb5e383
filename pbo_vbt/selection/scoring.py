"""The scorer and the rule of one search, over any pieces of its history."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pbo_vbt.core import dispatch
from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.metric import Metric, add
from pbo_vbt.core.metrics import METRICS, TRADES_PER_BAR
from pbo_vbt.core.rules import Bound, Rule
from pbo_vbt.core.scorers import Counted, FunctionScorer, MeanScorer, ScaledScorer, Scorer
from pbo_vbt.core.summaries import centred
from pbo_vbt.core.survey import ACTIVE, SURVEY, VALID
from pbo_vbt.inputs.screening import SAME
from pbo_vbt.selection import grid
from pbo_vbt.selection.reader import BOTH_SIGNS
from pbo_vbt.selection.summarized import Summarized

_WIN_RATE = METRICS["win_rate"]
ForTrials = Callable[[Metric, np.ndarray], Scorer]
"""Makes the scorer of a metric for some of the reader's trials."""


@dataclass(frozen=True, eq=False)
class Scoring(Summarized):
    def on_blocks(self, flipped: bool = False) -> tuple[Scorer, Rule]:
        """For the kept trials, over the pieces of the blocks. With `flipped`, each comes with both signs."""
        blocks = self.search.blocks
        lengths = np.diff(np.searchsorted(blocks.rows.ravel(), blocks.bounds))[blocks.pieces.ravel()]
        n_each = lengths.repeat(1 + flipped)[:, None]

        def scorer(metric: Metric, trials: np.ndarray) -> Scorer:
            pieces = self.summaries(metric, True) if flipped else blocks.scored(self.summaries(metric))
            return dispatch.scorer(metric, _some(pieces, trials), n_each, self.periods, blocks.half_length)

        pieces = np.arange(len(lengths)).repeat(lengths) if callable(self.criteria.metric) else None
        return self._build(scorer, blocks.rows.ravel(), pieces, flipped=flipped)

    def on_whole(self) -> tuple[Scorer, Rule]:
        """For the live trials, copies too, over one piece that holds every row."""
        n_rows = len(self.search.matrix.index)

        def scorer(metric: Metric, trials: np.ndarray) -> Scorer:
            pieces = self.summaries(metric)
            whole = pieces.sum(axis=0) if metric.join is add else np.array(reduce(metric.join, pieces))
            n = np.full((1, 1), len(self.search.usable) if metric.of_trades else n_rows)
            if self.reader.gaps and not metric.of_trades:
                n = self.survey[:, VALID].sum(axis=0)[None, trials]
            return dispatch.scorer(metric, _some(whole[None], trials), n, self.periods, None)

        return self._build(scorer, np.arange(n_rows), np.zeros(n_rows, int), copies=True)

    def on_pieces(self, bounds: np.ndarray) -> tuple[Scorer, Rule]:
        """For the kept trials, over any pieces. Piece p ends before row `bounds[p + 1]`."""
        sizes, read = (
            np.diff(bounds),
            {metric: self._read(metric, bounds) for metric in self.criteria.metrics},
        )
        valid = self.reader.bars(SURVEY, bounds)[:, VALID] if self.reader.gaps else None

        def scorer(metric: Metric, trials: np.ndarray) -> Scorer:
            n = sizes[:, None] if valid is None else valid[:, trials]
            return dispatch.scorer(metric, _some(read[metric], trials), n, self.periods, None)

        return self._build(scorer, np.arange(bounds[0], bounds[-1]), np.arange(len(sizes)).repeat(sizes))

    def counted(self, assets: np.ndarray, skips_idle: bool) -> Counted:
        """Which of `assets` count in the mean of each parameter set."""
        counted = (self.survey[:, ACTIVE].sum(axis=0)[assets] > 0) | (not skips_idle)
        return lambda halves: counted

    def _build(
        self,
        for_trials: ForTrials,
        rows: np.ndarray,
        pieces: np.ndarray | None,
        flipped: bool = False,
        copies: bool = False,
    ) -> tuple[Scorer, Rule]:
        """A function is given `rows`, each of which lies in one of `pieces`."""
        search, criteria = self.search, self.criteria
        trials = search.live.nonzero()[0] if copies else search.kept
        assets = self.assets(trials)

        def scorer(metric: Metric | Callable, as_figures: bool = False) -> Scorer:
            if isinstance(metric, Metric):
                each = [for_trials(metric, asset) for asset in assets]
                if metric.name == "total_profit" and (accounts := self.reader.matrix.accounts):
                    cash = accounts.init_cash(self.reader.positions)[assets]
                    each = list(map(ScaledScorer, each, cash))
            else:
                assert pieces is not None
                each = [
                    FunctionScorer(metric, *self._returns(asset, rows, pieces, flipped)) for asset in assets
                ]
            if self.table is None and not as_figures:
                return each[0]
            skips_idle = isinstance(metric, Metric) and metric.ratio
            return MeanScorer(each, self.counted(assets, skips_idle), metric is _WIN_RATE)

        bounds = tuple(
            Bound(
                scorer(metric), least / len(search.usable) * (1 - SAME) if metric is TRADES_PER_BAR else least
            )
            for metric, least in criteria.bounds.items()
        )
        plateau = None
        if criteria.plateau:
            number = np.full(len(search.positions), -1)
            number[trials] = np.arange(len(trials))
            plateau = grid.plateau(
                self._neighbours,
                number if copies else number[search.merged_into],
                len(trials),
                criteria.metric is _WIN_RATE,
            )
        return scorer(criteria.metric, criteria.plateau), Rule(bounds, plateau)

    @lazy
    def _neighbours(self) -> np.ndarray:
        return grid.neighbours(self.search.matrix.labels[self.search.positions])

    def _returns(
        self, trials: np.ndarray, rows: np.ndarray, pieces: np.ndarray, flipped: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Trials x rows, and the piece of each row."""
        ascending, back = np.unique(trials, return_inverse=True)
        returns = self.reader.matrix.take(self.reader.positions[ascending], rows).T[back]
        if not flipped:
            return returns, pieces
        both = np.hstack([centred(returns, self._centres[trials, None], sign) for sign in BOTH_SIGNS])
        pieces = np.r_[2 * pieces, 2 * pieces + 1]
        return both[:, pieces.argsort(kind="stable")], np.sort(pieces)


def _some(summaries: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Copies only where it must."""
    is_all = len(trials) == summaries.shape[2] and (trials[1:] > trials[:-1]).all()
    return summaries if is_all else summaries.take(trials, axis=2)
