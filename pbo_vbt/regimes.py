"""Synthetic searches whose truth is known, from Soloviov's calibration study of PBO.

References
----------
E. Soloviov (2026), "How Overfit Is Your Search? A Controlled Study of the Probability of Backtest
Overfitting".
"""

from typing import Any

import numpy as np
import pandas as pd
import vectorbt as vbt
from numpy.typing import ArrayLike

from pbo_vbt.errors import DataError, OptionError

DEVIATION = 0.01
DAYS_A_YEAR = 252
FAST_WINDOWS = range(2, 21, 2)
SLOW_WINDOWS = range(24, 121, 6)


def null(n_obs: int = 1000, n_trials: int = 200, seed: int = 0) -> pd.DataFrame:
    """Daily returns of independent trials, none with any skill. PBO is one half on average.

    Parameters
    ----------
    n_obs, n_trials : int
        Rows and columns.
    seed : int
        The same seed gives the same returns.

    Returns
    -------
    DataFrame
        Normal returns with mean 0 and a deviation of 1%, on business days.
    """
    returns = np.random.default_rng(seed).normal(0, DEVIATION, (n_obs, n_trials))
    return pd.DataFrame(returns, _business_days(n_obs), pd.RangeIndex(n_trials, name="trial"), copy=False)


def planted(
    edge: float = 0.15, n_skilled: int = 20, n_obs: int = 1000, n_trials: int = 200, seed: int = 0
) -> pd.DataFrame:
    """The returns of `null`, with a real edge added to the first trials. PBO falls as the edge grows.

    Parameters
    ----------
    edge : float
        True Sharpe ratio per day of a skilled trial: 0.15 is 2.38 a year, with `periods_per_year=252`.
    n_skilled : int
        How many trials have the edge.
    n_obs, n_trials, seed : int
        As for `null`.

    Returns
    -------
    DataFrame
    """
    if not 0 <= n_skilled <= n_trials:
        raise OptionError(f"n_skilled must be from 0 to n_trials={n_trials}, not {n_skilled!r}.")
    return null(n_obs, n_trials, seed) + edge * DEVIATION * (np.arange(n_trials) < n_skilled)


def random_walk(n_obs: int = 1000, seed: int = 0) -> pd.Series:
    """Daily prices from 100, whose simple returns are independent and normal with mean 0.

    No rule that trades on past prices has an edge here, long or short.

    Parameters
    ----------
    n_obs, seed : int
        As for `null`.

    Returns
    -------
    Series
    """
    growth = 1 + null(n_obs, 1, seed)[0]
    return (100 * (growth.cumprod() / growth.iloc[0])).rename(None)


def crossover_portfolio(
    close: pd.Series, fast: ArrayLike, slow: ArrayLike, **portfolio_kwargs: Any
) -> vbt.Portfolio:
    """Simulate moving-average crossovers: long while the fast average is above the slow, else short.

    Each account is rebalanced to all of its value at every close, so before costs it earns its position
    (+1, -1, or 0 while the averages are equal or not yet known) times the next bar's return.

    Parameters
    ----------
    close : Series
        Prices of one asset.
    fast, slow : array of int
        The windows, in bars: one pair for each trial.
    **portfolio_kwargs
        For `Portfolio.from_orders`, such as `fees` or `freq`.

    Returns
    -------
    Portfolio
        One column for each pair, on the levels `fast` and `slow`.
    """
    return _hold(close, _positions(close, fast, slow), **portfolio_kwargs)


def crossover(
    n_obs: int = 1000, seed: int = 0, *, close: pd.Series | None = None, **portfolio_kwargs: Any
) -> vbt.Portfolio:
    """The study's grid of 170 crossovers on a random walk, where the best of them is only lucky.

    Fast windows are 2, 4, ..., 20 and slow ones 24, 30, ..., 120. The first 119 prices only warm the
    averages up, so that every trial takes its first position on the Portfolio's first bar.

    Parameters
    ----------
    n_obs : int
        Bars of the Portfolio. The walk is longer by the warm-up.
    seed : int
        Seed of the walk.
    close : Series, optional
        Your own prices, in place of the walk. `n_obs` and `seed` then play no part.
    **portfolio_kwargs
        For `Portfolio.from_orders`, such as `fees`. On the walk, `freq` defaults to 252 bars a year.

    Returns
    -------
    Portfolio
        See `crossover_portfolio`.
    """
    warm_up = max(SLOW_WINDOWS) - 1
    if close is None:
        close = random_walk(n_obs + warm_up, seed)
        # With no bar length, vectorbt's stats() and plots() raise on business days.
        portfolio_kwargs.setdefault("freq", pd.Timedelta(vbt.settings["returns"]["year_freq"]) / DAYS_A_YEAR)
    if len(close) <= warm_up:
        raise DataError(f"The slowest average needs {warm_up + 1} prices, not {len(close)}. Pass more.")
    fast, slow = np.meshgrid(FAST_WINDOWS, SLOW_WINDOWS, indexing="ij")
    positions = _positions(close, fast.ravel(), slow.ravel())
    return _hold(close.iloc[warm_up:], positions.iloc[warm_up:], **portfolio_kwargs)


def _business_days(n_obs: int) -> pd.DatetimeIndex:
    # Many times faster than pd.bdate_range, which steps through the days in Python.
    days = np.busday_offset(np.array("2000-01-03", "datetime64[D]"), np.arange(n_obs))
    return pd.DatetimeIndex(days.astype("datetime64[us]"))


def _positions(close: pd.Series, fast: ArrayLike, slow: ArrayLike) -> pd.DataFrame:
    if not isinstance(close, pd.Series):
        raise DataError(f"close must be a Series of one asset's prices, not {type(close).__name__}.")
    fast, slow = np.atleast_1d(fast, slow)
    if fast.ndim != 1 or fast.shape != slow.shape or not fast.size:
        raise OptionError(
            f"fast and slow must hold one window each for every trial, but their shapes are {fast.shape} "
            f"and {slow.shape}. List every pair."
        )
    windows, where = np.unique([fast, slow], return_inverse=True)
    if windows.dtype.kind not in "iu" or windows[0] < 1:
        raise OptionError(f"Windows must be whole numbers of 1 or more, not {windows}.")
    averages = np.array([close.rolling(window).mean() for window in windows])
    signs = np.nan_to_num(np.sign(averages[where[0]] - averages[where[1]]), copy=False)
    labels = pd.MultiIndex.from_arrays([fast, slow], names=["fast", "slow"])
    return pd.DataFrame(signs.T, close.index, labels, copy=False)


def _hold(close: pd.Series, positions: pd.DataFrame, **portfolio_kwargs: Any) -> vbt.Portfolio:
    # A short that is opened and left alone gains leverage as it loses, and can go bust. A target cannot.
    settings = {"size_type": "targetpercent", "direction": "both"}
    # vectorbt would turn the name of the prices into one more level of the labels.
    return vbt.Portfolio.from_orders(close.rename(None), positions, **settings | portfolio_kwargs)
