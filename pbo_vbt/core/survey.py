"""What screening needs to know of each trial: a few sums, and where it begins and ends."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.core.metric import Fields, Summary
from pbo_vbt.core.metrics import FLAT
from pbo_vbt.core.summaries import centre

TOTAL, SQUARES, PRINT, ACTIVE, VALID = range(5)
"""The fields of `SURVEY`: two sums, a fingerprint, and the counts of bars that are not zero and not NaN."""
STEADY = 0.9
"""A trial that earns one fixed return in more than this share of its rows is constant."""


def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """In a kernel, one instruction where the CPU has it."""
    return a * b + c


@jit.inlined
def _bar(r: Any) -> Fields:
    return r, np.where(r == 0, 0.0, 1.0)


@jit.inlined
def _with_bar(so_far: Fields, bar: Fields) -> Fields:
    total, squares, fingerprint, active, valid = so_far
    r, is_active = bar
    # The fingerprint weighs each bar differently, so it tells apart trials that earn the same on other days.
    fingerprint = multiply_add(fingerprint, -0.9997, r)
    return total + r, multiply_add(r, r, squares), fingerprint, active + is_active, valid + 1


@jit.inlined
def _with_market(r: Any, market: Any) -> Fields:
    return r, r * r, r * market


SURVEY = Summary(_bar, join=_with_bar, start=(0.0,) * 5, name="survey")
REGRESSION = Summary(_with_market, needs_benchmark=True, excess=True, name="regression")
"""What the edge test needs."""


def flipped_moments(survey: np.ndarray) -> np.ndarray:
    """The sums and squares of the `centred` returns, each piece with both signs, from the survey alone."""
    totals, squares, active = survey[:, TOTAL], survey[:, SQUARES], survey[:, ACTIVE]
    centres = centre(totals.sum(axis=0), active.sum(axis=0))
    out = np.empty((len(survey), 2, 2, survey.shape[2]))
    out[:, 0, 0] = totals - active * centres
    out[:, 0, 1] = squares - centres * (totals + out[:, 0, 0])
    out[:, 0] *= (out[:, 0, 1] > FLAT * squares)[:, None]  # Else only rounding is left.
    out[:, 1, 0], out[:, 1, 1] = -out[:, 0, 0], out[:, 0, 1]
    return out.reshape(-1, 2, survey.shape[2])


class Extents(NamedTuple):
    """For each trial, the span of its rows that are not NaN, and a span that covers those not zero either.

    Most trials are not read further than it takes to see that they widen no span of those before them.
    """

    first: np.ndarray
    end: np.ndarray
    first_active: np.ndarray
    end_active: np.ndarray
    constant: np.ndarray
    """Flags the constant trials among those that were read further."""


def find_extents(chunks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Extents:
    parts = []
    for values, columns in chunks:
        parts.append(np.empty((5, len(columns)), np.intp))
        _extents(jit.any_layout(values), columns, parts[-1])
    first, end, first_active, end_active, constant = parts[0] if len(parts) == 1 else np.hstack(parts)
    return Extents(first, end, first_active, end_active, constant > 0)


@jit.kernel()
def _extents(values: Any, columns: Any, out: Any) -> None:
    earliest, latest = len(values), 0
    for j in range(len(columns)):
        column, first, end = columns[j], 0, len(values)
        while first < end and values[first, column] != values[first, column]:
            first += 1
        while first < end and values[end - 1, column] != values[end - 1, column]:
            end -= 1
        start, stop, constant = first, end, False
        while start < min(stop, earliest) and not abs(values[start, column]) > 0:
            start += 1
        while stop > max(start, latest) and not abs(values[stop - 1, column]) > 0:
            stop -= 1
        if start < earliest or stop > latest or end - first < len(values):
            level, repeats = 0.0, 0
            for row in range(start, stop):
                if abs(values[row, column]) > 0:
                    level = level or values[row, column]
                    if abs(values[row, column] - level) > FLAT**0.5 * abs(level):
                        break
                    repeats += 1
            else:
                constant = repeats == 0 or repeats > STEADY * (end - first)
        if not constant:
            earliest, latest = min(earliest, start), max(latest, stop)
        out[0, j], out[1, j], out[2, j], out[3, j], out[4, j] = first, end, start, stop, constant
