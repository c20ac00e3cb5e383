"""The result of one audit. To the figures of its splits it adds the verdict, the edge and what to expect."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.outcome import Figures, Outcome
from pbo_vbt.core.survey import SQUARES, TOTAL, VALID
from pbo_vbt.inference.deflation import Deflation, deflate
from pbo_vbt.inference.edge import edge_p_value
from pbo_vbt.inference.expected import Expectation, expect
from pbo_vbt.inference.reality_check import reality_check
from pbo_vbt.inputs.calendar import Annualising
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.options import Options
from pbo_vbt.results import unchanged
from pbo_vbt.results.choice import CrossValidated
from pbo_vbt.results.evidence import Market, market_of, piece_sums
from pbo_vbt.results.holdout import Holdout
from pbo_vbt.results.verdict import Facts, Verdict, judge, plain_verdict
from pbo_vbt.selection.reader import Reader
from pbo_vbt.selection.selection import Selection

ENOUGH_AT_HAND = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Result(CrossValidated):
    """Whether picking the winner of a search generalises. The dearer figures are computed when first read."""

    @classmethod
    def of(
        cls, selection: Selection, options: Options, year: Annualising, across: str, holdout: Holdout | None
    ) -> Self:
        scoring = selection.scoring
        criteria, matrix = scoring.criteria, scoring.search.matrix
        adaptive = matrix.adaptive if options.adaptive is None else options.adaptive
        result = cls(
            options
            if options.benchmark is None or options.benchmark is False
            else replace(options, benchmark=None),
            year,
            criteria.in_words(across),
            criteria.title,
            criteria.break_even,
            adaptive,
            holdout,
            scoring.search,
            _without_tests(selection.outcome) if adaptive else selection.outcome,
            selection.sample,
            selection,
            _null_wanted=not callable(criteria.metric),
        )
        if not matrix.stable:
            result._read("_best_returns", "_sums", "_market", "_gains")
            for metric in criteria.metrics:
                scoring.summaries(metric, flipped=True)
        return result

    @lazy
    def verdict(self) -> Verdict:
        if self.compounds and (self._best_returns <= -1).any():
            return plain_verdict("ruined")
        if self._null is None:
            return plain_verdict("adaptive" if self.adaptive else "untested")
        totals, squares, counts = self._whole
        # Compounding costs about half the squares.
        gains = totals - counts * self.options.risk_free - self.compounds * squares / 2
        facts = Facts(
            self.pbo,
            self._null,
            no_gain=1 - np.count_nonzero(self._gains > 0) / self.n_splits,
            earns=self.break_even is None or self.oos_score > self.break_even,
            earners=np.count_nonzero(gains > 0) / len(gains),
            edge_p_value=self.edge_p_value,
            benchmark=self.benchmark,
            unqualified=self.unqualified,
        )
        return judge(facts)

    def with_null(self) -> Self:
        """This result, compared with luck. Only a function as metric needs this, and it is slow."""
        if self._null_wanted:
            return self
        unchanged.take(self._selection.scoring.search, self._search.kept)
        tested = replace(self, _null_wanted=True)
        tested._read(*_NEED_RETURNS)
        return tested

    # The edge

    @lazy
    def _market(self) -> Market:
        return market_of(self._selection.scoring, self._best)

    @property
    def benchmark(self) -> str:
        """What the edge is measured against, such as "buy-and-hold" or "cash"."""
        return self._market.name

    @property
    def benchmark_sharpe(self) -> float:
        return self._market.sharpe

    @property
    def benchmark_returns(self) -> pd.Series | None:
        """On the scored rows. None for cash."""
        rows, returns = self._search.blocks.rows.ravel(), self._market.returns
        return (
            None
            if returns is None
            else pd.Series(returns[rows], self._search.matrix.index[rows], name="benchmark")
        )

    @lazy
    def edge_p_value(self) -> float:
        """How often a search like this, with no alpha in any trial, shows a best alpha this convincing."""
        if self.adaptive or self._market.lost:
            return math.nan
        # Trials that are not at hand cannot be replayed, so they count as more searches like this one.
        p_value = edge_p_value(self._sums, self.options.seed)
        return 1 - (1 - p_value) ** (1 / self.share_at_hand) if self.share_at_hand < 1 else p_value

    def reality_check(self, reps: int = 1000, block_size: int | None = None) -> float:
        """The p-value of White's Reality Check that no trial earns more than `risk_free`. Needs `arch`."""
        search, options = self._selection.scoring.search, self.options
        reader = Reader(search.matrix, self.positions, options.risk_free, search.gaps)
        unchanged.check(self._selection, piece_sums(self._selection.scoring))
        return reality_check(reader.totals, search.blocks.rows.ravel(), reps, block_size, options.seed)

    # What to expect

    @lazy
    def _expectation(self) -> Expectation:
        if self.adaptive:
            return Expectation(math.nan, (math.nan, math.nan), np.arange(self.n_trials))
        found = expect(self._sums, self._best_scored, self.annualising.periods, self.options.seed)
        # The trials at hand may be the best of many, and then nothing in them shows how lucky they were.
        return Expectation(math.nan, (math.nan, math.nan), found.contenders) if self._many_missing else found

    @property
    def _many_missing(self) -> bool:
        return self.share_at_hand < ENOUGH_AT_HAND

    @property
    def expected_sharpe(self) -> float:
        """An estimate of the true annual Sharpe ratio of `best`, corrected for its having been chosen."""
        return self._expectation.sharpe

    @property
    def sharpe_interval(self) -> tuple[float, float]:
        """A 90% interval for that."""
        return self._expectation.interval

    @property
    def n_contenders(self) -> int:
        return len(self._expectation.contenders)

    @property
    def contenders(self) -> pd.Index:
        """The labels of the trials that cannot be told from the truly best. They include `best`."""
        positions = self.positions.copy()
        positions[self._best_scored] = self.best_position
        return self._columns.take(positions[self._expectation.contenders])

    @lazy
    def _whole(self) -> np.ndarray:
        """The sum, the sum of squares and the number of each scored trial's returns, over every row given."""
        return self._search.whole[[TOTAL, SQUARES, VALID]].take(self._search.kept, axis=1)

    @lazy
    def deflation(self) -> Deflation:
        tried = self.n_trials + self._n_left_out
        n_trials, options = max(self.options.n_trials or 0, tried), self.options
        found = deflate(
            self._best_returns,
            self._whole,
            self._sample,
            n_trials,
            options.risk_free,
            self.annualising.periods,
            self._many_missing,
        )
        return found.without_corrections() if self.adaptive else found

    @property
    def dsr(self) -> float:
        """The Deflated Sharpe Ratio of `best`."""
        return self.deflation.dsr

    @property
    def metric_name(self) -> str:
        metric = self.options.metric
        return metric if isinstance(metric, str) else getattr(metric, "__name__", self.metric_title)

    def __getstate__(self) -> dict[str, Any]:
        """The returns are left behind, and so is a custom metric, since a lambda cannot be pickled."""
        self._read(*_NEED_RETURNS)
        matrix = self._search.matrix
        search = replace(
            self._search, matrix=Matrix(matrix.index, matrix.labels, _no_returns, left_out=self.left_out)
        )
        options = replace(self.options, metric=self.metric_name)
        return vars(self) | {"options": options, "_search": search, "_source": None, "_sums": None}

    def __float__(self) -> float:
        return self.pbo


_NEED_RETURNS = (
    "_best",
    "_best_returns",
    "_gains",
    "_market",
    "winner",
    "edge_p_value",
    "_expectation",
    "_null",
)


def _no_returns(positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return iter(())


def _without_tests(outcome: Outcome) -> Outcome:
    """What is left of an outcome whose test halves had been seen."""
    left, unknown = Outcome(), np.full(outcome.splits.count, np.nan)
    left.splits, left.n_trials, left.winners = outcome.splits, outcome.n_trials, outcome.winners
    left.ranks, left.figures, left.broke_bound = (
        unknown,
        Figures(outcome.figures.in_sample, unknown, unknown),
        math.nan,
    )
    return left
