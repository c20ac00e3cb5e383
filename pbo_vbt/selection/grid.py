"""Where trials lie in the grid of parameters."""

import numpy as np
import pandas as pd

from pbo_vbt.core import dispatch
from pbo_vbt.core.rules import Plateau
from pbo_vbt.errors import OptionError

MOST_NEIGHBOURS = 20_000_000


def steps(labels: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Trials x levels: the place of each value among those of its level. Also flags the numeric levels.

    Neighbouring numbers are 1 apart. Other values, and NaN or None among numbers, are at least 2 from any.
    """
    places, numeric = np.empty((len(labels), labels.nlevels), int), np.zeros(labels.nlevels, bool)
    for level in range(labels.nlevels):
        codes, values = labels.get_level_values(level).factorize()
        values = values.infer_objects()
        numeric[level] = values.dtype.kind in "iufmM" and len(values) > 1
        place = values.argsort().argsort() if numeric[level] else 2 * np.arange(len(values))
        places[:, level] = np.append(place, -2)[codes]
    return places, numeric


def neighbours(labels: pd.Index) -> np.ndarray:
    """Pairs x 2: trials within one step in each numeric level, and equal in the others."""
    from scipy.spatial import KDTree

    places, numeric = steps(labels)
    if not numeric.any():
        raise OptionError(
            f"select='plateau' needs a numeric parameter, to tell which trials are neighbours, and the "
            f"levels {list(labels.names)} hold none. Label the columns by parameter, or use select='best'."
        )
    tree = KDTree(places)
    if (
        tree.query_ball_point(places[:: 1 + len(places) // 64], 1, np.inf, return_length=True).mean()
        * len(places)
        > MOST_NEIGHBOURS
    ):
        raise OptionError(
            f"select='plateau' is limited to {MOST_NEIGHBOURS:,} neighbours in all, and this grid has more. "
            "Audit it over fewer parameters, or use select='best'."
        )
    pairs = tree.query_pairs(1, np.inf, output_type="ndarray")
    if not len(pairs):
        raise OptionError(
            "select='plateau' needs a grid, and no trial here is within one step of another in every "
            "parameter. Run a full grid, or use select='best'."
        )
    return pairs


def plateau(pairs: np.ndarray, trial_of: np.ndarray, n_trials: int, fractions: bool) -> Plateau:
    """`trial_of` gives the scored trial that stands for each point of the grid, or -1 for none."""
    from scipy.sparse import csr_array

    points = np.flatnonzero(trial_of >= 0)
    pairs = pairs[(trial_of[pairs] >= 0).all(axis=1)]
    around = np.searchsorted(points, np.concatenate([points, pairs[:, 0], pairs[:, 1]]))
    members = trial_of[np.concatenate([points, pairs[:, 1], pairs[:, 0]])]
    weights = 1 / np.bincount(around)[around]
    return dispatch.plateau(
        csr_array((weights, (around, members)), (len(points), n_trials)), trial_of[points], fractions
    )


def on_edge(labels: pd.Index, trial: int) -> tuple[str, ...]:
    """The numeric parameters, of three values or more, in which a trial has the lowest or the highest."""
    places, numeric = steps(labels)
    return tuple(
        str(name)
        for name, place, is_numeric in zip(labels.names, places.T, numeric, strict=True)
        if is_numeric
        and name not in (None, "trial", "run")
        and place.max() > 1
        and place[trial] in (0, place.max())
    )
