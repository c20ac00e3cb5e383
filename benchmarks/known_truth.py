"""Searches in which every trial's true Sharpe ratio is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.signal import lfilter

from pbo_vbt.regimes import DAYS_A_YEAR, DEVIATION, FAST_WINDOWS, SLOW_WINDOWS

ROOT_OF_YEAR = DAYS_A_YEAR**0.5
FEE, WARM_UP, PERSISTENCE = 0.001, 120, 0.95
TRIALS = np.arange(200)


@dataclass(frozen=True)
class Independent:
    """200 independent trials of 1,000 normal returns. They lie on a grid only so that a plateau exists."""

    ratios: Callable[[np.random.Generator], np.ndarray]
    labels = pd.MultiIndex.from_product([range(10), range(20)], names=["a", "b"])

    def draw(self, random):
        truth = self.ratios(random)
        return DEVIATION * (random.standard_normal((1000, len(truth))) + truth / ROOT_OF_YEAR), truth


@dataclass(frozen=True)
class Rule:
    """A function from log prices to positions, and the grid of its parameters."""

    function: Callable[..., np.ndarray]
    parameters: dict

    @property
    def labels(self):
        return pd.MultiIndex.from_product(self.parameters.values(), names=list(self.parameters))

    def positions(self, level):
        """Trials x bars: what each trial holds from that bar's close."""
        values = {name: np.array(each) for name, each in self.parameters.items()}
        return self.function(level, **values).reshape(-1, len(level)).astype(float)


@dataclass(frozen=True)
class Grid:
    """A rule's grid over 2,000 bars of one asset with t(5) shocks, after fees."""

    rule: Rule
    drift: float = 0.0  # A year.
    trend: float = 0.0  # The deviation of an AR(1) drift, over that of the shocks.

    @property
    def labels(self):
        return self.rule.labels

    def returns(self, random, n_rows):
        n = WARM_UP + n_rows + 2
        trend = lfilter([(1 - PERSISTENCE**2) ** 0.5], [1, -PERSISTENCE], random.standard_normal(n))
        market = self.drift / DAYS_A_YEAR + DEVIATION * (
            random.standard_t(5, n) * 0.6**0.5 + self.trend * trend
        )
        held = self.rule.positions(market.cumsum())[:, WARM_UP:-1]
        return (held[:, 1:] * market[WARM_UP + 2 :] - FEE * abs(np.diff(held))).T

    @cached_property
    def truth(self):
        """From 2 million bars, which leave an error of about 0.015."""
        random = np.random.default_rng(2**40)
        samples = (self.returns(random, 4000) for _ in range(500))
        mean, square = np.mean([(each.mean(0), (each * each).mean(0)) for each in samples], 0)
        return mean / np.sqrt(square - mean * mean) * ROOT_OF_YEAR

    def draw(self, random):
        return self.returns(random, 2000), self.truth


def crossovers(level, fast, slow):
    """Long while the fast average is above the slow one, else short."""
    fast, slow = (np.array([lfilter(np.ones(w) / w, 1, level) for w in each]) for each in (fast, slow))
    return np.sign(fast[:, None] - slow)


def rsi(level, window, low, high):
    """Long from an RSI under `low` until one over `high`."""
    steps = np.diff(level, prepend=0)
    averages = np.array([lfilter([1], [1, 1 / w - 1], [steps.clip(0), abs(steps)]) for w in window])
    strength = (100 * averages[:, 0] / averages[:, 1])[:, None, None]
    return hold(strength < low[:, None, None], strength > high[:, None])


def breakouts(level, high, low):
    """Long from the highest price in `high` bars until the lowest in `low` bars."""
    entries = np.array([level == maximum_filter1d(level, w, origin=(w - 1) // 2) for w in high])
    exits = np.array([level == minimum_filter1d(level, w, origin=(w - 1) // 2) for w in low])
    return hold(entries[:, None], exits)


@numba.guvectorize(["void(b1[:], b1[:], b1[:])"], "(n),(n)->(n)")
def hold(entries, exits, held):
    holding = False
    for bar in range(len(held)):
        held[bar] = holding = entries[bar] or (holding and not exits[bar])


CROSSOVERS = Rule(crossovers, {"fast": FAST_WINDOWS, "slow": SLOW_WINDOWS})
RSI = Rule(rsi, {"window": [3, 5, 7, 10, 14, 21], "low": range(20, 45, 5), "high": range(50, 75, 5)})
BREAKOUTS = Rule(breakouts, {"high": range(8, 121, 8), "low": range(5, 51, 5)})

REGIMES = {
    "noise": Independent(lambda _: 0.0 * TRIALS),
    "20 at 0.95": Independent(lambda _: 0.95 * (TRIALS < 20)),
    "20 at 2.4": Independent(lambda _: 2.4 * (TRIALS < 20)),
    "one at 2.0": Independent(lambda _: 2.0 * (TRIALS < 1)),
    "normal, deviation 0.5": Independent(lambda random: random.normal(0, 0.5, len(TRIALS))),
    "crossovers, no trend": Grid(CROSSOVERS),
    "crossovers, trend": Grid(CROSSOVERS, drift=0.1, trend=0.25),
    "RSI, no trend": Grid(RSI, drift=0.1),
    "RSI, trend": Grid(RSI, drift=0.1, trend=0.25),
}
FURTHER = {
    "breakouts, no trend": Grid(BREAKOUTS, drift=0.1),
    "breakouts, trend": Grid(BREAKOUTS, drift=0.1, trend=0.25),
    "noise, half with costs": Independent(lambda _: -0.04 * (TRIALS - 99).clip(0)),
}
