"""What an audit needs from a vectorbt Portfolio."""

import sys
from typing import Any

import numpy as np
import pandas as pd

PRICE_PROBES = 64


def is_portfolio(source: object) -> bool:
    # A Portfolio can exist only once vectorbt is loaded, and loading it takes seconds.
    vectorbt = sys.modules.get("vectorbt")
    return vectorbt is not None and isinstance(source, vectorbt.Portfolio)


def is_accessor(source: object) -> bool:
    accessors = sys.modules.get("vectorbt.base.accessors")
    return accessors is not None and isinstance(source, accessors.BaseAccessor)


def stated_freq(wrapper: Any) -> pd.Timedelta | None:
    """The bar length that vectorbt annualises with, if it knows one."""
    try:
        return wrapper.freq
    except ValueError:  # Business days, weeks and months have no fixed length.
        return None


def end_at_ruin(returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a bust account -100% on the bar where its value reaches zero or less, and nothing after.

    Takes rows x accounts. Returns the returns, copied only if they change, and a flag per account.
    """
    ruined = np.fmin.reduce(returns, axis=0, initial=0.0) <= -1
    if ruined.any():
        returns = returns.copy(order="F")
        for column in np.flatnonzero(ruined):
            bar = np.argmax(returns[:, column] <= -1)
            returns[bar, column] = -1
            returns[bar + 1 :, column] = 0
    return returns, ruined


def price_ids(portfolio: Any, group_by: Any = None) -> np.ndarray:
    """Number the columns of `portfolio.returns()` so that those on the same prices share a number."""
    prints = _prints(portfolio.close)
    if portfolio.wrapper.grouper.is_grouped(group_by=group_by):
        legs = portfolio.wrapper.grouper.get_group_lens(group_by=group_by)
        prints = np.add.reduceat(prints, np.cumsum(legs) - legs)
    return pd.factorize(prints)[0]


def benchmark_ids(benchmark: pd.DataFrame) -> np.ndarray:
    """The same from a Portfolio's benchmark returns, whose last digits depend on the initial cash."""
    return pd.factorize(_prints(benchmark).astype(np.float32))[0]


def _prints(columns: pd.DataFrame | pd.Series) -> np.ndarray:
    values = np.asarray(columns).reshape(len(columns), -1)
    probes = values[np.linspace(0, len(values) - 1, PRICE_PROBES).astype(int)]
    return (np.nan_to_num(probes) * np.sqrt(np.arange(2, PRICE_PROBES + 2))[:, None]).sum(axis=0)
