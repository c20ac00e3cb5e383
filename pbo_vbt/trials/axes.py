"""The time axes of a study, and the bars that they have in common."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pbo_vbt.trials.run import axis_id
from pbo_vbt.trials.store import Store


class TimeAxes:
    """Numbers the axes, and gives each distinct bar a place. Bars that can be compared are in time order."""

    def __init__(self, store: Store, stored: pd.Series) -> None:
        codes, names = pd.factorize(stored)
        indexes = list(map(store.axis, names))
        # Version 1 could store one set of bars under two names.
        numbers = pd.factorize(np.array(list(map(axis_id, indexes)), object))[0]
        self.numbers: np.ndarray = numbers[codes]
        """The axis of each trial."""
        self.indexes = [indexes[first] for first in np.unique(numbers, return_index=True)[1]]
        self.places = [np.arange(0)] * len(self.indexes)
        """For each axis, the places of its bars."""
        self.n_places = 0
        kinds: dict[Hashable, list[int]] = {}
        for axis, index in enumerate(self.indexes):
            kinds.setdefault(_kind(index) or axis, []).append(axis)
        for axes in kinds.values():
            alike = _in_one_zone([self.indexes[axis] for axis in axes])
            bars = _union(alike) if len(alike) > 1 else alike[0]
            for axis, index in zip(axes, alike, strict=True):
                within = bars.get_indexer(index) if len(alike) > 1 else np.arange(len(bars))
                self.places[axis] = self.n_places + within
            self.n_places += len(bars)

    def table(self) -> pd.DataFrame:
        counts = np.bincount(self.numbers)
        return pd.DataFrame(
            [(index[0], index[-1], len(index), n) for index, n in zip(self.indexes, counts, strict=True)],
            columns=["first", "last", "bars", "trials"],
        ).rename_axis("time_axis")

    def common(self, axes: np.ndarray) -> np.ndarray:
        """The places that these axes share."""
        return np.flatnonzero(np.bincount(np.concatenate([self.places[axis] for axis in axes])) == len(axes))

    def shared_share(self, axes: np.ndarray) -> float:
        """The share of the longest of these axes whose bars start and end as those of all others do."""
        common = self.common(axes)
        follows = np.ones(len(common), bool)
        for axis in axes:
            follows[1:] &= np.diff(np.searchsorted(np.sort(self.places[axis]), common)) == 1
        return np.count_nonzero(follows) / max(len(self.places[axis]) for axis in axes)

    def are_row_numbers(self, axes: np.ndarray) -> bool:
        """Such as those of an array. They do not say whether two axes start on the same bar."""
        return all(self.indexes[axis].equals(pd.RangeIndex(len(self.indexes[axis]))) for axis in axes)

    def index(self, axes: np.ndarray, places: np.ndarray) -> pd.Index:
        """The bars at some of the places of some axes that overlap."""
        indexes = _in_one_zone([self.indexes[axis] for axis in axes])
        parts = [index[np.isin(self.places[axis], places)] for axis, index in zip(axes, indexes, strict=True)]
        return parts[0].sort_values() if len(parts[0]) == len(places) else _union(parts)


def _kind(index: pd.Index) -> Hashable:
    """Equal for axes whose bars can be matched and put in order. None where they cannot."""
    if not index.is_unique:
        return None
    if isinstance(index, pd.DatetimeIndex):
        return "dates", index.tz is None
    levels = map(index.get_level_values, range(index.nlevels))
    return (
        tuple((level.inferred_type, str(level.dtype)) for level in levels)
        if index.is_monotonic_increasing
        else None
    )


def _union(indexes: list[pd.Index]) -> pd.Index:
    """In time order. pandas 2.2's own union loses evenly spaced dates that are not in nanoseconds."""
    return indexes[0].append(indexes[1:]).unique().sort_values()


def _in_one_zone(indexes: list[pd.Index]) -> list[pd.Index]:
    zone = getattr(indexes[0], "tz", None)
    return indexes if zone is None else [index.tz_convert(zone) for index in indexes]
