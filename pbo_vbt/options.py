"""The options that every entry point takes. Imports nothing heavy, so the command line can read them."""

import math
from collections.abc import Callable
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
    metric : str or callable
        What the search selected on: sharpe, sortino, omega, mean, total_return, psr, information_ratio,
        alpha, max_drawdown, calmar, or a function of one trial's returns, where higher is better.
    by : level, list of levels, False or None
        Column levels that separate one search from another. None finds assets and windows; False pools.
    screen : bool
        Set aside idle and duplicate trials and idle rows. False scores everything as given.
    periods_per_year : float, optional
        Rows in a year, for annualising. By default it comes from the frequency or the dates.
    risk_free : float
        Risk-free return per row, as in vectorbt.
    benchmark : Series, DataFrame or array, optional
        Benchmark returns for information_ratio and alpha. A Portfolio supplies its own.
    embargo : int
        Rows left out at the start of every block, for returns that overlap in time.
    max_splits : int, optional
        Score a seeded sample of at most this many splits.
    n_trials : int, optional
        Trials tried in all, with those that were not kept. It deflates the Sharpe ratio further.
    seed : int
        Seed for sampled splits and for the distribution of PBO under luck.
    """

    S: int = 16
    metric: str | Callable[[Any], float] = "sharpe"
    by: Any = None
    screen: bool = True
    periods_per_year: float | None = None
    risk_free: float = 0.0
    benchmark: Any = None
    embargo: int = 0
    max_splits: int | None = None
    n_trials: int | None = None
    seed: int = 0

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

    def _whole(self, name: str, least: int, most: float = math.inf) -> None:
        value: Any = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
            span = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
            raise OptionError(f"{name} must be a whole number {span}, not {value!r}.")
        object.__setattr__(self, name, int(value))

    def _number(self, name: str, above: float) -> None:
        value: Any = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < math.inf:
            raise OptionError(f"{name} must be a finite number above {above}, not {value!r}.")
        object.__setattr__(self, name, float(value))
