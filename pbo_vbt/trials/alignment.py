"""Putting trials that were run on different bars into one matrix."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.inputs.groups import find_groups
from pbo_vbt.inputs.model import Matrix, Reader
from pbo_vbt.inputs.prices import members_of
from pbo_vbt.trials.assets import FEWEST_BARS
from pbo_vbt.trials.axes import TimeAxes


def on_common_bars(
    matrix: Matrix, time_axes: TimeAxes, own_axes: np.ndarray, assets: np.ndarray
) -> tuple[Matrix, np.ndarray]:
    """Cut each asset's trials to the bars that they share. Also gives the places of the rows.

    `matrix` reads each trial on its own axis. `own_axes` and `assets` have one number for each trial.
    """
    axes = pd.unique(own_axes)
    one_asset = assets.min() == assets.max() >= 0
    if not len(time_axes.common(axes)):
        raise _choose_an_axis(time_axes, "they have no bar in common")
    if time_axes.are_row_numbers(axes) and not one_asset:
        raise _choose_an_axis(time_axes, "row numbers do not say which of their bars are the same")

    def cut(searches: np.ndarray, shared: list[np.ndarray]) -> tuple[Matrix, np.ndarray]:
        places = np.unique(np.concatenate(shared))
        read = _placing(matrix.read, time_axes.places, own_axes, shared, searches, places)
        return replace(matrix, index=time_axes.index(axes, places), read=read), places

    searches = np.zeros(len(assets), int)
    if not one_asset and len(time_axes.common(axes)) > FEWEST_BARS:
        whole, _ = cut(pd.factorize(own_axes)[0], [np.sort(time_axes.places[axis]) for axis in axes])
        with suppress(DataError):  # The audit says so itself, unless it is told how to group.
            if groups := find_groups(whole, None):
                searches = pd.factorize(assets)[0] if assets.min() >= 0 else groups.ids
    used = [np.unique(own_axes[members]) for members in members_of(searches)]
    if (share := min(map(time_axes.shared_share, used))) < 0.5:
        raise _choose_an_axis(time_axes, f"they share only {int(100 * share)}% of the bars of the longest")
    return cut(searches, list(map(time_axes.common, used)))


def _choose_an_axis(time_axes: TimeAxes, reason: str) -> DataError:
    table = time_axes.table()
    return DataError(
        f"The trials are on {len(table)} different time axes, and {reason}. Choose one, as in "
        "trials.pbo(time_axis=0); take out the trials of one, as in trials.exclude(time_axis=1); or run "
        f"them all on the same bars.\n{table}"
    )


def _placing(
    read: Reader,
    axes: list[np.ndarray],
    own_axes: np.ndarray,
    shared: list[np.ndarray],
    searches: np.ndarray,
    places: np.ndarray,
) -> Reader:
    """Read trials of several axes onto the rows at `places`. Each is NaN but for the bars of its search.

    `axes` and `shared` hold the places of each axis and search. The other two have one number a trial.
    """

    def placed(wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        changes = np.flatnonzero(np.diff(own_axes[wanted]) | np.diff(searches[wanted])) + 1
        for first, stop in pairwise([0, *changes, len(wanted)] if len(wanted) else []):
            own = axes[own_axes[wanted[first]]]
            bars = np.flatnonzero(np.isin(own, shared[searches[wanted[first]]]))
            rows = np.searchsorted(places, own[bars])
            for values, columns in read(wanted[first:stop]):
                part = np.full((len(columns), len(places)), np.nan)
                part[:, rows] = values.T[columns][:, bars]
                yield part.T, np.arange(len(columns))

    return placed
