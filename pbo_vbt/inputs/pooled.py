"""The benchmarks of a search in a bare frame whose trials hold several assets."""

from collections.abc import Iterable

import numpy as np

from pbo_vbt.inputs.likeness import compare
from pbo_vbt.inputs.model import Benchmark, Matrix
from pbo_vbt.inputs.recovery import LONG, SCALED, recover_benchmark

_PROBES, _MOST_ASSETS, _FEWEST_TRIALS = 64, 500, 3


def recover_each(matrix: Matrix, sets: Iterable[np.ndarray]) -> Benchmark | None:
    """One benchmark for each set of positions. It is 0 for a trial whose asset cannot be recovered."""
    returns, columns, names = [np.zeros(len(matrix.index))], np.zeros(len(matrix.labels), np.intp), set()
    for positions in sets:
        if found := recover_benchmark(matrix, np.sort(positions)):
            columns[positions] = len(returns)
            returns.append(found.returns[:, 0])
            names.add(found.name)
    return (
        Benchmark(np.column_stack(returns), columns, LONG if names == {LONG} else SCALED) if names else None
    )


def sets_on_one_asset(matrix: Matrix, positions: np.ndarray) -> list[np.ndarray]:
    """The trials, sorted by the asset that their returns show. Empty where most show none."""
    values, columns = matrix.view(positions)
    first = columns[:_PROBES]
    probe = compare(values, np.r_[first[:-1], first[:1].repeat(len(first) - 1)], np.tile(first[1:], 2))
    if len(columns) < len(positions) or not (probe.one_asset & (probe.copies == 0)).any():
        return []
    left, sets = np.arange(len(columns)), []
    for _ in range(_MOST_ASSETS):
        if len(left) < _FEWEST_TRIALS:
            break
        likeness = compare(values, columns[left[:1]].repeat(len(left)), columns[left])
        alike = likeness.one_asset | (left == left[0])
        if np.count_nonzero(alike & (likeness.copies == 0)) >= _FEWEST_TRIALS - 1:
            sets.append(positions[left[alike]])
        left = left[~alike]
    return sets if 2 * sum(map(len, sets)) > len(positions) else []
