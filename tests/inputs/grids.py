"""Rule grids on prices that no rule can time."""

import itertools

import numpy as np
import pandas as pd
import vectorbt as vbt


def walk(seed, n=1000, drift=0.0008):
    shocks = np.random.default_rng(seed).standard_t(5, n) * 0.01
    return pd.Series(100 * np.cumprod(1 + drift + shocks), pd.bdate_range("2010", periods=n))


def signals(rule, close):
    """Entries and exits, with two parameters."""
    found = {}
    for window, k in itertools.product([7, 14, 21, 40], range(5)):
        rolling = close.rolling(window)
        if rule == "rsi":
            moves = close.diff()
            rsi = 100 * moves.clip(lower=0).rolling(window).mean() / moves.abs().rolling(window).mean()
            found[window, k] = rsi < 25 + 5 * k, rsi > 80 - 5 * (k % 3)
        elif rule == "bollinger":
            z = (close - rolling.mean()) / rolling.std()
            found[window, k] = z < -0.8 - 0.3 * k, z > 0.3 * k
        elif rule == "donchian":
            found[window, k] = close >= rolling.max(), close <= close.rolling(5 + 6 * k).min()
        else:
            above = rolling.mean() - close.rolling(50 + 20 * k).mean()
            found[window, k] = above > 0, above < 0
    return [
        pd.concat({key: pair[i] for key, pair in found.items()}, axis=1, names=["window", "k"])
        for i in (0, 1)
    ]


def grid(rule, close, **kwargs):
    return vbt.Portfolio.from_signals(close, *signals(rule, close), **kwargs)


def bare(frame):
    """The same values and labels, as if read from a file."""
    return pd.DataFrame(frame.to_numpy(), frame.index, frame.columns)


def portfolio(**kwargs):
    """Four trials of random orders, long and short, on three assets, of which one is listed late."""
    labels = pd.MultiIndex.from_product([range(4), list("ABC")], names=["trial", "book"])
    close = pd.concat([walk(seed, 300) for seed in range(3)] * 4, axis=1).set_axis(labels, axis=1)
    close.iloc[:20, 2::3] = np.nan
    rng = np.random.default_rng(0)
    size = np.where(rng.random(close.shape) < 0.1, rng.choice([-0.2, -0.1, 0, 0.1, 0.2], close.shape), np.nan)
    return vbt.Portfolio.from_orders(close, size, size_type="targetamount", **{"fees": 0.001} | kwargs)


def bust():
    """Twelve short accounts on a price that triples, swings and falls back. All go bust, then trade again."""
    path = np.r_[np.linspace(1, 3, 150), 2.3 + 0.7 * np.cos(np.arange(150) / 5), np.linspace(2, 1, 100)]
    close = walk(0, 400, 0) * path
    size = pd.DataFrame(np.nan, close.index, pd.RangeIndex(12, name="start"))
    for start in size:
        size.iloc[[start, 20 + start, 25 + start, 390], start] = -0.5, 0, -0.8, 0
    return vbt.Portfolio.from_orders(close, size, size_type="targetamount")
