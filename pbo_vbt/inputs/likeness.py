"""Whether two trials hold the same asset, told from their returns alone."""

from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit

_MOST_STEPS, _FEWEST_STEPS, _STEADY = 200, 12, 0.1


class Likeness(NamedTuple):
    """Three measures for each pair of trials, over bars on which both are active. NaN where too few are."""

    steady: np.ndarray
    """The share of steps from bar to bar in which the ratio of their returns changes by under 10%.

    Both returns are a position times the asset's return, so on one asset the ratio is that of the positions,
    and the share is near 1, long or short. For two assets it is near 0.1, even if they are correlated.
    """
    same_sign: np.ndarray
    """The share of bars on which both gain or both lose."""
    correlation: np.ndarray
    """The larger of that of the returns, without its sign, and that of their sizes."""


def compare(values: np.ndarray, left: np.ndarray, right: np.ndarray) -> Likeness:
    """Compare the columns `left` of rows x trials with the columns `right`, pair by pair."""
    out = np.empty((3, len(left)))
    _compare(jit.any_layout(values), left, right, out)
    return Likeness(*out)


@jit.kernel()
def _compare(values: Any, left: Any, right: Any, out: Any) -> None:
    for pair in range(len(left)):
        n = steady = same_sign = 0
        x = y = xx = yy = xy = size_x = size_y = size_xy = 0.0
        for row in range(len(values) - 1, 0, -1):  # From the end, since warm-up and late listing come first.
            a, b = values[row, left[pair]], values[row, right[pair]]
            now, before = abs(a * values[row - 1, right[pair]]), abs(b * values[row - 1, left[pair]])
            if now * before > 0:
                n += 1
                steady += abs(now - before) < _STEADY * before
                same_sign += a * b > 0
                x, y, xx, yy, xy = x + a, y + b, xx + a * a, yy + b * b, xy + a * b
                size_x, size_y, size_xy = size_x + abs(a), size_y + abs(b), size_xy + abs(a * b)
                if n == _MOST_STEPS:
                    break
        if n < _FEWEST_STEPS:
            out[0, pair] = out[1, pair] = out[2, pair] = np.nan
            continue
        signed = (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y))
        sizes = (n * size_xy - size_x * size_y) / np.sqrt((n * xx - size_x**2) * (n * yy - size_y**2))
        out[0, pair], out[1, pair], out[2, pair] = steady / n, same_sign / n, max(abs(signed), sizes)
