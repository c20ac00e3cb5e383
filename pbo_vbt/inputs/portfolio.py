"""Knowing vectorbt's objects without loading vectorbt, and ending accounts that go bust."""

import sys
from typing import Any

import numpy as np
import pandas as pd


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


def ruin_rows(returns: np.ndarray) -> np.ndarray:
    """For each column of rows x accounts, the first row at or under -100%, or else the number of rows."""
    rows = np.full(returns.shape[1], len(returns))
    for column in np.flatnonzero(np.fmin.reduce(returns, axis=0, initial=0.0) <= -1):
        rows[column] = np.argmax(returns[:, column] <= -1)
    return rows


def end_at_ruin(returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a bust account -100% on the bar where its value reaches zero or less, and nothing after.

    Takes rows x accounts. Returns the returns, copied only if they change, and a flag per account.
    """
    rows = ruin_rows(returns)
    if (ruined := rows < len(returns)).any():
        returns = returns.copy(order="F")
        for column in np.flatnonzero(ruined):
            returns[rows[column], column] = -1
            returns[rows[column] + 1 :, column] = 0
    return returns, ruined
