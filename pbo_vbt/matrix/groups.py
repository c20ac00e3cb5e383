"""Which columns belong to the same search. Pooling assets would rank the assets, not the parameters."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.matrix.model import Matrix

_ASSET_LEVELS = {"symbol", "ticker", "asset"}
_WINDOW_LEVEL = "split_idx"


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
    windows = [level for level, name in enumerate(names) if name == _WINDOW_LEVEL]
    assets = {level for level, name in enumerate(names) if name in _ASSET_LEVELS} | _priced_levels(matrix)
    if labels.names[-1] is None and any(name is not None for name in labels.names):
        assets.add(labels.nlevels - 1)
    # Where nothing but the asset varies, the assets are the trials.
    for levels in (sorted({*windows, *assets}), windows):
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


def _priced_levels(matrix: Matrix) -> set[int]:
    """The levels that change only where the prices do."""
    if matrix.price_ids is None or not (matrix.price_ids != matrix.price_ids[0]).any():
        return set()
    _, firsts, ids = np.unique(matrix.price_ids, return_index=True, return_inverse=True)
    codes = (_codes(matrix.labels, level) for level in range(matrix.labels.nlevels))
    return {level for level, code in enumerate(codes) if (code == code[firsts][ids]).all() and np.ptp(code)}
