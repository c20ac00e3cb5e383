"""The result of auditing one search."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.core.custom import CustomOutcome
from pbo_vbt.core.metrics import find_metric
from pbo_vbt.core.outcome import Outcome, Scores
from pbo_vbt.core.passes import PRINT, SQUARES, TOTAL, VALID
from pbo_vbt.display import table
from pbo_vbt.errors import OptionError
from pbo_vbt.inference.deflation import Deflation, deflate
from pbo_vbt.inference.dominance import Dominance, compare
from pbo_vbt.inputs.calendar import Annualising
from pbo_vbt.inputs.labels import describe, label_at
from pbo_vbt.inputs.levels import looks_like_money
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.inputs.scoring import Scored, as_blocks
from pbo_vbt.inputs.screening import Screening
from pbo_vbt.options import Options
from pbo_vbt.results.returns import ReturnsLink
from pbo_vbt.results.verdict import LEVEL, Verdict, judge, tail_share


@dataclass(frozen=True, eq=False, repr=False)
class PBOResult:
    """Whether picking the winner of a search generalises. The dearer figures are computed when first read."""

    options: Options
    screening: Screening
    """What was set aside, and why."""
    annualising: Annualising
    best_position: int
    """The column of the winner over every row given."""
    _outcome: Outcome
    _index: pd.Index
    _columns: pd.Index
    _best: np.ndarray
    _sums: np.ndarray
    _sample: np.ndarray
    _link: ReturnsLink

    @classmethod
    def of(cls, scored: Scored, options: Options, annualising: Annualising) -> "PBOResult":
        search, outcome, best, sample = scored
        matrix, kept = search.matrix, search.kept
        sums = search.whole.take(kept, axis=1)
        # Only the reader, since the matrix may hold on to a Portfolio.
        bare = Matrix(matrix.index, matrix.labels, matrix.read)
        link = ReturnsLink(bare, search.positions[kept], search.blocks, search.sums[PRINT, kept])
        options = options if options.benchmark is None else replace(options, benchmark=None)
        position, returns = int(search.positions[best]), search.take([best])[:, 0]
        return cls(
            options,
            search.screening,
            annualising,
            position,
            outcome,
            matrix.index,
            matrix.labels,
            returns,
            sums,
            sample,
            link,
        )

    # The splits

    @property
    def pbo(self) -> float:
        """The share of splits in which the winner ranks at or under the median out of sample."""
        return self._outcome.pbo

    @property
    def sampling_error(self) -> float:
        """The standard error of `pbo` where the splits are a sample, else 0."""
        return self._outcome.sampling_error

    @property
    def logits(self) -> np.ndarray:
        """The logit of the winner's relative rank out of sample, for each split."""
        return _read_only(self._outcome.logits)

    @property
    def scores(self) -> Scores:
        """For each split, the winner's score on each side and whether it lost or earned out of sample."""
        return Scores(*map(_read_only, self._outcome.scores))

    @property
    def splits(self) -> pd.DataFrame:
        """One row per split, in the order of `itertools.combinations` of the training blocks."""
        columns = {
            "winner": self.labels.to_flat_index().take(self._outcome.winners),
            "is_score": self.scores.in_sample,
            "oos_score": self.scores.out_of_sample,
            "rank": self._outcome.ranks,
            "logit": self.logits,
        }
        return pd.DataFrame(columns, copy=True).rename_axis("split")

    @property
    def prob_loss(self) -> float:
        """The share of splits in which the winner lost out of sample."""
        return float(self.scores.lost.mean())

    @property
    def is_score(self) -> float:
        """The winner's mean score in sample."""
        return _mean(self.scores.in_sample)

    @property
    def oos_score(self) -> float:
        """The winner's mean score out of sample."""
        return _mean(self.scores.out_of_sample)

    @property
    def slope(self) -> float:
        """Of the out-of-sample score on the in-sample score, over the finite pairs."""
        return self._degradation[0]

    @property
    def intercept(self) -> float:
        return self._degradation[1]

    @cached_property
    def _degradation(self) -> tuple[float, float]:
        finite = np.isfinite(self.scores.in_sample) & np.isfinite(self.scores.out_of_sample)
        x, y = self.scores.in_sample[finite], self.scores.out_of_sample[finite]
        if len(x) < 2 or x.min() == x.max():
            return math.nan, math.nan
        with np.errstate(all="ignore"):
            slope = ((x - x.mean()) * (y - y.mean())).mean() / x.var()
            return float(slope), float(y.mean() - slope * x.mean())

    @property
    def dominance(self) -> Dominance:
        """The winners' out-of-sample scores against those of all trials."""
        found = self._dominance
        curves: dict[str, Any] = {name: _read_only(a) for name, a in vars(found).items() if np.ndim(a)}
        return replace(found, **curves)

    @cached_property
    def _dominance(self) -> Dominance:
        return compare(self.scores.out_of_sample, self._outcome.field)

    # The trials

    @property
    def n_trials(self) -> int:
        return self._outcome.n_trials

    @property
    def n_obs(self) -> int:
        return self._link.blocks.rows.size

    @property
    def n_splits(self) -> int:
        return self._outcome.splits.count

    @property
    def positions(self) -> np.ndarray:
        """The columns that were scored."""
        return _read_only(self._link.positions)

    @property
    def labels(self) -> pd.Index:
        """Their labels."""
        return self._columns.take(self._link.positions)

    @property
    def best(self) -> Any:
        """The label of the winner over every row given, as in `pf[result.best]`."""
        return label_at(self._columns, self.best_position)

    @property
    def best_name(self) -> str:
        return describe(self._columns.names, self.best)

    @property
    def best_returns(self) -> pd.Series:
        """The winner's returns on the scored rows."""
        rows = self._link.blocks.rows.ravel()
        return pd.Series(self._best[rows], self._index[rows], name=self.best)

    @property
    def wins(self) -> pd.Series:
        """The share of splits that each trial won in sample."""
        counts = np.bincount(self._outcome.winners, minlength=self.n_trials)
        return pd.Series(counts / self.n_splits, self.labels, name="wins")

    def wins_by(self, *levels: Hashable) -> pd.Series:
        """The share of splits won by each value of some parameters."""
        if not levels or any(level not in self._columns.names and type(level) is not int for level in levels):
            raise OptionError(
                f"Name one or more of the parameters {list(self._columns.names)}, not {levels}."
            )
        return self.wins.groupby(level=list(levels), dropna=False).sum()

    def returns(self, positions: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """The scored rows of the scored trials, or of some of them, read again from the source."""
        trials = (
            np.arange(self.n_trials) if positions is None else np.unique(np.arange(self.n_trials)[positions])
        )
        index = self._index[self._link.blocks.rows.ravel()]
        return pd.DataFrame(self._link.take(trials), index, self.labels[trials], copy=False)

    @property
    def compounds(self) -> bool:
        """False where the values are plainly P&L, which adds up."""
        return not looks_like_money(self._sample)

    @property
    def metric_title(self) -> str:
        return "Score" if self._custom else find_metric(self.options.metric).title

    @property
    def break_even(self) -> float | None:
        """The score under which a trial has lost, where the metric has one."""
        return None if self._custom else find_metric(self.options.metric).break_even

    @property
    def _custom(self) -> bool:
        return isinstance(self._outcome, CustomOutcome)

    # Against luck

    @property
    def null(self) -> np.ndarray | None:
        """Draws of PBO for this very grid, had it no skill. For a custom metric, see `with_null`."""
        return None if self._outcome.null is None else _read_only(self._outcome.null)

    @property
    def luck(self) -> float:
        """The PBO that luck scores on average: about 0.5, and more for a small odd number of trials."""
        return math.ceil(self.n_trials / 2) / self.n_trials if self.null is None else float(self.null.mean())

    @property
    def null_band(self) -> tuple[float, float]:
        """The range of PBO, 5% to 95%, that luck gives on this grid."""
        low, high = np.quantile([math.nan] if self.null is None else self.null, [LEVEL, 1 - LEVEL])
        return float(low), float(high)

    @property
    def p_value(self) -> float:
        """How often luck gives a PBO this low on this grid."""
        return math.nan if self.null is None else tail_share(self.null <= self.pbo)

    @property
    def verdict(self) -> Verdict:
        totals, squares, counts = self._sums[[TOTAL, SQUARES, VALID]]
        # Compounding costs about half the squares.
        gains = totals - counts * self.options.risk_free - self.compounds * squares / 2
        earns = self.break_even is None or self.oos_score > self.break_even
        bust = self.compounds and bool((self._best <= -1).any())
        return judge(
            self.pbo, self.null, 1 - self.scores.earned.mean(), earns, float((gains > 0).mean()), bust
        )

    def with_null(self) -> "PBOResult":
        """This result, compared with luck. Only a custom metric needs this: 50,000 more calls a trial."""
        if not isinstance(self._outcome, CustomOutcome):
            return self
        blocks = as_blocks(self.returns().to_numpy(), self.options.S)
        assert callable(self.options.metric)  # Only pickling drops it, and the returns with it.
        return replace(
            self, _outcome=self._outcome.with_null(self.options.metric, blocks, self._link.blocks.offsets)
        )

    # The winner, deflated

    @cached_property
    def deflation(self) -> Deflation:
        n_trials, options = self.options.n_trials or self.n_trials, self.options
        return deflate(
            self._best,
            self._sums[[TOTAL, SQUARES, VALID]],
            self._sample,
            n_trials,
            options.risk_free,
            self.annualising.periods,
        )

    @property
    def dsr(self) -> float:
        """The Deflated Sharpe Ratio of `best`."""
        return self.deflation.dsr

    def reality_check(self, reps: int = 1000, block_size: int | None = None) -> float:
        """The p-value of White's Reality Check that no trial earns more than `risk_free`. Needs `arch`."""
        from arch.bootstrap import RealityCheck

        losses = self.options.risk_free - self.returns().to_numpy()
        check = RealityCheck(
            np.zeros(len(losses)), losses, block_size, reps, studentize=False, seed=self.options.seed
        )
        check.compute()
        return float(check.pvalues["upper"])

    # Showing it

    def stats(self) -> pd.Series:
        """All figures, the most important first."""
        return pd.Series({row.title: row.value for row in table.rows(self)}, dtype=object)

    def table(self) -> list[tuple[str, str]]:
        """`stats()` as text."""
        return [(row.title, table.formatted(row.value)) for row in table.rows(self)]

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain JSON. NaN and infinities are None."""
        figures = {row.key: row.value for row in table.rows(self)} | {
            "verdict_text": self.verdict.text,
            "best": self.best,
            "metric": _metric_name(self.options),
            "periods_per_year": self.annualising.periods if self.annualising.known else None,
            "screening": asdict(self.screening),
        }
        return table.plain(figures)

    def plot(self, *panels: str, **layout: Any) -> Any:
        """A plotly figure of all or some of: logits, luck, degradation, dominance, wins, equity."""
        from pbo_vbt.display import figures

        return figures.plot(self, *panels, **layout)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the verdict, the table and the pictures as one page that opens offline."""
        from pbo_vbt.display import page

        page.write(self, path)

    def __getstate__(self) -> dict[str, Any]:
        """A custom metric is left behind, since a lambda cannot be pickled."""
        if not callable(self.options.metric):
            return vars(self)
        return vars(self) | {"options": replace(self.options, metric=_metric_name(self.options))}

    def __float__(self) -> float:
        return self.pbo

    def __repr__(self) -> str:
        return table.as_text(self.table(), self.verdict.text, self._scale)

    def _repr_html_(self) -> str:
        return table.as_html(self.table(), self.verdict.text, self._scale)

    @property
    def _scale(self) -> str:
        here = f" On this grid it scores {self.luck:.2f}." if abs(self.luck - 0.5) > 0.05 else ""
        return table.SCALE + here


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _metric_name(options: Options) -> str:
    return getattr(options.metric, "__name__", str(options.metric))


def _mean(scores: np.ndarray) -> float:
    known = scores[~np.isnan(scores)]
    with np.errstate(all="ignore"):
        return float(known.mean()) if len(known) else math.nan
