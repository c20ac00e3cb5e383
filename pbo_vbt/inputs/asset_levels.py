"""Which column levels hold different assets, told from the returns of a few pairs of trials."""

from typing import Any

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.inputs.likeness import compare
from pbo_vbt.inputs.model import Matrix, scattered

ONE_ASSET, UNKNOWN, CORRELATED, ASSETS = range(4)
"""What the returns say of a level's values. `CORRELATED` is the weaker sign of different assets."""

_NEIGHBOUR, _WITHIN, _ACROSS = range(3)
"""A trial's partners: it differs in this level alone; it has the same value of this level; it has another."""
_PROBES, _FEWEST_PAIRS, _MOST_ROWS = 12, 2, 10_000


def judge_levels(matrix: Matrix, positions: np.ndarray, codes: np.ndarray) -> list[int]:
    """One of the findings above for each row of `codes`, which is levels x the trials at `positions`.

    A level holds assets where trials are alike within each of its values, and unlike across them.
    """
    probes = scattered(len(positions), _PROBES)
    partners = np.empty((len(codes), 3, len(probes)), np.intp)
    _find_partners(codes, probes, partners)
    values, columns = _read(matrix, positions[np.concatenate([probes, partners.ravel()])])
    left, right = columns[: len(probes)], columns[len(probes) :]
    likeness = compare(values, np.concatenate([left] * (3 * len(codes))), right)
    measures = np.where(likeness.copies == 0, [likeness.steady, likeness.correlation], np.nan)
    steady, correlation = _medians(measures.reshape(-1, len(probes))).reshape(2, -1, 3).tolist()
    repeats = (partners[:, _NEIGHBOUR] != probes).any(axis=1).tolist()

    findings = []
    for level in range(len(codes)):
        # Where the same parameter sets repeat over a level, neighbours compare it with all else held fixed.
        others = [other for other in range(len(codes)) if other != level and repeats[level]]
        steady_within, steady_across = _within_and_across(steady, level, others)
        within, across = _within_and_across(correlation, level, others)
        if not steady_across < 0.25:
            findings.append(ONE_ASSET if steady_across > 0.5 else UNKNOWN)
        elif steady_within > 0.6:
            # A number such as a window may set positions that change on every bar, which looks the same.
            labels = matrix.labels
            numeric = level < labels.nlevels and labels.get_level_values(level).dtype.kind in "iuf"
            neighbours = right.reshape(partners.shape)[level, _NEIGHBOUR]
            findings.append(ONE_ASSET if numeric and _vanish_together(values, left, neighbours) else ASSETS)
        else:
            findings.append(CORRELATED if within > 0.3 and across < within / 3 else UNKNOWN)
    return findings


def _medians(measures: np.ndarray) -> np.ndarray:
    """The lower median of each row's known values. NaN where too few are known."""
    counts = (measures == measures).sum(axis=1)
    middles = np.where(counts >= _FEWEST_PAIRS, (counts - 1) // 2, -1)  # NaN sorts last.
    return np.sort(measures, axis=1)[np.arange(len(measures)), middles]


def _within_and_across(typical: list[list[float]], level: int, others: list[int]) -> tuple[float, float]:
    """How alike trials are that share a value of this level, at most, and how alike those that do not."""
    within = [typical[level][_WITHIN], *(typical[other][_NEIGHBOUR] for other in others)]
    near, far = typical[level][_NEIGHBOUR], typical[level][_ACROSS]
    return max(0.0, *within), near if near == near else far


def _vanish_together(values: np.ndarray, left: np.ndarray, right: np.ndarray) -> bool:
    """Whether pairs of trials are both near 0 as often as on one asset, whose quiet bars they would share.

    With their correlation taken out, two returns are within a tenth of their usual distance from (0, 0) on
    over 5% of bars if one asset drives both, and on about 1% if two do.
    """
    near = bars = 0
    for columns in np.column_stack([left, right])[left != right]:
        pair = values[-_MOST_ROWS:, columns]
        pair = pair[np.abs(pair.prod(axis=1)) > 0]
        if len(pair) > 2:
            distances = np.linalg.norm(np.linalg.qr(pair)[0], axis=1)
            near, bars = near + int((distances < 0.1 * np.median(distances)).sum()), bars + len(pair)
    return bool(near > 0.03 * bars)


def _read(matrix: Matrix, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(values, columns)` of trials in any order."""
    wanted = np.zeros(len(matrix.labels), bool)
    wanted[trials] = True
    positions = wanted.nonzero()[0]
    values, columns = next(matrix.read(positions))
    if len(columns) < len(positions):
        values, columns = matrix.take(positions), np.arange(len(positions))
    return values, columns[positions.searchsorted(trials)]


@jit.kernel()
def _find_partners(codes: Any, probes: Any, partners: Any) -> None:
    """Fill levels x kinds of partner x probes. A probe that has no such partner gets itself, a copy."""
    n_levels, n = codes.shape
    for p in range(len(probes)):
        probe = probes[p]
        for level in range(n_levels):
            for kind in range(3):
                partners[level, kind, p] = probe
        missing = n_levels
        for step in range(2, 2 * n):  # Outwards from the probe, so that the nearest value is found.
            other = probe + (step // 2 if step % 2 else -(step // 2))
            if 0 <= other < n:
                differences = last = 0
                for level in range(n_levels):
                    if codes[level, other] != codes[level, probe]:
                        differences, last = differences + 1, level
                if differences == 1 and partners[last, _NEIGHBOUR, p] == probe:
                    partners[last, _NEIGHBOUR, p], missing = other, missing - 1
                    if not missing:
                        break
        start = (p + 1) * 2654435761 % n  # The other partners are drawn from anywhere.
        for level in range(n_levels):
            missing = 2
            for step in range(n):
                other = (start + step) % n
                kind = _WITHIN if codes[level, other] == codes[level, probe] else _ACROSS
                if other != probe and partners[level, kind, p] == probe:
                    partners[level, kind, p], missing = other, missing - 1
                    if not missing:
                        break
