"""Which columns belong to the same search. Pooling assets would rank the assets, not the parameters."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.model import Matrix

_ASSETS = "symbol", "ticker", "asset", "pair", "coin", "instrument", "market", "stock", "contract"
ASSET_LEVELS = {name + plural for name in _ASSETS for plural in ("", "s")}
WINDOW_LEVEL = "split_idx"


class Groups(NamedTuple):
    keys: pd.Index
    ids: np.ndarray
    """The group of each trial, as a position in `keys`."""

    def members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.ids, kind="stable"), np.bincount(self.ids).cumsum()[:-1])


def find_groups(matrix: Matrix, by: Any) -> Groups | None:
    """None where all columns are one search."""
    labels = matrix.labels
    if by is False:
        return None
    if by is not None:
        return _group(
            labels, [_level(labels, level) for level in (by if isinstance(by, list | tuple) else [by])]
        )
    names = [str(name).lower() for name in labels.names]
    windows = [level for level, name in enumerate(names) if name == WINDOW_LEVEL]
    assets = {level for level, name in enumerate(names) if name in ASSET_LEVELS}
    prices = matrix.price_ids
    assets |= _unnamed_levels(labels) if prices is None else _priced_levels(labels, prices)
    both = sorted({*windows, *assets})
    if prices is not None and _needs_a_level(labels, both, prices):
        known = [labels.get_level_values(level) for level in both]
        numbers = pd.Index(pd.factorize(prices)[0] + 1, name="prices")
        return _group(pd.MultiIndex.from_arrays([*known, numbers]), list(range(len(known) + 1)))
    # Where nothing but the asset varies, the assets are the trials.
    for levels in (both, windows):
        if levels and len((groups := _group(labels, levels)).keys) < len(labels):
            return groups if len(groups.keys) > 1 else None
    if windows:
        raise DataError(
            "The columns are windows of time with one trial each, so nothing was chosen within a window. "
            "Run the whole grid on every window."
        )
    return None


def _codes(labels: pd.Index, level: int) -> np.ndarray:
    return labels.codes[level] if isinstance(labels, pd.MultiIndex) else labels.factorize()[0]


def _group(labels: pd.Index, levels: list[int]) -> Groups:
    if not levels:
        raise OptionError("by names no level. Name at least one, or pass by=False to pool all columns.")
    ids = np.zeros(len(labels), np.intp)
    for level in levels:
        codes = _codes(labels, level).astype(np.intp) + 1
        ids = pd.factorize(ids * (codes.max() + 1) + codes)[0]
    firsts = labels[np.unique(ids, return_index=True)[1]]
    keys = [firsts.get_level_values(level) for level in levels]
    return Groups(pd.MultiIndex.from_arrays(keys) if len(keys) > 1 else keys[0], ids)


def _level(labels: pd.Index, level: Hashable) -> int:
    if level in labels.names and not isinstance(level, bool):
        return list(labels.names).index(level)
    if type(level) is int and -labels.nlevels <= level < labels.nlevels:
        return level % labels.nlevels
    raise OptionError(f"by={level!r} is not a level of the columns. Their levels are {list(labels.names)}.")


def _unnamed_levels(labels: pd.Index) -> set[int]:
    """vectorbt puts its named parameters ahead of the columns of the prices; `concat` puts its keys first."""
    if all(name is None for name in labels.names):
        return set()
    unnamed = (level for level, name in enumerate(labels.names) if name is None)
    return {i for i in unnamed if i == labels.nlevels - 1 or labels.levels[i].inferred_type == "string"}


def _priced_levels(labels: pd.Index, prices: np.ndarray) -> set[int]:
    """The levels that change only where the prices do."""
    if (prices == prices[0]).all():
        return set()
    codes = (_codes(labels, level) for level in range(labels.nlevels))
    return {level for level, code in enumerate(codes) if _follows(code, prices) and np.ptp(code)}


def _needs_a_level(labels: pd.Index, levels: list[int], prices: np.ndarray) -> bool:
    """Whether there are several trials to each set of prices, and these levels do not tell the sets apart."""
    if not 1 < len(np.unique(prices)) <= len(prices) / 2:
        return False
    return not levels or not _follows(prices, _group(labels, levels).ids)


def _follows(values: np.ndarray, ids: np.ndarray) -> bool:
    """Whether equal ids have equal values."""
    _, firsts, inverse = np.unique(ids, return_index=True, return_inverse=True)
    return bool((values == values[firsts][inverse]).all())
