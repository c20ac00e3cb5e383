"""Whether the selected trials beat a trial picked at random, out of sample, for every kind of investor."""

from dataclasses import dataclass

import numpy as np

TOLERANCE = 0.01
"""The winners are among all trials, so in the far upper tail the field nearly always edges ahead."""
_GRID, _QUANTILES, _LARGEST = 256, 512, np.finfo(float).max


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
    # Sorted, NaN is lowest. Infinite scores stand just outside the finite ones.
    both = [np.sort(np.fmax(scores.ravel(), -np.inf)) for scores in (selected, field)]
    finite = [scores[slice(*scores.searchsorted([-_LARGEST, np.inf]))] for scores in both]
    ends = [end for scores in finite if len(scores) for end in scores[[0, -1]]] or [0.0]
    beyond = (max(ends) - min(ends)) / _GRID or 1.0
    both = [scores.clip(min(ends) - beyond, max(ends) + beyond) for scores in both]

    grid = np.linspace(min(both[0][0], both[1][0]), max(both[0][-1], both[1][-1]), _GRID)
    # With long tails the grid misses the bulk, so the tests also look at quantiles.
    points = np.concatenate([grid, *(scores[:: 1 + len(scores) // _QUANTILES] for scores in both)])
    (selected_cdf, selected_area), (field_cdf, field_area) = (
        _distribution(scores, points) for scores in both
    )
    lead, integral = field_cdf - selected_cdf, field_area - selected_area
    first_order = lead.min() >= -TOLERANCE and lead.max() > TOLERANCE
    slack = TOLERANCE * both[1].std()
    second_order = first_order or (integral.min() >= -slack and integral.max() > slack)
    return Dominance(
        grid, selected_cdf[:_GRID], field_cdf[:_GRID], integral[:_GRID], bool(first_order), bool(second_order)
    )


def _distribution(ordered: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distribution function of sorted scores at some points, and its integral up to each."""
    under = ordered.searchsorted(points, side="right")
    totals = ordered.cumsum()[under - 1] * (under > 0)
    return under / len(ordered), (under * points - totals) / len(ordered)
