"""Where each trial begins and ends, found without reading its middle."""

from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import runtime
from pbo_vbt.core.metrics import FLAT
from pbo_vbt.core.passes import Chunks

STEADY = 0.9
"""A trial that earns one fixed return in more than this share of its rows is constant."""


class Edges(NamedTuple):
    """For each trial, the span of its rows that are not NaN, and a span that covers those not zero either.

    Most trials are not read further than it takes to see that they widen no span of those before them.
    """

    first: np.ndarray
    end: np.ndarray
    first_active: np.ndarray
    end_active: np.ndarray
    constant: np.ndarray
    """Flags the constant trials among those that were read further."""


def find_edges(chunks: Chunks) -> Edges:
    parts = []
    for values, columns in chunks:
        parts.append(np.empty((5, len(columns)), np.intp))
        _edges(runtime.any_layout(values), columns, parts[-1])
    first, end, first_active, end_active, constant = parts[0] if len(parts) == 1 else np.hstack(parts)
    return Edges(first, end, first_active, end_active, constant > 0)


@runtime.kernel()
def _edges(values: Any, columns: Any, out: Any) -> None:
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
