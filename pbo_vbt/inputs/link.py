"""The link from `pf.returns()`, and from rows and columns selected from it, to the simulation behind it.

The link is an attribute of the frame that pandas does not know, so nothing saves, compares or shows it. It
is only a lead: it counts once the frame's values prove to be the simulation's.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.inputs.model import in_parts
from pbo_vbt.inputs.simulation import Simulation

LINK = "_pbo_vbt_simulation"


class Selection(NamedTuple):
    simulation: Simulation
    rows: np.ndarray
    trials: np.ndarray


def find_selection(frame: pd.DataFrame) -> Selection | None:
    """Which rows and trials of a simulation a frame holds. None if it holds anything else."""
    simulation = vars(frame).get(LINK)
    if simulation is None or frame.empty or (values := frame.to_numpy()).dtype != np.float64:
        return None
    whole = simulation.returns.to_numpy()
    rows = _positions(frame.index, simulation.returns.index)
    if rows is None and len(frame) == len(whole):  # The index may have been converted.
        rows = np.arange(len(whole))
    if rows is None:
        return None
    trials = _positions(frame.columns, simulation.returns.columns)
    if trials is None or not _holds(values, whole, rows, trials):
        trials = _match_by_value(frame, simulation, rows)
        if trials is None or not _holds(values, whole, rows, trials):
            return None
    return Selection(simulation, rows, trials)


def _positions(part: pd.Index, whole: pd.Index) -> np.ndarray | None:
    """Where the labels of `part` stand in `whole`. None unless each stands there once."""
    if part.equals(whole):
        return np.arange(len(whole))
    if part.nlevels != whole.nlevels or not whole.is_unique:
        return None
    positions = whole.get_indexer(part)
    return positions if (positions >= 0).all() else None


def _holds(values: np.ndarray, whole: np.ndarray, rows: np.ndarray, trials: np.ndarray) -> bool:
    """Whether `values` are those rows and trials of `whole`, bit for bit."""
    in_order = all(
        np.array_equal(at, np.arange(n)) for at, n in zip((rows, trials), whole.shape, strict=True)
    )
    if in_order and values.__array_interface__ == whole.__array_interface__:
        return True
    return all(
        np.array_equal(values[:, part].view(np.int64), whole[:, trials[part]][rows].view(np.int64))
        for part in in_parts(np.arange(len(trials)), len(whole))
    )


def _match_by_value(frame: pd.DataFrame, simulation: Simulation, rows: np.ndarray) -> np.ndarray | None:
    """Find columns whose labels repeat or have changed, as after `xs`.

    Columns with equal values, such as idle ones, go by the levels that are left, and then to the asset that
    the most of the others are on.
    """
    whole, assets = simulation.returns, simulation.orders.prices.ids
    ours, theirs = [_prints(frame.to_numpy(), np.arange(len(frame)))], [_prints(whole.to_numpy(), rows)]
    for level, name in enumerate(frame.columns.names):
        if whole.columns.names.count(name) == 1:
            labels, known = (
                frame.columns.get_level_values(level),
                whole.columns.get_level_values(whole.columns.names.index(name)),
            )
            if labels.isin(known).all():
                ours.append(labels)
                theirs.append(known)
    keys = pd.MultiIndex.from_arrays(theirs).append(pd.MultiIndex.from_arrays(ours)).factorize()[0]
    known, wanted = keys[: len(assets)], keys[len(assets) :]
    if not np.isin(wanted, known).all():
        return None
    votes = np.bincount(assets, np.isin(known, wanted))
    order = np.lexsort((-votes[assets], known))
    return order[np.searchsorted(known[order], wanted)]


def _prints(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A number for each column that depends on every bit of its values in `rows`."""
    weights = pd.util.hash_array(np.arange(1, len(rows) + 1)) | np.uint64(1)
    parts = in_parts(np.arange(values.shape[1]), len(values))
    return np.concatenate([weights @ values[:, part][rows].view(np.uint64) for part in parts])
