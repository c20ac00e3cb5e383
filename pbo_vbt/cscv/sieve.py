"""A shortcut through the split loop for Sharpe, with the same answers.

It orders trials by s|s|/q (s the sum of a half, q its sum of squares) in float32 and mostly without dividing.
It keeps a bound on its rounding error, and repeats in float64 every comparison that falls within that bound.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.cscv import lanes, runtime
from pbo_vbt.cscv.lanes import WIDTH, add, count_bits, first_bit, load, maximum, multiply_add, signs
from pbo_vbt.cscv.splits import Batch
from pbo_vbt.cscv.tables import half, halves, n_tiles, new_table, visit

_TILE = 64 * WIDTH  # One bit of an integer stands for each group of trials.
_FAVOURITES = 32
_EMPTY = (0.0, 1e-25)  # Squares that start just above zero score an idle half as 0 without a test.
_TOP, _WINNER, _HELD_OUT, _RANK, _SETTLED = range(5)


class Sieve(NamedTuple):
    exact: np.ndarray
    rough: np.ndarray
    """In float32, scaled so that a trial's squares sum to 1, with the likely winners first."""
    trials: np.ndarray
    """Where each of those came from."""
    gap: float
    """How far apart the roots of two rough keys must be for their order to be certain."""
    margin: float
    """The same for the keys themselves, however large."""


def prepare(summaries: np.ndarray, n_trials: int, n: int) -> Sieve | None:
    """None where float32 will not do."""
    total, square = summaries.sum(axis=0)[:, :n_trials]
    scale = 1 / np.sqrt(square + 1e-300)
    promise = total * scale
    # The others keep their order, since neighbours in a grid are dismissed together.
    trials = np.argsort(promise < np.sort(promise)[-_FAVOURITES:][0], kind="stable")
    rough = runtime.aligned(summaries.shape, np.float32)
    reach = _round_off(summaries, trials, scale, rough)
    # A part of k pieces is rounded k times, and a key a few times more. Both keys can be off.
    gap = 2.5 * 2.0**-24 * (0.75 * len(summaries) + 4) * reach
    # Only where the reach nears sqrt(n) can a half be flat without being idle, which float32 cannot tell.
    return Sieve(summaries, rough, trials, gap, gap * (2 * reach + gap)) if reach**2 < 0.99 * n else None


def sift(sieve: Sieve, batch: Batch, winners: np.ndarray, ranks: np.ndarray) -> None:
    """Write the winner and the rank of each of a batch's splits."""
    table = new_table(batch, sieve.rough, _TILE)
    limits = np.zeros((len(batch.quarters), 2, _TILE // WIDTH), np.float32)
    _sift(
        sieve,
        batch,
        table,
        limits,
        np.empty((len(batch.rows), 5)),
        np.empty(len(batch.rows), np.int64),
        winners,
        ranks,
    )


@runtime.kernel()
def _round_off(summaries: Any, trials: Any, scale: Any, rough: Any) -> float:
    """Fill `rough`, with padding that loses to every trial.

    Gives the reach: a bound, by Cauchy-Schwarz, on the sum of a half's absolute piece sums over sqrt(q).
    """
    most = 1.0
    for j in range(rough.shape[2]):
        reach = 0.0
        for piece in range(len(rough)):
            total, square = -1e6, 1.0
            if j < len(trials):
                total = summaries[piece, 0, trials[j]] * scale[trials[j]]
                square = summaries[piece, 1, trials[j]] * scale[trials[j]] * scale[trials[j]]
                reach += math.inf if 0 < square < 1e-16 else total * total / (square + _EMPTY[1])
            rough[piece, 0, j], rough[piece, 1, j] = total, square
        most = max(most, reach)
    return math.sqrt(most)


@runtime.helper
def _exact_key(sieve: Sieve, batch: Batch, parts: tuple[int, int], column: int) -> float:
    """Adds in the same order as the split loop does."""
    total = square = 0.0
    for part in parts:
        part_total = part_square = 0.0
        for quarter in (batch.quarters[part, 0], batch.quarters[part, 1]):
            quarter_total = quarter_square = 0.0
            for piece in range(batch.starts[quarter], batch.starts[quarter + 1]):
                quarter_total += sieve.exact[batch.pieces[piece], 0, sieve.trials[column]]
                quarter_square += sieve.exact[batch.pieces[piece], 1, sieve.trials[column]]
            part_total, part_square = part_total + quarter_total, part_square + quarter_square
        total, square = total + part_total, square + part_square
    return total * abs(total) / square if square else 0.0


@runtime.helper
def _rough_key(table: Any, parts: tuple[int, int], column: int) -> float:
    total = table[parts[0], 0, column] + table[parts[1], 0, column]
    return total * abs(total) / (table[parts[0], 1, column] + table[parts[1], 1, column])


@runtime.helper
def _short_of(key: float, table: Any, parts: tuple[int, int], column: int) -> int:
    """One bit for each of `WIDTH` trials, set where it falls short of the key."""
    total, square = half(table, parts, column, add, _EMPTY)
    return signs(multiply_add(square, -key, total * abs(total)))


@runtime.helper
def _beats(sieve: Sieve, batch: Batch, parts: tuple[int, int], rival: int, winner: int) -> bool:
    """Of equals, the first column wins."""
    ahead = _exact_key(sieve, batch, parts, rival) - _exact_key(sieve, batch, parts, winner)
    return ahead > 0 or (ahead == 0 and sieve.trials[rival] < sieve.trials[winner])


@runtime.helper
def _shortlist(sieve: Sieve, batch: Batch, table: Any, state: Any, split: int, width: int) -> None:
    """Start a split off with the best of the favourites. Nothing branches, so splits overlap in the CPU."""
    train, test = halves(batch, split)
    tops = lanes.fill(-np.inf, table)
    for column in range(0, width, WIDTH):
        totals, squares = half(table, train, column, add, _EMPTY)
        tops = maximum(totals * abs(totals) / squares, tops)
    top, near = lanes.highest(tops), (1 << width) - 1
    for column in range(0, width, WIDTH):
        near ^= _short_of(top - sieve.margin, table, train, column) << column
    state[split, _TOP], state[split, _WINNER] = top, first_bit(near)
    state[split, _HELD_OUT] = _rough_key(table, test, first_bit(near))
    state[split, _SETTLED] = (count_bits(near) == 1) * width // WIDTH


@runtime.helper
def _contenders(
    sieve: Sieve, batch: Batch, limits: Any, state: Any, split: int, start: int, width: int
) -> int:
    """One bit for each group of a tile that may hold the winner.

    A group whose best sums and best squares together fall short cannot.
    """
    train, _ = halves(batch, split)
    bar, dismissed = state[split, _TOP] - sieve.margin, 0
    for group in range(0, width // WIDTH, WIDTH):
        dismissed |= _short_of(bar, limits, train, group) << group
    groups = (2 << (width // WIDTH - 1)) - (1 if start else 1 << int(state[split, _SETTLED]))
    return groups & ~(dismissed * (bar > 0))


@runtime.helper
def _select(sieve: Sieve, batch: Batch, table: Any, groups: int, state: Any, split: int, start: int) -> None:
    """Bring a split's winner up to date with some groups of a tile."""
    train, test = halves(batch, split)
    top, winner, margin = state[split, _TOP], int(state[split, _WINNER]), sieve.margin
    while groups:
        column = first_bit(groups) * WIDTH
        groups &= groups - 1
        rivals = _short_of(top - margin, table, train, column) ^ (2**WIDTH - 1)
        while rivals:
            rival = column + first_bit(rivals)
            rivals &= rivals - 1
            key = _rough_key(table, train, rival)
            if key > top + margin or (
                key >= top - margin and _beats(sieve, batch, train, start + rival, winner)
            ):
                top, winner = key, start + rival
                state[split, _TOP], state[split, _WINNER] = top, winner
                state[split, _HELD_OUT] = _rough_key(table, test, rival)


@runtime.helper
def _rank(sieve: Sieve, batch: Batch, table: Any, state: Any, split: int, start: int, width: int) -> None:
    """Raise the rank of a split's winner by the trials of one tile that it beats."""
    _, test = halves(batch, split)
    held_out, winner = state[split, _HELD_OUT], int(state[split, _WINNER])
    margin = sieve.gap * (2 * math.sqrt(abs(held_out)) + sieve.gap)
    under, over = held_out - margin, held_out + margin
    below = not_above = 0
    for column in range(0, width, WIDTH):
        below += count_bits(_short_of(under, table, test, column))
        not_above += count_bits(_short_of(over, table, test, column))
    state[split, _RANK] += below
    if not_above - below == (np.uintp(winner - start) < np.uintp(width)):
        return  # Only the winner itself is close.

    held_out = _exact_key(sieve, batch, test, winner)
    for column in range(0, width, WIDTH):
        close = _short_of(under, table, test, column) ^ _short_of(over, table, test, column)
        while close:
            rival = start + column + first_bit(close)
            close &= close - 1
            key = _exact_key(sieve, batch, test, rival)
            state[split, _RANK] += (key < held_out) + 0.5 * (key == held_out and rival != winner)


@runtime.kernel()
def _sift(
    sieve: Sieve, batch: Batch, table: Any, limits: Any, state: Any, groups: Any, winners: Any, ranks: Any
) -> None:
    for split in range(len(state)):  # The padding will count as beaten.
        state[split, _RANK] = 1 + len(sieve.trials) - sieve.rough.shape[2]

    last = n_tiles(table, sieve.rough) - 1
    for step in range(2 * last + 1):
        start, width = visit(step, table, sieve.rough, batch, add, _EMPTY)
        for part in range(len(limits) if step <= last else 0):
            for group in range(width // WIDTH):
                totals, squares = load(table, part, group * WIDTH, _EMPTY)
                limits[part, 0, group], limits[part, 1, group] = lanes.highest(totals), lanes.lowest(squares)
        for split in range(len(state) if step == 0 else 0):
            _shortlist(sieve, batch, table, state, split, min(width, _FAVOURITES))
        for split in range(len(state) if step <= last else 0):
            groups[split] = _contenders(sieve, batch, limits, state, split, start, width)
        for split in range(len(state) if step <= last else 0):
            if groups[split]:
                _select(sieve, batch, table, groups[split], state, split, start)
        for split in range(len(state) if step >= last else 0):
            _rank(sieve, batch, table, state, split, start, width)

    for split in range(len(state)):
        winners[batch.positions[split]] = sieve.trials[int(state[split, _WINNER])]
        ranks[batch.positions[split]] = state[split, _RANK]
