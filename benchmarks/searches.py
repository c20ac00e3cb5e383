"""Seeded searches whose truth is known, for benchmarks/calibration.py. docs/calibration.md describes them."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import vectorbt as vbt
from scipy.signal import lfilter

from pbo_vbt import regimes
from pbo_vbt.regimes import DAYS_A_YEAR, DEVIATION

ROWS, TRIALS = 480, 32
FAST, SLOW = zip(*itertools.product(range(2, 15, 4), range(18, 61, 6)), strict=True)
WARM_UP = max(SLOW)


# Matrices of returns, each a function of a seed.


def normal(seed):
    return regimes.null(ROWS, TRIALS, seed).to_numpy()


def garch(seed):
    """Long-short crossovers on GARCH(1, 1) prices with t(5) shocks: fat tails and clustered risk."""
    shocks = np.random.default_rng(seed).standard_t(5, WARM_UP + ROWS) * np.sqrt(3 / 5)
    variances = itertools.accumulate(shocks[:-1], lambda v, z: 0.02 + (0.08 * z * z + 0.9) * v, initial=1)
    return _crossovers(DEVIATION * shocks * np.sqrt(list(variances)), direction="both")


def long_only(seed):
    """Crossovers that earn a rising market's drift while they hold it, and cannot time it."""
    return _crossovers(np.random.default_rng(seed).normal(0.0004, DEVIATION, WARM_UP + ROWS), "longonly")


def autocorrelated(seed):
    return lfilter([1], [1, -0.3], normal(seed), axis=0)


def skewed(seed):
    """Many small gains and a few large losses: a skew of -2 and a mean of 0."""
    return DEVIATION * (1 - np.random.default_rng(seed).exponential(size=(ROWS, TRIALS)))


def sparse(seed):
    """Each trial is in the market on one bar in twenty."""
    return normal(seed) * (np.random.default_rng([seed, 2]).random((ROWS, TRIALS)) < 0.05)


def three(seed):
    return normal(seed)[:, :3]


def rare_losses(seed):
    """A steady premium, paid back in about five losses of 100 times its size."""
    rng = np.random.default_rng([seed, 2])
    losses = (rng.random((ROWS, TRIALS)) < 0.01) * rng.exponential(100, (ROWS, TRIALS))
    return normal(seed) / 10 + 0.0005 * (1 - losses)


def short(seed):
    return normal(seed)[:36]


def planted(seed):
    """A search with skill, at the size of the paper."""
    return regimes.planted(0.06, seed=seed).to_numpy()


def _crossovers(market, direction):
    """A frame that is linked to its Portfolio."""
    close = pd.Series(100 * np.cumprod(1 + market))
    return regimes.crossover_portfolio(close, FAST, SLOW, direction=direction).returns().iloc[WARM_UP:]


# One asset's returns, each a function of a random generator and a number of rows.


def driftless(rng, n_rows):
    return DEVIATION * np.sqrt(3 / 5) * rng.standard_t(5, n_rows)


def drifting(rng, n_rows):
    return 0.2 / DAYS_A_YEAR + driftless(rng, n_rows)


def shuffled(rng, n_rows):
    """A stretch of a real stock's or index's daily returns, in random order."""
    history = _real_returns()[rng.integers(len(_real_returns()))]
    start = rng.integers(len(history) - n_rows)
    return rng.permutation(history[start : start + n_rows])


def trending(rng, n_rows):
    """Prices that can be timed: the drift is an AR(1), with a quarter of the deviation of the noise."""
    drift = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(0, DEVIATION / 4, n_rows))
    return 0.1 / DAYS_A_YEAR + drift + driftless(rng, n_rows)


@functools.cache
def _real_returns():
    from arch.data import nasdaq, sp500
    from skfolio.datasets import load_sp500_dataset

    closes = [close for _, close in load_sp500_dataset().items()]
    closes += [index.load()["Close"] for index in (sp500, nasdaq)]
    return [close.pct_change().to_numpy()[1:] for close in closes]


# Rules. Each maps a frame of prices to {parameters: (entries, exits)}.


def rsi(close, windows=(7, 14, 28), lows=(20, 25, 30, 35), highs=(55, 70, 85)):
    values = {window: vbt.RSI.run(close, window).rsi.to_numpy() for window in windows}
    grid = itertools.product(windows, lows, highs)
    return {(window, low, high): (values[window] < low, values[window] > high) for window, low, high in grid}


def bollinger(close):
    rolling = {window: close.rolling(window) for window in (10, 20, 50)}
    z = {window: ((close - last.mean()) / last.std()).to_numpy() for window, last in rolling.items()}
    grid = itertools.product(z, (1.0, 1.5, 2.0, 2.5), (0.0, 1.0, 2.0))
    return {(window, low, high): (z[window] < -low, z[window] > high) for window, low, high in grid}


def donchian(close):
    rolling = {window: close.rolling(window) for window in (5, 10, 20, 35, 55, 90)}
    highs = {window: (close >= last.max()).to_numpy() for window, last in rolling.items()}
    lows = {window: (close <= last.min()).to_numpy() for window, last in rolling.items()}
    return {(up, down): (highs[up], lows[down]) for up, down in itertools.product(rolling, rolling)}


def crossover(close, fasts=(2, 6, 10, 14, 18, 22), slows=(24, 36, 50, 70, 95, 120)):
    means = {window: close.rolling(window).mean().to_numpy() for window in (*fasts, *slows)}
    grid = itertools.product(fasts, slows)
    return {(fast, slow): (means[fast] > means[slow], means[fast] < means[slow]) for fast, slow in grid}


def stops(close):
    """Buy on every tenth bar. Only the stop-loss and the take-profit, which are the parameters, sell."""
    entries = np.zeros(close.shape, bool)
    entries[::10] = True
    sizes = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1)
    return dict.fromkeys(itertools.product(sizes, sizes), (entries, np.zeros_like(entries)))


class Grid(NamedTuple):
    """A rule's parameter grid, simulated by vectorbt."""

    rule: Callable
    prices: Callable
    direction: str = "longonly"
    fees: float = 0.0
    n_rows: int = 756
    n_assets: int = 1
    size: float = np.inf
    """In shares, which cost 100 at first. With a finite size, the account starts with 1,000."""

    def portfolio(self, seeds):
        """One search for each seed, told apart by the level `seed`. One large simulation is quicker."""
        assets = list(itertools.product(seeds, range(self.n_assets)))
        returns = [self.prices(np.random.default_rng(asset), self.n_rows) for asset in assets]
        close = pd.DataFrame(100 * np.cumprod(1 + np.transpose(returns), axis=0))
        signals = self.rule(close)
        names = [f"parameter_{i}" for i in range(len(next(iter(signals))))]
        labels = [(*parameters, seed, "ABC"[asset]) for parameters in signals for seed, asset in assets]
        columns = pd.MultiIndex.from_tuples(labels, names=[*names, "seed", "symbol"])
        columns = columns if self.n_assets > 1 else columns.droplevel("symbol")
        settings = {"direction": self.direction, "fees": self.fees}
        if np.isfinite(self.size):
            settings |= {"size": self.size, "init_cash": 1000}
        if self.rule is stops:
            settings["sl_stop"], settings["tp_stop"] = (
                columns.get_level_values(n).to_numpy()[None] for n in names
            )
        closes = pd.DataFrame(
            np.tile(close, len(signals)), pd.bdate_range("2010", periods=self.n_rows), columns
        )
        entries, exits = map(np.hstack, zip(*signals.values(), strict=True))
        return vbt.Portfolio.from_signals(closes, entries, exits, **settings)


NO_SKILL = {make.__name__: make for make in (normal, garch, long_only, autocorrelated, skewed, sparse, three)}
_CROSSOVERS_150 = functools.partial(crossover, fasts=regimes.FAST_WINDOWS, slows=range(24, 109, 6))
TRENDING = Grid(_CROSSOVERS_150, trending, fees=0.001, n_rows=2520)
