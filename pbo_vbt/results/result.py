"""The figures of one audited search."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.outcome import Figures, Outcome
from pbo_vbt.core.survey import SQUARES, TOTAL, VALID
from pbo_vbt.errors import OptionError, ReturnsUnavailableError
from pbo_vbt.inference.deflation import Deflation, deflate
from pbo_vbt.inference.dominance import Dominance, compare
from pbo_vbt.inference.edge import edge_p_value
from pbo_vbt.inference.expected import Expectation, expect
from pbo_vbt.inference.pieces import PieceSums
from pbo_vbt.inference.reality_check import reality_check
from pbo_vbt.inputs.calendar import Annualising
from pbo_vbt.inputs.labels import label_at, levels_named, name_trial
from pbo_vbt.inputs.levels import looks_like_money
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.inputs.screening import Screening, Search
from pbo_vbt.options import Options
from pbo_vbt.results import unchanged
from pbo_vbt.results.evidence import Market, market_of, piece_sums
from pbo_vbt.results.holdout import Holdout
from pbo_vbt.results.verdict import Facts, Verdict, band, judge, plain_verdict, tail_share
from pbo_vbt.results.winner import Winner, describe_winner
from pbo_vbt.selection.reader import Reader
from pbo_vbt.selection.selection import Selection

ENOUGH_AT_HAND = 0.8


class Scores(NamedTuple):
    """How each split's winner did."""

    in_sample: np.ndarray
    out_of_sample: np.ndarray
    lost: np.ndarray
    earned: np.ndarray
    """Out of sample, like `lost`. A winner that held cash did neither."""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Whether picking the winner of a search generalises. The dearer figures are computed when first read."""

    options: Options
    annualising: Annualising
    rule: str
    """How the winner was chosen, in words."""
    metric_title: str
    break_even: float | None
    """The score under which a trial has lost, where the metric has one."""
    adaptive: bool
    """The trials were proposed from scores over these rows, so all that is out of sample is NaN."""
    holdout: Holdout | None
    _search: Search
    _outcome: Outcome
    _sample: np.ndarray
    _source: Selection | None
    """The way back to the returns, which pickling drops."""
    _null_wanted: bool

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

    def _read(self, *names: str) -> None:
        for name in names:
            getattr(self, name)

    @property
    def _selection(self) -> Selection:
        if self._source is None:
            raise ReturnsUnavailableError("A pickled result does not carry the returns. Audit them again.")
        return self._source

    # The splits

    @property
    def pbo(self) -> float:
        """The share of splits in which the winner ranks at or under the median out of sample."""
        return math.nan if self.adaptive else self._outcome.pbo

    @property
    def sampling_error(self) -> float:
        """The standard error of `pbo` where the splits are a sample, else 0."""
        return 0.0 if self.adaptive else self._outcome.sampling_error

    @property
    def logits(self) -> np.ndarray:
        """The logit of the winner's relative rank out of sample, for each split."""
        ranks = self._outcome.ranks
        return _read_only(np.log(ranks / (self.n_trials + 1 - ranks)))

    @property
    def scores(self) -> Scores:
        """For each split, the winner's score on each side and whether it lost or earned out of sample."""
        trained, tested, _ = self._outcome.figures
        return Scores(*map(_read_only, (trained, tested, self._gains < 0, self._gains > 0)))

    @lazy
    def _gains(self) -> np.ndarray:
        return np.full(self.n_splits, np.nan) if self.adaptive else self._selection.gains

    @property
    def unqualified(self) -> float:
        """The share of splits in which no trial met `require`, or had a score. They count as overfit."""
        return self._outcome.unqualified

    @property
    def broke_bound(self) -> float:
        """The share of splits in which the winner broke a bound of `require` out of sample."""
        return self._outcome.broke_bound

    @property
    def splits(self) -> pd.DataFrame:
        """One row per split, in the order of `itertools.combinations` of the training blocks."""
        winners, labels = self._outcome.winners, self.labels.to_flat_index()
        columns = {
            "winner": (labels.astype(object).insert(len(labels), None) if self.unqualified else labels).take(
                winners
            ),
            "is_score": self.scores.in_sample,
            "oos_score": self.scores.out_of_sample,
            "rank": self._outcome.ranks,
            "logit": self.logits,
        }
        return pd.DataFrame(columns, copy=True).rename_axis("split")

    @property
    def prob_loss(self) -> float:
        """The share of splits in which the winner lost out of sample."""
        return math.nan if self.adaptive else np.count_nonzero(self._gains < 0) / self.n_splits

    @property
    def is_score(self) -> float:
        """The winner's mean score in sample."""
        return _mean(self._outcome.figures.in_sample)

    @property
    def oos_score(self) -> float:
        """The winner's mean score out of sample."""
        return _mean(self._outcome.figures.out_of_sample)

    @property
    def slope(self) -> float:
        """Of the out-of-sample score on the in-sample score, over the finite pairs."""
        return self._degradation[0]

    @property
    def intercept(self) -> float:
        return self._degradation[1]

    @lazy
    def _degradation(self) -> tuple[float, float]:
        x, y, _ = self._outcome.figures
        if not (finite := np.isfinite(x) & np.isfinite(y)).all():
            x, y = x[finite], y[finite]
        if len(x) < 2 or x.min() == x.max():
            return math.nan, math.nan
        with np.errstate(all="ignore"):
            slope = ((centred := x - x.mean()) * y).sum() / (centred * centred).sum()
            return float(slope), float(y.mean() - slope * x.mean())

    @property
    def dominance(self) -> Dominance:
        """The winners' out-of-sample scores against those of all trials."""
        found = self._dominance
        curves: dict[str, Any] = {name: _read_only(a) for name, a in vars(found).items() if np.ndim(a)}
        return replace(found, **curves)

    @lazy
    def _dominance(self) -> Dominance:
        return compare(*self._outcome.figures[1:])

    # The trials

    @property
    def screening(self) -> Screening:
        """What was set aside, and why."""
        return self._search.screening

    @property
    def left_out(self) -> Mapping[str, tuple[str, ...]]:
        """The names of recorded trials that are not in this audit, by reason. They count toward DSR."""
        return {reason: tuple(names) for reason, names in self._search.matrix.left_out.items()}

    @property
    def _n_left_out(self) -> int:
        return sum(map(len, self._search.matrix.left_out.values()))

    @property
    def share_at_hand(self) -> float:
        """The share of all that was tried that this audit was given. `n_trials=` and `left_out` lower it."""
        given = len(self._search.positions)
        return given / max(self.options.n_trials or 0, given + self._n_left_out)

    @property
    def _columns(self) -> pd.Index:
        return self._search.matrix.labels

    @property
    def n_trials(self) -> int:
        return self._outcome.n_trials

    @property
    def n_obs(self) -> int:
        return self._search.blocks.rows.size

    @property
    def n_splits(self) -> int:
        return self._outcome.splits.count

    @property
    def positions(self) -> np.ndarray:
        """The columns that were scored."""
        return _read_only(self._search.positions[self._search.kept])

    @property
    def labels(self) -> pd.Index:
        """Their labels."""
        return self._columns.take(self.positions)

    @lazy
    def _best(self) -> int:
        return self._selection.best

    @property
    def _best_scored(self) -> int:
        """The scored trial that is `best`, or that `best` is a copy of."""
        return int(self._search.kept.searchsorted(self._search.merged_into[self._best]))

    @lazy
    def _best_returns(self) -> np.ndarray:
        return unchanged.take(self._selection.scoring.search, np.array([self._best]))[:, 0]

    @property
    def best_position(self) -> int:
        """The column of the winner over every row given. With `across`, its place among the sets."""
        return int(self._search.positions[self._best])

    @lazy
    def winner(self) -> Winner:
        """The drawdown, trades and exposure of `best`, and whether it lies on the edge of the grid."""
        return describe_winner(self._selection.scoring, self._best, self._best_returns, self.compounds)

    @property
    def best(self) -> Any:
        """The label of the winner over every row given, as in `pf[result.best]`."""
        return label_at(self._columns, self.best_position)

    @property
    def best_name(self) -> str:
        return name_trial(self._columns, self.best_position)

    @property
    def best_returns(self) -> pd.Series:
        """The winner's returns on the scored rows."""
        rows = self._search.blocks.rows.ravel()
        return pd.Series(self._best_returns[rows], self._search.matrix.index[rows], name=self.best)

    @property
    def wins(self) -> pd.Series:
        """The share of splits that each trial won in sample."""
        counts = np.bincount(self._outcome.winners + 1, minlength=self.n_trials + 1)[1:]
        return pd.Series(counts / self.n_splits, self.labels, name="wins")

    def wins_by(self, *levels: Hashable) -> pd.Series:
        """The share of splits won by each value of some parameters."""
        found = [levels_named(self._columns, level) for level in levels]
        if not levels or not all(found):
            raise OptionError(
                f"Name one or more of the parameters {list(self._columns.names)}, not {levels}."
            )
        wins = self.wins
        return wins.groupby(
            [wins.index.get_level_values(at) for each in found for at in each], dropna=False
        ).sum()

    def returns(self, positions: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """The scored rows of the scored trials, or of some of them, read again from the source."""
        trials = (
            np.arange(self.n_trials) if positions is None else np.unique(np.arange(self.n_trials)[positions])
        )
        search = self._selection.scoring.search
        rows = search.blocks.rows.ravel()
        values = unchanged.take(search, search.kept[trials])[rows]
        return pd.DataFrame(values, search.matrix.index[rows], self.labels[trials], copy=False)

    @lazy
    def compounds(self) -> bool:
        """False where the values are plainly P&L, which adds up."""
        return not looks_like_money(self._sample)

    # Against luck

    @property
    def null(self) -> np.ndarray | None:
        """Draws of PBO for this very grid, had it no skill. For a function as metric, see `with_null`."""
        return None if self._null is None else _read_only(self._null)

    @lazy
    def _null(self) -> np.ndarray | None:
        if self.adaptive or not self._null_wanted:
            return None
        self._read("_sums")  # Which checks that the returns are still the same.
        return self._selection.null()

    @property
    def luck(self) -> float:
        """The PBO that luck scores on average: about 0.5, and more for a small odd number of trials."""
        return math.ceil(self.n_trials / 2) / self.n_trials if self.null is None else float(self.null.mean())

    @property
    def null_band(self) -> tuple[float, float]:
        """The range of PBO, 5% to 95%, that luck gives on this grid."""
        return (math.nan, math.nan) if self._null is None else band(self._null)

    @property
    def p_value(self) -> float:
        """How often luck gives a PBO this low on this grid."""
        return math.nan if self.null is None else tail_share(self.null <= self.pbo)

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
    def _sums(self) -> PieceSums:
        sums = piece_sums(self._selection.scoring)
        unchanged.check(self._selection, sums)
        return sums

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
        if self.adaptive:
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
        return (
            found
            if self.share_at_hand >= ENOUGH_AT_HAND
            else Expectation(math.nan, (math.nan, math.nan), found.contenders)
        )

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
        return deflate(
            self._best_returns,
            self._whole,
            self._sample,
            n_trials,
            options.risk_free,
            self.annualising.periods,
        )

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


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _mean(scores: np.ndarray) -> float:
    known = scores[~missing] if (missing := np.isnan(scores)).any() else scores
    with np.errstate(all="ignore"):
        return float(known.mean()) if len(known) else math.nan
