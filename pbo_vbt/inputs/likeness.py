"""Whether two trials hold the same asset, told from their returns alone."""

from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit

_MOST_STEPS, _FEWEST_STEPS, _STEADY = 200, 12, 0.1


class Likeness(NamedTuple):
    """Measures for each pair of trials, over bars on which both are active. NaN where too few are."""

    steady: np.ndarray
    """The share of steps from bar to bar in which the ratio of their returns changes by under 10%.

    Both returns are a position times the asset's return, so on one asset the ratio is that of the positions,
    and the share is near 1, long or short. For two assets it is near 0.1, even if they are correlated.
    """
    same_sign: np.ndarray
    """The share of bars on which both gain or both lose."""
    correlation: np.ndarray
    """The larger of that of the returns, without its sign, and that of their sizes."""
    copies: np.ndarray
    """1 where one is a multiple of the other on every bar, which says nothing of what they hold, else 0."""

    @property
    def one_asset(self) -> np.ndarray:
        """Flags the pairs that plainly hold the same asset."""
        return (self.steady > 0.6) | (self.same_sign > 0.98)


def compare(values: np.ndarray, left: np.ndarray, right: np.ndarray) -> Likeness:
    """Compare the columns `left` of rows x trials with the columns `right`, pair by pair."""
    out = np.empty((4, len(left)))
    _compare(jit.any_layout(values), left, right, out)
    return Likeness(*out)


def on_one_asset(values: np.ndarray, left: np.ndarray, right: np.ndarray) -> bool | None:
    """Whether nearly all of these pairs of columns plainly hold one asset. None if none can be compared."""
    likeness = compare(values, left, right)
    compared = np.count_nonzero(~np.isnan(likeness.steady))
    return bool(np.count_nonzero(likeness.one_asset) > 0.8 * compared) if compared else None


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
            out[0, pair] = out[1, pair] = out[2, pair] = out[3, pair] = np.nan
            continue
        out[3, pair] = _is_multiple(values, left[pair], right[pair], xy / xx)
        signed = (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y))
        sizes = (n * size_xy - size_x * size_y) / np.sqrt((n * xx - size_x**2) * (n * yy - size_y**2))
        out[0, pair], out[1, pair], out[2, pair] = steady / n, same_sign / n, max(abs(signed), sizes)


@jit.inlined
def _is_multiple(values: Any, left: int, right: int, factor: float) -> bool:
    row = len(values) - 1
    while row >= 0 and not abs(values[row, right] - factor * values[row, left]) > 1e-6 * abs(
        values[row, right]
    ):
        row -= 1
    return row < 0
