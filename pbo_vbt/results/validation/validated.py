"""The figures of one validation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.errors import OptionError
from pbo_vbt.inputs.labels import label_at
from pbo_vbt.inputs.recovery import SCALED
from pbo_vbt.results.result import ENOUGH_AT_HAND
from pbo_vbt.results.validation.yardsticks import Performance, Scale, edge_of


@dataclass(frozen=True, eq=False, repr=False)
class Validated:
    """How the picks of a search did on rows that they were not picked on."""

    method: str
    """How the rows were split, in words."""
    rule: str
    """How each pick was made, in words."""
    metric_title: str
    top: int | float
    picks: pd.DataFrame
    """One row for each split: its dates, the trial picked, its scores, and its rank out of sample."""
    paths: pd.DataFrame
    """Tested rows x paths, after costs. Path p takes, for each row, the p-th split that tests it."""
    yardsticks: pd.DataFrame
    """Returns on the same rows: `benchmark` unless it is cash, `average_trial` and `hindsight_winner`."""
    benchmark: str
    """Its name."""
    in_sample_return: float
    """The annual return of the picks on their training rows."""
    n_changes: float
    """How often a path goes on to another pick. With several paths, their mean."""
    switching: str
    """What was charged for that: "positions", "switch_cost" or "none"."""
    switching_cost: float
    """The sum of those charges along a path."""
    forward: bool
    """Every split trains on earlier rows only, so its picks could have been traded."""
    held_out: bool
    """The history ends before a holdout."""
    share_at_hand: float
    """Of all the trials that were tried."""
    scale: Scale
    _labels: pd.Index
    _picked: list[np.ndarray]
    """For each split, places in `_labels`."""
    _tested: np.ndarray
    """Splits x 2: the first and the last row of `paths` that each tests."""
    _latest: np.ndarray | None
    """The pick on the latest window of a walk-forward."""
    _seed: int

    @property
    def returns(self) -> pd.Series:
        """The stitched out-of-sample returns, where there is one path."""
        if self.n_paths > 1:
            raise OptionError(f"These splits make {self.n_paths:,} paths, not one series. Read .paths.")
        return self.paths[0].rename("returns")

    @property
    def current(self) -> Any:
        """The pick on the latest window, which is what to trade now. None is cash. With `top`, a list."""
        if self._latest is None:
            raise OptionError("Only a walk-forward has a current pick. Use result.walk_forward().")
        return label_picks(self._labels, [self._latest], self.top)[0]

    @property
    def n_splits(self) -> int:
        return len(self.picks)

    @property
    def n_paths(self) -> int:
        return self.paths.shape[1]

    @property
    def n_in_cash(self) -> int:
        """The splits in which no trial qualified."""
        return sum(not len(trials) for trials in self._picked)

    @lazy
    def path_stats(self) -> pd.DataFrame:
        """The `sharpe`, `annual_return` and `max_drawdown` of each path that holds every tested row."""
        whole = self.paths.dropna(axis=1)
        return pd.DataFrame(map(self.scale.performance, whole.to_numpy().T), whole.columns)

    @lazy
    def performance(self) -> Performance:
        """Out of sample. With several paths, the mean of `path_stats`."""
        return Performance(*self.path_stats.mean().tolist())

    @property
    def sharpe(self) -> float:
        return self.performance.sharpe

    def performance_of(self, yardstick: str) -> Performance:
        """That of a column of `yardsticks`."""
        if yardstick == "benchmark" and self.benchmark == SCALED:
            return Performance(math.nan, math.nan, math.nan)
        if yardstick == "benchmark" and yardstick not in self.yardsticks:
            return self.scale.performance(np.full(len(self.paths), self.scale.risk_free))
        return self.scale.performance(self.yardsticks[yardstick].to_numpy())

    @property
    def efficiency(self) -> float:
        """The annual return out of sample over that in sample. NaN where the second is not positive."""
        gain = self.in_sample_return
        return self.performance.annual_return / gain if gain > 0 else math.nan

    @property
    def mean_rank(self) -> float:
        """Of the picks out of sample. Picking at random gives 0.5."""
        return float(self.picks["rank"].mean())

    @property
    def may_be_survivors(self) -> bool:
        """Many trials are missing. If the rest were kept for their scores, they have seen the test rows."""
        return self.share_at_hand < ENOUGH_AT_HAND

    @lazy
    def edge_p_value(self) -> float:
        """How often luck gives the stitched returns this alpha over the benchmark.

        NaN unless the picks could have been traded, as one path, and most trials are at hand.
        """
        if not self.forward or self.n_paths > 1 or self.may_be_survivors:
            return math.nan
        market = self.yardsticks["benchmark"].to_numpy() if "benchmark" in self.yardsticks else None
        return edge_of(self.returns.to_numpy(), market, self.scale.risk_free, self._seed)


def label_picks(labels: pd.Index, picked: list[np.ndarray], top: float) -> list[Any]:
    """For each pick its label, or with `top` a list of them. None for cash."""
    label = {trial: label_at(labels, trial) for trial in np.unique(np.concatenate(picked))}
    lists = [[label[trial] for trial in trials] for trials in picked]
    return [(each[0] if top == 1 else each) if each else None for each in lists]
