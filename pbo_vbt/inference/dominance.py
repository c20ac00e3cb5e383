"""Whether the selected trials beat a trial picked at random, out of sample, for every kind of investor."""

from dataclasses import dataclass

import numpy as np

TOLERANCE = 0.01
"""The winners are among all trials, so in the far upper tail the field nearly always edges ahead."""
_GRID = 256


@dataclass(frozen=True)
class Dominance:
    grid: np.ndarray
    """Out-of-sample scores."""
    selected: np.ndarray
    """The winners' distribution function on the grid."""
    field: np.ndarray
    """That of all trials."""
    integral: np.ndarray
    """The integral of `field - selected` up to each score."""
    first_order: bool
    """The winners are at least as likely to pass any score."""
    second_order: bool
    """No risk-averse investor would prefer a trial picked at random."""


def compare(selected: np.ndarray, field: np.ndarray) -> Dominance:
    scores = np.concatenate([selected, field.ravel()])
    finite = scores[np.isfinite(scores)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    beyond = (high - low) / _GRID or 1.0  # Infinite scores stand just outside the finite ones; NaN is lowest.
    scores = np.nan_to_num(scores, nan=low - beyond, neginf=low - beyond, posinf=high + beyond)

    order = np.argsort(scores)
    steps, is_selected = scores[order], order < len(selected)
    last_of_equals = np.r_[steps[1:] != steps[:-1], True]
    steps = steps[last_of_equals]
    selected_cdf = (is_selected.cumsum() / len(selected))[last_of_equals]
    field_cdf = ((~is_selected).cumsum() / field.size)[last_of_equals]
    lead = field_cdf - selected_cdf
    integral = np.r_[0, np.cumsum(lead[:-1] * np.diff(steps))]

    first_order = lead.min() >= -TOLERANCE and lead.max() > TOLERANCE
    slack = TOLERANCE * scores.std()
    second_order = first_order or (integral.min() >= -slack and integral.max() > slack)
    grid = np.linspace(steps[0], steps[-1], _GRID)
    at = np.searchsorted(steps, grid, side="right") - 1
    return Dominance(
        grid,
        selected_cdf[at],
        field_cdf[at],
        np.interp(grid, steps, integral),
        bool(first_order),
        bool(second_order),
    )
