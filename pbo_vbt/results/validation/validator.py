"""From a result and some splits to the figures of a validation."""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.survey import VALID
from pbo_vbt.errors import OptionError
from pbo_vbt.inputs.recovery import LONG, SCALED
from pbo_vbt.options import number
from pbo_vbt.results.result import Result
from pbo_vbt.results.validation import windows
from pbo_vbt.results.validation.folds import Fold, Runs, from_splitter, length
from pbo_vbt.results.validation.paths import Changes, Holdings, held_returns, lay_out
from pbo_vbt.results.validation.picks import Pick, check_top, pick
from pbo_vbt.results.validation.validated import Validated, label_picks
from pbo_vbt.results.validation.yardsticks import Scale, average_trial
from pbo_vbt.selection.scoring import Scoring

Kind = TypeVar("Kind", bound=Validated)


@dataclass(eq=False)
class Validator(Generic[Kind]):
    """Makes validations of one result, as instances of `kind`."""

    kind: type[Kind]
    result: Result
    top: Any
    switch_cost: float | None

    def __post_init__(self) -> None:
        self.top = check_top(self.top)
        if self.result.adaptive:
            raise OptionError(
                "These trials were proposed from scores over the whole history, so every test window has "
                "been seen. Search again on the earlier rows only and audit with holdout=, or run a grid."
            )
        scoring = self.scoring
        if self.switch_cost is not None:
            self.switch_cost = number(
                "switch_cost", self.switch_cost, 0, 1 if self.scale.compounds else math.inf
            )
        needs_benchmark = any(metric.needs_benchmark for metric in scoring.criteria.metrics)
        if needs_benchmark and self.result.benchmark in (LONG, SCALED):
            raise OptionError(
                "The picks need a benchmark, and this one was recovered from the whole history of the "
                "trials, later rows too. Audit with benchmark=its_returns, or audit the Portfolio."
            )

    def walk_forward(self, train: Any, test: Any, anchored: bool) -> Kind:
        if anchored not in (True, False):
            raise OptionError(f"anchored must be True or False, not {anchored!r}.")
        folds, latest = windows.walk_forward(self.index, train, test, anchored)
        lengths = f"train {windows.in_words(train)}, test {windows.in_words(test)}"
        return self._validate(
            f"{'Anchored' if anchored else 'Rolling'} walk-forward, {lengths}", folds, latest
        )

    def cross_validate(self, splitter: Any, arguments: dict[str, Any]) -> Kind:
        return self._validate(type(splitter).__name__, from_splitter(splitter, self.index, arguments), None)

    @property
    def scoring(self) -> Scoring:
        return self.result._selection.scoring

    @lazy
    def scale(self) -> Scale:
        return Scale(self.scoring.periods, self.result.options.risk_free, self.result.compounds)

    @lazy
    def rows(self) -> np.ndarray:
        """The usable rows, and the idle ones at the end: no pick could know that those would be idle."""
        search = self.scoring.search
        later = np.arange(search.usable[-1] + 1, len(search.matrix.index))
        if len(later) and search.gaps:
            shortest = np.where(search.live, search.survey[-1, VALID], np.inf).argmin(0, keepdims=True)
            later = later[~np.isnan(search.take(shortest, later)[:, 0])]
        return np.append(search.usable, later)

    @lazy
    def index(self) -> pd.Index:
        return self.scoring.search.matrix.index[self.rows]

    @lazy
    def yardsticks(self) -> pd.DataFrame:
        columns = {
            "benchmark": self.result._market.returns,
            "average_trial": average_trial(self.scoring.search),
            "hindsight_winner": self.result._best_returns,
        }
        return pd.DataFrame({k: v[self.rows] for k, v in columns.items() if v is not None}, self.index)

    def _validate(self, method: str, folds: list[Fold], latest: Runs | None) -> Kind:
        result, search, options = self.result, self.scoring.search, self.result.options
        folds = [fold.with_embargo(options.embargo) for fold in folds]
        if options.embargo and max(length(fold.train) for fold in folds) < 2:
            raise OptionError(f"embargo={options.embargo} leaves no training rows. Train on more of them.")
        splits, cells = lay_out(folds, len(self.rows))
        every = folds if latest is None else [*folds, Fold(latest, latest)]
        picks = pick(self.scoring, self.rows, every, self.top, options.screen)
        picked = [each.trials for each in picks[: len(folds)]]
        holdings = Holdings.of(picked, len(search.positions))
        paths = np.full(splits.shape, np.nan)
        in_sample_return = self._stitch(folds, cells, holdings, paths.ravel())

        changes = Changes.of(splits, holdings)
        switching, costs = self._costs(changes)
        before = paths[changes.path, changes.row]
        paths[changes.path, changes.row] -= (
            np.minimum(costs, 1) * (1 + before) if self.scale.compounds else costs
        )

        tested, labels = splits[0] >= 0, search.matrix.labels[search.positions]
        whole = splits[:, tested].min(axis=1) >= 0
        return self.kind(
            method=method,
            rule=result.rule,
            metric_title=result.metric_title,
            top=self.top,
            picks=self._table(folds, picks[: len(folds)], label_picks(labels, picked, self.top)),
            paths=pd.DataFrame(
                paths[:, tested].T, self.index[tested], pd.RangeIndex(len(paths), name="path"), copy=False
            ),
            yardsticks=self.yardsticks[tested],
            benchmark=result.benchmark,
            in_sample_return=in_sample_return,
            n_changes=float(np.count_nonzero(whole[changes.path] & ~changes.opens) / whole.sum()),
            switching=switching,
            switching_cost=float(costs[whole[changes.path]].sum() / whole.sum()),
            forward=all((fold.train <= fold.test[0, 0]).all() for fold in folds),
            held_out=result.holdout is not None,
            share_at_hand=result.share_at_hand,
            scale=self.scale,
            _labels=labels,
            _picked=picked,
            _tested=tested.cumsum()[np.array([(fold.test[0, 0], fold.test[-1, 1] - 1) for fold in folds])]
            - 1,
            _latest=None if latest is None else picks[-1].trials,
            _seed=options.seed,
        )

    def _stitch(
        self, folds: list[Fold], cells: list[np.ndarray], holdings: Holdings, out: np.ndarray
    ) -> float:
        """Put each split's test returns into its `cells` of `out`. Gives the annual return in training."""
        growth = 0.0
        for holding, returns in held_returns(self.scoring, self.rows, holdings.shares):
            growths = self.scale.growth(returns)
            for split in np.flatnonzero(holdings.of_split == holding):
                out[cells[split]] = returns[cells[split] % len(returns)]
                growth += sum(growths[start:end].sum() for start, end in folds[split].train)
        return self.scale.annual_return(growth / sum(length(fold.train) for fold in folds))

    def _costs(self, changes: Changes) -> tuple[str, np.ndarray]:
        if self.switch_cost is not None:
            return "switch_cost", changes.flat_costs(self.switch_cost)
        if self.scoring.reader.matrix.accounts is not None:
            return "positions", changes.trading_costs(self.scoring, self.rows)
        return "none", np.zeros(len(changes.row))

    def _table(self, folds: list[Fold], picks: list[Pick], labels: list[Any]) -> pd.DataFrame:
        index, columns = self.index.to_flat_index(), {}
        for name, halves in zip(Fold._fields, zip(*folds, strict=True), strict=True):
            ends = np.array([(runs[0, 0], runs[-1, 1] - 1) if len(runs) else (-1, -1) for runs in halves])
            for end, rows in zip(("start", "end"), ends.T, strict=True):
                columns[f"{name}_{end}"] = pd.Series(index[rows]).where(rows >= 0)
        columns["trial"] = pd.Series(labels, dtype=object)
        figures = dict(zip(Pick._fields[1:], np.array([each[1:] for each in picks]).T, strict=True))
        return pd.DataFrame(columns | figures).rename_axis("split")
