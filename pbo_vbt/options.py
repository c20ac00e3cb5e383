"""The options that every entry point takes. Imports nothing heavy, so the command line can read them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from pbo_vbt.errors import OptionError

MAX_BLOCKS = 64
MAX_SPLITS = math.comb(24, 12)


@dataclass(frozen=True)
class Options:
    """How to audit a search.

    Parameters
    ----------
    S : int
        Number of equal blocks that the rows are cut into: even, from 2 to 64.
    metric : str, Metric or callable
        What the search selected on: sharpe, sortino, omega, mean, total_return, annualized_return,
        total_profit, psr, information_ratio, alpha, max_drawdown, calmar, win_rate, profit_factor,
        expectancy, sqn, a `Metric`, or a function of one trial's returns. Higher is better.
    by : level, list of levels, False or None
        Column levels that separate one search from another. None finds assets and windows; False pools.
    screen : bool
        Set aside idle and duplicate trials and idle rows. False scores everything as given.
    periods_per_year : float, optional
        Rows in a year, for annualising. By default it comes from the frequency or the dates.
    risk_free : float
        Risk-free return per row, as in vectorbt.
    benchmark : Series, DataFrame, array or False, optional
        The returns that an edge has to beat. By default, those of holding the asset. False is cash.
    embargo : int
        Rows left out at the start of every block, for returns that overlap in time.
    max_splits : int, optional
        Score a seeded sample of at most this many splits.
    n_trials : int, optional
        Trials tried in all, with those that were not kept. It deflates the Sharpe ratio further.
    seed : int
        Seed for sampled splits and for the distribution of PBO under luck.
    across : level or list of levels, optional
        Choose one parameter set for all the assets in this level, by its mean score on them.
    require : dict, optional
        Lower bounds that the chosen trial must meet, such as {"trades": 30, "max_drawdown": -0.2}.
    select : "best" or "plateau"
        The highest score, or the highest mean score over a trial and its neighbours in the grid.
    holdout : date, int or float, optional
        Rows to leave out of the audit and score the winner on: from a date, or the last number or share.
    adaptive : bool, optional
        The trials were proposed from scores over these same rows. By default, what the recorder saw.
    """

    S: int = 16
    metric: Any = "sharpe"
    by: Any = None
    screen: bool = True
    periods_per_year: float | None = None
    risk_free: float = 0.0
    benchmark: Any = None
    embargo: int = 0
    max_splits: int | None = None
    n_trials: int | None = None
    seed: int = 0
    across: Any = None
    require: Mapping[str, float] | None = None
    select: str = "best"
    holdout: Any = None
    adaptive: bool | None = None

    def __post_init__(self) -> None:
        self._whole("S", 2, MAX_BLOCKS)
        if self.S % 2:
            raise OptionError(f"S={self.S} is odd, so the blocks do not form two halves. Use {self.S + 1}.")
        self._whole("embargo", 0)
        self._whole("seed", 0)
        if self.max_splits is not None:
            self._whole("max_splits", 2, MAX_SPLITS)
        if self.n_trials is not None:
            self._whole("n_trials", 2)
        self._number("risk_free", above=-1)
        if self.periods_per_year is not None:
            self._number("periods_per_year", above=0)
        if self.screen not in (True, False):
            raise OptionError(f"screen must be True or False, not {self.screen!r}.")
        if self.adaptive not in (True, False, None):
            raise OptionError(f"adaptive must be True or False, not {self.adaptive!r}.")
        if self.select not in ("best", "plateau"):
            raise OptionError(f"select must be 'best' or 'plateau', not {self.select!r}.")
        if self.require is not None:
            if not isinstance(self.require, Mapping):
                raise OptionError(f"require must be a dict such as {{'trades': 30}}, not {self.require!r}.")
            bounds = {name: number(f"The bound on {name}", least) for name, least in self.require.items()}
            object.__setattr__(self, "require", bounds)

    def _whole(self, name: str, least: int, most: float = math.inf) -> None:
        value: Any = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
            span = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
            raise OptionError(f"{name} must be a whole number {span}, not {value!r}.")
        object.__setattr__(self, name, int(value))

    def _number(self, name: str, above: float) -> None:
        object.__setattr__(self, name, number(name, getattr(self, name), above=above))


def number(
    name: str, value: Any, least: float = -math.inf, most: float = math.inf, above: float = -math.inf
) -> float:
    """The value as a float, if it is a finite number in the range."""
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < math.inf:
        raise OptionError(
            f"{name} must be a finite number{f' above {above:g}' * (above > -math.inf)}, not {value!r}."
        )
    if not least <= float(value) <= most:
        span = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise OptionError(f"{name} must be {span}, not {value!r}.")
    return float(value)
