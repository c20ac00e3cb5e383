"""A float32 pass that settles nearly every split for Sharpe, at twice the speed of the split loop.

It orders trials by s|s|/q (s the sum of a half, q its sum of squares), mostly without dividing, and for an
octet of splits at a time: one early part with eight late parts, one in each lane. It keeps a bound on its
rounding error, and leaves to the split loop every split in which a comparison that matters falls within
that bound. So it changes no answer.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.cscv import lanes, runtime
from pbo_vbt.cscv.lanes import WIDTH, add, anywhere, fill, load, maximum, minimum, sqrt, store, where
from pbo_vbt.cscv.splits import Batch
from pbo_vbt.cscv.tables import TILE, n_tiles, new_table, visit

UNDECIDED = 0.0
_FAVOURITES = 32
_EMPTY = (0.0, 1e-25)  # Squares that start just above zero score an idle half as 0 without a test.
_FRESH = (-np.inf, -np.inf, 0.0, 0.0, 0.0, 0.0)
_TOP, _SECOND, _WINNER, _HELD_OUT, _BELOW, _NOT_ABOVE = range(len(_FRESH))


class Sieve(NamedTuple):
    summaries: np.ndarray
    """Scaled so that a trial's squares sum to 1, with the likely winners first. The padding always loses."""
    trials: np.ndarray
    """Where each of them came from."""
    padding: int
    noise: float
    """A bound on (|early sum| + |late sum|) / sqrt(q) over all halves."""


class _Scratch(NamedTuple):
    table: np.ndarray
    late: np.ndarray
    """Trials x fields x the late parts of the octet in hand."""
    late_limits: np.ndarray
    """For each group of `WIDTH` trials, the highest sum and the lowest squares in `late`."""
    early_limits: np.ndarray
    """The same for each early part."""
    state: np.ndarray


def prepare(summaries: np.ndarray, n: int) -> Sieve | None:
    """None where float32 will not do."""
    total, square = summaries.sum(axis=0)
    root = np.sqrt(square) + 1e-150
    favourites = np.argsort(-total / root)[:_FAVOURITES]
    others = np.ones(len(total), bool)
    others[favourites] = False  # The others keep their order: neighbours in a grid are dismissed together.
    trials = np.concatenate([favourites, others.nonzero()[0]])
    scaled = summaries.take(trials, axis=2, out=runtime.aligned(summaries.shape), mode="clip")
    scale = 1 / root[trials]
    scaled *= (scale, scale * scale)
    totals, squares = scaled[:, 0], scaled[:, 1]
    bound = np.fmax.reduce((totals * totals / (squares + _EMPTY[1])).sum(axis=0))  # By Cauchy-Schwarz.
    # Only where that reaches n can a half be flat without being idle, which float32 cannot tell.
    if bound > 0.99 * n or len(trials) > 2**24 or ((squares < 1e-16) & (squares > 0)).any():
        return None
    padding = np.count_nonzero(np.isnan(total[-WIDTH:]))
    scaled[:, :, len(trials) - padding :] = [[-1e6], [1]]
    return Sieve(scaled, trials, int(padding), math.sqrt(bound + 1))


def sift(sieve: Sieve, batch: Batch, winners: np.ndarray, ranks: np.ndarray) -> None:
    """Write each split's winner and rank, or `UNDECIDED` as its rank. The batch must be made of octets."""
    scratch = _Scratch(
        new_table(batch, sieve.summaries, np.float32),
        runtime.aligned((TILE, 2, WIDTH), np.float32),
        np.empty((TILE // WIDTH, 2, WIDTH), np.float32),
        np.empty((batch.n_early, TILE // WIDTH, 2), np.float32),
        np.empty((len(batch.rows) // WIDTH, len(_FRESH), WIDTH), np.float32),
    )
    _sift(sieve, batch, scratch, winners, ranks)


@runtime.helper
def _margin(key: Any, noise: float) -> Any:
    """How far two keys near this one must be apart for their order to be certain.

    The root of a key is off by at most 2**-24 * (noise + 3 * root), and both keys can be.
    """
    root = sqrt(abs(key))
    gap = 2.5 * 2.0**-24 * (noise + 4 * root)
    return gap * (2 * root + gap)


@runtime.helper
def _halves(table: Any, late: Any, early: int, trial: int) -> Any:
    """s|s| and q of one trial, over the eight halves of an octet."""
    late_total, late_squares = load(late, trial, 0, _EMPTY)
    total = late_total + table[early, 0, np.uintp(trial)]
    return total * abs(total), late_squares + table[early, 1, np.uintp(trial)]


@runtime.helper
def _turn(scratch: _Scratch, rows: Any, split: int, side: int, width: int) -> None:
    """Lay an octet's late parts out with one split in each lane."""
    table, late, late_limits, _, _ = scratch
    for lane in range(WIDTH):
        part = rows[split + lane, side + 1]
        for column in range(0, width, WIDTH):
            store(late, column + lane, 0, load(table, part, column, _EMPTY))
    for group in range(width // WIDTH):
        lanes.transpose(late, group * WIDTH, 0)
        lanes.transpose(late, group * WIDTH, 1)
        most, least = fill((-np.inf, np.inf), table)
        for member in range(0 if side else WIDTH):
            totals, squares = load(late, group * WIDTH + member, 0, _EMPTY)
            most, least = maximum(totals, most), minimum(squares, least)
        store(late_limits, group, 0, (most, least))


@runtime.helper
def _select(scratch: _Scratch, rows: Any, octet: int, start: int, width: int, noise: float) -> None:
    """Bring an octet's top key, second key, winner and held-out key up to date with one tile."""
    table, late, late_limits, early_limits, state = scratch
    early = rows[octet * WIDTH, 0]
    top, second, winner = load(state, octet, 0, _FRESH)[:3]
    floor = top - _margin(top, noise)
    for group in range(width // WIDTH):
        most, least = load(late_limits, group, 0, _EMPTY)
        most, least = most + early_limits[early, group, 0], least + early_limits[early, group, 1]
        if not anywhere(floor * where(floor < 0, 1.0, least) <= most * abs(most)):
            continue  # Even the group's best sums with its best squares fall short.
        lead = fill(-np.inf, table)
        for member in range(WIDTH):
            signed, q = _halves(table, late, early, group * WIDTH + member)
            lead = maximum(signed - floor * q, lead)
        if not anywhere(lead >= 0):
            continue
        for member in range(WIDTH):
            signed, q = _halves(table, late, early, group * WIDTH + member)
            key = signed / q
            winner = where(top < key, start + group * WIDTH + member, winner)
            second = maximum(minimum(top, key), second)
            top = maximum(key, top)
        floor = top - _margin(top, noise)
    store(state, octet, 0, (top, second, winner))
    for lane in range(WIDTH if anywhere(winner >= start) else 0):
        column = int(state[octet, _WINNER, lane]) - start
        if column >= 0:
            a, b = rows[octet * WIDTH + lane, 2], rows[octet * WIDTH + lane, 3]
            total, q = table[a, 0, column] + table[b, 0, column], table[a, 1, column] + table[b, 1, column]
            state[octet, _HELD_OUT, lane] = total * abs(total) / q


@runtime.helper
def _rank(scratch: _Scratch, rows: Any, octet: int, width: int, noise: float) -> None:
    """Count a tile's trials that are surely below an octet's winners, and those not surely above."""
    table, late, _, _, state = scratch
    early, held_out = rows[octet * WIDTH, 2], load(state, octet, 0, _FRESH)[_HELD_OUT]
    margin = _margin(held_out, noise)
    below = not_above = lanes.counter()
    for trial in range(width):
        signed, q = _halves(table, late, early, trial)
        below = lanes.tally(below, signed < (held_out - margin) * q)
        not_above = lanes.tally(not_above, signed <= (held_out + margin) * q)
    for lane in range(WIDTH):
        state[octet, _BELOW, lane] += lanes.lane(below, lane)
        state[octet, _NOT_ABOVE, lane] += lanes.lane(not_above, lane)


@runtime.kernel()
def _sift(sieve: Sieve, batch: Batch, scratch: _Scratch, winners: Any, ranks: Any) -> None:
    rows, table, state = batch.rows, scratch.table, scratch.state
    for octet in range(len(state)):
        store(state, octet, 0, fill(_FRESH, table))

    for step in range(2 * n_tiles(sieve.summaries)):
        start, width = visit(step, table, sieve.summaries, batch, add, _EMPTY)
        selecting = step < n_tiles(sieve.summaries)
        for part in range(batch.n_early if selecting else 0):
            for group in range(width // WIDTH):
                totals, squares = load(table, part, group * WIDTH, _EMPTY)
                scratch.early_limits[part, group, 0] = lanes.highest(totals)
                scratch.early_limits[part, group, 1] = lanes.lowest(squares)
        turned = -1
        for octet in range(len(state)):
            split = octet * WIDTH
            late_parts = rows[split, 1] * len(table) + rows[split + 1, 1]  # The first two tell all eight.
            if late_parts != turned:
                _turn(scratch, rows, split, 0 if selecting else 2, width)
                turned = late_parts
            if selecting:
                _select(scratch, rows, octet, start, width, sieve.noise)
            else:
                _rank(scratch, rows, octet, width, sieve.noise)

    for octet in range(len(state)):
        top, second, _, _, below, not_above = load(state, octet, 0, _FRESH)
        rank = where(not_above - below == 1, not_above - sieve.padding, UNDECIDED)
        rank = where(second < top - _margin(top, sieve.noise), rank, UNDECIDED)
        for lane in range(WIDTH):
            position = batch.positions[octet * WIDTH + lane]
            winners[position] = sieve.trials[int(state[octet, _WINNER, lane])]
            ranks[position] = lanes.lane(rank, lane)
