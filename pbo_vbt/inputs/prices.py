"""The distinct assets among a Portfolio's prices, and what holding them earns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.inputs.model import Benchmark

BUY_AND_HOLD = "buy-and-hold"
_PROBES, _QUARTERS, _VOTERS = 128, 4, 15


@dataclass(frozen=True)
class Prices:
    """A Portfolio's close, with one column for each asset. A leg is a column of the Portfolio."""

    close: np.ndarray
    """Rows x assets, with gaps filled where the Portfolio fills them."""
    assets: np.ndarray
    """For each leg, its column of `close`."""
    bounds: np.ndarray
    """Trial i is made of the legs from `bounds[i]` up to `bounds[i + 1]`."""
    ids: np.ndarray
    """For each trial, a number from 0 that it shares with the trials on the same assets."""

    @classmethod
    def of(cls, portfolio: Any, group_by: Any = None) -> "Prices":
        """The trials are the columns of `portfolio.returns(group_by)`."""
        legs = portfolio.close.to_numpy().reshape(len(portfolio.close), -1)
        assets = ids = asset_ids(legs)
        bounds = np.arange(len(assets) + 1)
        if portfolio.wrapper.grouper.is_grouped(group_by=group_by):
            bounds = np.r_[0, np.cumsum(portfolio.wrapper.grouper.get_group_lens(group_by=group_by))]
            ids = pd.factorize(np.add.reduceat(pd.util.hash_array(assets + 1), bounds[:-1]))[0]
        close = np.array([_usual_close(legs, columns) for columns in members_of(assets)], np.float64).T
        if portfolio.fillna_close and np.isnan(close).any():
            close = pd.DataFrame(close).ffill().bfill().to_numpy()
        return cls(close, assets, bounds, ids)

    def assets_of(self, trial: int) -> np.ndarray:
        return self.assets[self.bounds[trial] : self.bounds[trial + 1]]

    def buy_and_hold(self) -> Benchmark:
        """As `Portfolio.benchmark_returns()`: equal sums in a trial's legs, bought once."""
        trials = np.unique(self.ids, return_index=True)[1]
        with np.errstate(all="ignore"):
            growth = self.close / self.close[0]
            value = np.array([growth[:, self.assets_of(trial)].mean(axis=1) for trial in trials]).T
            before = np.vstack([np.ones(len(trials)), value[:-1]])
            returns = np.where(value == before, 0, (value - before) / np.abs(before))
        return Benchmark(returns, self.ids, BUY_AND_HOLD)


def asset_ids(close: np.ndarray) -> np.ndarray:
    """Number the columns of rows x legs from 0, so that those of one asset share a number.

    Stop orders write their fills into `close`, so the columns of one asset may differ on many bars.
    """
    probes = close[np.linspace(0, len(close) - 1, _PROBES).astype(int)]
    firsts = np.arange(close.shape[1])
    if (probes == probes[:, :1]).all():
        return np.zeros_like(firsts)
    for prices in probes[::-7]:  # Compare each column with the first that has its price on this bar.
        codes = pd.factorize(prices, use_na_sentinel=False)[0]
        leaders = np.unique(codes, return_index=True)[1][codes]
        columns = np.flatnonzero(leaders < firsts)
        same = columns[_same_asset(probes[:, columns], probes[:, leaders[columns]])]
        firsts[same] = leaders[same]
    while (firsts[firsts] != firsts).any():
        firsts = firsts[firsts]
    return pd.factorize(firsts)[0]


def members_of(ids: np.ndarray) -> list[np.ndarray]:
    """The positions of each of the numbers 0, 1, ... in `ids`."""
    return np.split(np.argsort(ids, kind="stable"), np.bincount(ids).cumsum()[:-1])


def _same_asset(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Whether pairs of columns agree on a quarter or more of their prices, in every part of the history."""
    shape = _QUARTERS, _PROBES // _QUARTERS, left.shape[1]
    priced = (~np.isnan(left) | ~np.isnan(right)).reshape(shape).sum(axis=1)
    return (4 * (left == right).reshape(shape).sum(axis=1) >= priced).all(axis=0)


def _usual_close(legs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The middle price of some of an asset's columns, which leaves out most stop fills."""
    voters = legs[:, columns[:: -(-len(columns) // _VOTERS)]]
    if (voters == voters[:, :1]).all():
        return voters[:, 0]
    return np.sort(voters, axis=1)[:, voters.shape[1] // 2]
