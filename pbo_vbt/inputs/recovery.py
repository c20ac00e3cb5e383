"""The returns of the one asset that the trials of a bare frame hold, recovered from those trials."""

from typing import Any

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.inputs.likeness import on_one_asset
from pbo_vbt.inputs.model import Benchmark, Matrix, scattered

LONG = "buy-and-hold, recovered from the trials"
SCALED = "the asset, recovered from the trials up to sign and size"
_SAMPLE, _VOTERS, _OLDEST, _LONGEST_FLAT = 32, 7, 50, 2
_CLEAR_LEAD, _FOLLOWED = 1 / 3, 0.8


def recover_benchmark(matrix: Matrix, positions: np.ndarray) -> Benchmark | None:
    """The asset's returns, where the trials at `positions` plainly hold one asset. Else None.

    It is 0 on the bars on which no trial holds the asset, since nothing shows what it did then.
    It is NaN throughout where the trials do not show which way it moved: see `sign_is_lost`.
    """
    values, columns = matrix.view(positions)
    sample = columns[scattered(len(columns), _SAMPLE)]
    half = len(sample) // 2
    one_asset = on_one_asset(values, sample[:half], sample[half : 2 * half])
    if one_asset is None:  # Trials that seldom trade overlap with their neighbours, if with any.
        one_asset = on_one_asset(values, columns[:-1][:_SAMPLE], columns[1:][:_SAMPLE])
    if not one_asset:
        return None
    asset, sides, ages = np.zeros(len(values)), np.zeros(len(sample)), np.zeros(len(sample))
    values = jit.any_layout(values)
    opposed, all_in, by_vote = _kinds(values, sample)
    if opposed:
        followed = _follow_sides(values, sample, by_vote, sides, ages, np.empty(_VOTERS), asset)
        if followed < _FOLLOWED * len(values) or _is_basket(np.asarray(values), sample):
            asset[:] = np.nan
    else:
        everyone = np.concatenate([sample, columns])
        fee = _fee(values, sample, np.zeros(len(values), bool))
        _follow_holders(values, everyone, fee, np.empty(_VOTERS), asset)
    name = LONG if all_in and not opposed else SCALED
    return Benchmark(asset[:, None], np.zeros(len(matrix.labels), np.intp), name)


def sign_is_lost(benchmark: Benchmark | None) -> bool:
    """Whether an asset's rises and falls were left in doubt, so that its drift would pass for alpha."""
    return benchmark is not None and benchmark.name == SCALED and bool(np.isnan(benchmark.returns[0]).any())


def _is_basket(values: np.ndarray, sample: np.ndarray) -> bool:
    """Whether opposed trials hold different assets. Long and short on one asset stay in proportion."""
    rows = np.arange(1, len(values), 1 + len(values) // 512)[:, None]
    now, before = values[rows, sample], values[rows - 1, sample]
    forth, back = abs(now[:, 1:] * before[:, :-1]), abs(now[:, :-1] * before[:, 1:])
    opposed = (now[:, 1:] * now[:, :-1] < 0) & (forth * back > 0)
    in_proportion = opposed & (abs(forth - back) < 0.1 * back)
    return bool(2 * in_proportion.sum() < opposed.sum())


@jit.inlined
def _holds(values: Any, row: int, column: int) -> bool:
    """Active on this bar and on both beside it, so that no fee of an entry or an exit is in its return."""
    before, after = values[max(row - 1, 0), column], values[min(row + 1, len(values) - 1), column]
    return abs(values[row, column] * before * after) > 0


@jit.inlined
def _holds_through_flats(values: Any, row: int, column: int, fee: float) -> bool:
    """Active soon before and soon after, with no entry between: the zeros beside it are unchanged prices."""
    before = after = 0.0
    for step in range(_LONGEST_FLAT + 1, 0, -1):
        before = values[max(row - step, 0), column] or before
        after = values[min(row + step, len(values) - 1), column] or after
    is_entry = min(abs(values[row, column] + fee), abs(after + fee)) < 0.02 * fee
    return abs(before * after) > 0 and not is_entry


@jit.inlined
def _insert(ordered: Any, count: int, value: float) -> int:
    """Add a value to the first `count` of a sorted array, and return the new count."""
    place = count
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value
    return count + 1


@jit.inlined
def _equal(a: float, b: float, within: float = 1e-6) -> bool:
    return abs(a - b) <= within * abs(a)


@jit.kernel()
def _kinds(values: Any, sample: Any) -> tuple[bool, bool, bool]:
    """Of two holders on a bar: whether their returns are often opposed, and whether nearly always equal.

    The third flag says that long trials look no different from short ones, as with a fixed size.
    """
    pairs = opposed = equal = mirrored = 0
    for row in range(0, len(values), 1 + len(values) // 512):
        last = 0.0
        for column in sample:
            if _holds(values, row, column):
                pairs += last != 0
                opposed += last * values[row, column] < 0
                equal += _equal(values[row, column], last)
                mirrored += _equal(values[row, column], -last, 1e-4)
                last = values[row, column]
    return opposed > 0.02 * pairs, equal > 0.8 * pairs, equal < 0.1 * pairs or mirrored > 0.5 * opposed


@jit.kernel()
def _fee(values: Any, sample: Any, rose: Any) -> float:
    """What an order costs. It shows where the trades begin, or end, with about the same loss."""
    for column in sample:
        for row in range(len(values)):
            rose[row] |= values[row, column] > 0
    # A zero may be an unchanged price, unless another trial gained on that bar. Those are tried first.
    # Stops also end trades with losses, though less alike.
    for beside, alike, sure in ((-1, 0.6, True), (1, 0.9, True), (-1, 0.6, False), (1, 0.9, False)):
        count, total, squares = 0, 0.0, 0.0
        for column in sample:
            for row in range(1, len(values) - 1):
                value = values[row, column]
                if abs(value) > 0 and values[row + beside, column] == 0 and (rose[row + beside] or not sure):
                    count, total, squares = count + 1, total + value, squares + value * value
        if count > 2 and total < 0 and total * total > alike * count * squares:
            return -total / count
    return 0.0


@jit.kernel()
def _follow_holders(values: Any, columns: Any, fee: float, voters: Any, asset: Any) -> None:
    """For trials on one side: the median of a few holders, or else a trade's end bar, plus its fee.

    The sample comes first in `columns`. The others are read only on bars on which it has no holder.
    """
    for row in range(len(values)):
        count, leaving = 0, 0.0
        for j in range(len(columns)):
            if count == len(voters) or (count and j >= _SAMPLE):
                break
            value = values[row, columns[j]]
            if not abs(value) > 0:
                continue
            if _holds(values, row, columns[j]) or _holds_through_flats(values, row, columns[j], fee):
                count = _insert(voters, count, value)
            elif abs(value + fee) > abs(leaving):
                leaving = value + fee
        asset[row] = voters[count // 2] if count else leaving


@jit.kernel()
def _follow_sides(
    values: Any, sample: Any, by_vote: bool, sides: Any, ages: Any, voters: Any, asset: Any
) -> int:
    """For long and short trials: find which way the asset moved on each bar, and so each trial's side.

    Failing plainer signs, it moved the way that leaves most trials on the side they were on. A trial's vote
    grows with the bars since it last changed sides. With `by_vote`, that is all that there is to go by.

    If a third of the trials then change sides at once, it may have been the others that did, and the sign
    is in doubt until long trials show it again. Returns the number of bars that surely share one sign:
    those not in doubt, or else the longest run between two doubts.
    """
    in_doubt, sure, run, longest = False, 0, 0, 0
    for row in range(len(values)):
        way = 0.0 if by_vote else _way_of_longs(values, row, sample, ages)
        if way:
            in_doubt = False
        else:
            if not by_vote and 0 < row < len(values) - 1:
                way = _way_of_stayers(values, row, sample, sides)
            vote, lead, active = _vote(values, row, sample, sides, ages)
            way = way or vote
            if (-lead if way < 0 else lead) < _CLEAR_LEAD * active:
                in_doubt, run = True, 0
        sure, run, longest = sure + (not in_doubt), run + 1, max(longest, run + 1)
        way = -1.0 if way < 0 else 1.0
        count, youngest, size = 0, np.inf, 0.0
        for j in range(len(sample)):
            value = values[row, sample[j]]
            if abs(value) > 0:
                side = way * np.sign(value)
                ages[j] = ages[j] + 1 if side == sides[j] else 1
                sides[j] = side
                if ages[j] < youngest:  # A short position drifts away from the size that it was opened at.
                    youngest, size = ages[j], abs(value)
                if (side > 0 or by_vote) and count < len(voters) and _holds(values, row, sample[j]):
                    count = _insert(voters, count, side * value)
        asset[row] = voters[count // 2] if count else way * size
    return max(sure, longest)


@jit.inlined
def _vote(values: Any, row: int, sample: Any, sides: Any, ages: Any) -> tuple[float, float, float]:
    """How far a rise leads a fall if the trials kept their sides: by age and by heads. Then the heads."""
    vote = lead = active = 0.0
    for j in range(len(sample)):
        if abs(values[row, sample[j]]) > 0:
            way = sides[j] * np.sign(values[row, sample[j]])
            vote, lead, active = vote + way * min(ages[j], _OLDEST), lead + way, active + abs(way)
    return vote, lead, active


@jit.inlined
def _in_step(values: Any, row: int, a: int, b: int) -> bool:
    """Whether two accounts' profits changed by the same factor since the last bar, as when neither traded."""
    before_a, before_b = values[row - 1, a], values[row - 1, b]
    return _equal(values[row, a] * (1 + before_a) * before_b, values[row, b] * (1 + before_b) * before_a)


@jit.inlined
def _way_of_stayers(values: Any, row: int, sample: Any, sides: Any) -> float:
    """Positive if the asset rose, negative if it fell, or 0, from pairs of trials with unequal positions.

    A pair that stays in step kept its sides. One that is out of step on this bar alone changed them.
    """
    kept = changed = 0.0
    for way in (1.0, -1.0):
        last = -1
        for j in range(len(sample)):
            column = sample[j]
            if way * sides[j] * values[row, column] > 0 and _holds(values, row, column):
                if last >= 0 and not _equal(abs(values[row - 1, column]), abs(values[row - 1, last])):
                    if _in_step(values, row, column, last):
                        kept += way
                    elif _in_step(values, row + 1, column, last):
                        changed -= way
                last = column
    return kept if kept else changed


@jit.inlined
def _way_of_longs(values: Any, row: int, sample: Any, ages: Any) -> float:
    """The sign of the long trials' returns, or 0 where it does not show.

    Trials that are long with all they have earn the same, whenever they bought. Short ones do not.
    """
    way = 0.0
    for sign in (1.0, -1.0):
        last = -1
        for j in range(len(sample)):
            if sign * values[row, sample[j]] > 0:
                if (
                    last >= 0
                    and ages[j] != ages[last]
                    and _equal(values[row, sample[j]], values[row, sample[last]])
                ):
                    way += sign
                    break
                last = j
    return way
