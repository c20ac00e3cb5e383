"""The keys in float32, with a bound on their error."""

import math
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.core.fast.sharpe.batches import Batch, Parts, half
from pbo_vbt.core.fast.simd import WIDTH, aligned, signs
from pbo_vbt.core.survey import multiply_add

LIKELY = 4 * WIDTH
"""How many trials count as likely winners: those with the highest key over all pieces."""
EMPTY = (0.0, 1e-25)  # Squares that start just above zero score an idle half as 0 without a test.


class Rounded(NamedTuple):
    exact: np.ndarray
    """Pieces x (s, q) x trials."""
    summaries: np.ndarray
    """The same in float32, scaled so that a trial's squares sum to 1, with the likely winners first."""
    trials: np.ndarray
    """The trial in each of its columns."""
    reach: float
    """A bound, by Cauchy-Schwarz, on the sum of a half's absolute piece sums over sqrt(q)."""
    median: float
    """The median trial's s over all pieces."""
    gap: float
    """How far apart the roots of two rounded keys must be for their order to be certain."""
    margin: float
    """The same for the keys themselves, however large."""


def round_off(summaries: np.ndarray, n_trials: int, n: int) -> Rounded | None:
    """None where float32 will not do."""
    total, square = summaries.sum(axis=0)[:, :n_trials]
    scale = 1 / np.sqrt(square + 1e-300)
    overall = total * scale
    ordered = np.sort(overall)
    # The others keep their order, since neighbours in a grid are dismissed together.
    trials = np.argsort(overall < ordered[-LIKELY:][0], kind="stable")
    rounded = aligned((len(summaries), 2, max(summaries.shape[2], LIKELY)), np.float32)
    reaches, tiny, sizeable = np.zeros((3, n_trials))
    _round_off(summaries, trials, scale.take(trials), rounded, reaches, tiny, sizeable)
    if tiny[2 * sizeable <= len(summaries)].any():  # Then a half's q can be too small for float32.
        return None
    # Padding loses to every trial, and leaves the range of their squares as it is.
    rounded[:, 0, n_trials:], rounded[:, 1, n_trials:] = -1e6, rounded[:, 1, n_trials - 1, None]
    reach = math.sqrt(reaches.max(initial=1))
    # Only where the reach nears sqrt(n) can a half be flat without being idle, which float32 cannot tell.
    if not reach**2 < 0.99 * n:
        return None
    # A part of k pieces is rounded k times, and a key a few times more. Both keys can be off.
    gap = 2.5 * 2.0**-24 * (0.75 * len(summaries) + 4) * reach
    return Rounded(
        summaries, rounded, trials, reach, float(ordered[n_trials // 2]), gap, gap * (2 * reach + gap)
    )


@jit.kernel()
def _round_off(
    summaries: Any, trials: Any, scale: Any, rounded: Any, reaches: Any, tiny: Any, sizeable: Any
) -> None:
    """Fill `rounded`. For each trial, add up its squared reach, and count its pieces by size."""
    for piece in range(len(rounded)):
        for j in range(len(trials)):
            trial = np.uintp(trials[j])
            total, square = (
                summaries[piece, 0, trial] * scale[j],
                summaries[piece, 1, trial] * scale[j] * scale[j],
            )
            reaches[j] += total * total / (square + 1e-300)
            tiny[j] += 0 < square < 1e-16
            sizeable[j] += square >= 1e-16
            rounded[piece, 0, j], rounded[piece, 1, j] = total, square


@jit.inlined
def exact_key(rounded: Rounded, batch: Batch, parts: Parts, column: int) -> float:
    """The key in float64, added up in the order of the general scorer."""
    total = square = 0.0
    for part in parts:
        part_total = part_square = 0.0
        for quarter in (batch.quarters[part, 0], batch.quarters[part, 1]):
            for piece in range(batch.starts[quarter], batch.starts[quarter + 1]):
                part_total += rounded.exact[batch.pieces[piece], 0, rounded.trials[column]]
                part_square += rounded.exact[batch.pieces[piece], 1, rounded.trials[column]]
        total, square = total + part_total, square + part_square
    return total * abs(total) / square if square else 0.0


@jit.inlined
def rounded_key(table: Any, parts: Parts, column: int) -> float:
    total = table[parts[0], 0, column] + table[parts[1], 0, column]
    return total * abs(total) / (table[parts[0], 1, column] + table[parts[1], 1, column])


@jit.inlined
def short_of(key: float, table: Any, parts: Parts, column: int) -> int:
    """One bit for each of `WIDTH` trials, set where it falls short of the key. Nothing is divided."""
    total, square = half(table, parts, column)
    return signs(multiply_add(square, -key, total * abs(total)))
