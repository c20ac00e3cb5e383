"""The null, from the fact that flipping signs leaves q as it is.

On one half, each piece's s / sqrt(q) is computed once. A draw is then a signed sum of those, in whole steps
of about a millionth of a standard error. Trials that come closer than that may be ordered otherwise than in
float64, which rarely moves a draw.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from pbo_vbt.core import jit, threads
from pbo_vbt.core.fast.simd import aligned, first_bit
from pbo_vbt.core.null import Draws

_LOW_BITS = 9  # Of a 32-bit sum, those that hold the trial's place in its tile.
_TILE = 2**_LOW_BITS
_FULL_SCALE = 2 ** (31 - _LOW_BITS) - 64  # Leaves room for rounding.
_RUN = 64  # The last trial is repeated to fill whole runs, which spares each loop a slow remainder.


def sharpe_null(moments: np.ndarray, draws: Draws) -> np.ndarray | None:
    """From pieces x (s, q) x trials of centred returns. None where steps would not tell the trials apart."""
    totals, squares, n_trials = moments[:, 0], moments[:, 1], moments.shape[2]
    whole = squares.sum(axis=0)
    if not whole.all():
        return None
    totals, squares = totals / np.sqrt(whole), squares / whole + 1e-30
    # By Cauchy-Schwarz, no signed sum of a half's s / sqrt(q) is larger.
    reach = float(np.sqrt((totals * totals / squares).sum(axis=0).max()))
    ordered, stride = (
        np.sort(np.einsum("p,pt->t", np.sqrt(np.arange(len(totals))), totals)),
        1 + n_trials // 50,
    )
    if np.sort(ordered[stride:] - ordered[:-stride])[(n_trials - stride) // 2] <= 2e-5 * reach:
        return None

    pieces, signs, order = _plan(draws)
    width = -(-n_trials // _RUN) * _RUN
    sums = aligned((2, len(totals), width), np.float32)
    sums[..., :n_trials] = totals * (_FULL_SCALE / reach), squares
    sums[..., n_trials:] = sums[..., n_trials - 1, None]
    # The sums of the first pieces are tabulated for all their signs. The sorted draws share the others'.
    tabled = min(max(pieces.shape[2] - 5, 1), 6)
    overfit = np.empty((len(pieces), 2, draws.count), bool)

    def one(span: tuple[int, int]) -> None:
        some, steps = slice(*span), aligned((2, pieces.shape[2], width), np.int32)
        table, state = aligned((2**tabled + 1, _TILE), np.int32), np.empty((3, 2, draws.count), np.int32)
        room = aligned((width,), np.float32), steps, table, state
        _overfit(sums, n_trials, pieces[some], signs[some], order[some], room, overfit[some])

    n_threads = threads.threads_for(overfit.size * n_trials)
    threads.run(one, threads.spans(len(pieces), n_threads * (1 + n_trials // 20_000)), n_threads)
    return overfit.reshape(-1, draws.count).sum(axis=0, dtype=np.int16) / draws.splits.count


@lru_cache(maxsize=4)
def _plan(draws: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For pairs x 2 halves: their pieces; the draws' flips on those, as sorted bits; and the draws."""
    pieces = np.nonzero(draws.pairs)[2].reshape(-1, 2, draws.n_pieces // 2).copy()
    signs = (draws.flips.T[pieces] << np.arange(pieces.shape[2])[:, None]).sum(axis=2)
    order = signs.argsort(axis=2).astype(np.uint16)
    return pieces, np.take_along_axis(signs, order, axis=2), order


@jit.kernel()
def _overfit(sums: Any, n_trials: int, pieces: Any, signs: Any, order: Any, room: Any, out: Any) -> None:
    """Flag the overfit splits, pairs x 2 x draws. `room` holds four arrays to work in.

    `steps` is 2 halves x pieces x trials. `table` holds, for a tile of trials, every signed sum of the first
    pieces, and then the current one of the others. Each row of `state` is 2 halves x draws.
    """
    scale, steps, table, state = room
    n_pieces, n_draws, rest = pieces.shape[2], signs.shape[2], table[len(table) - 1]
    tabled = first_bit(len(table) - 1)
    bar, winners, lead = state[0], state[1], state[2]
    for pair in range(len(pieces)):
        # Select on both halves. Then count, on each, the trials under the other's winner less those over it.
        for stage in range(4):
            side, selecting = stage % 2, stage < 2
            if selecting:
                _to_steps(sums, pieces[pair, side], scale, steps[side])
            for i in range(0 if selecting else n_draws):
                draw, flips, own = order[pair, side, i], signs[pair, side, i], 0
                winner = np.uint32(winners[1 - side, draw])
                for k in range(n_pieces):
                    own += (1 - 2 * (flips >> k & 1)) * steps[side, k, winner]
                bar[side, draw], lead[side, draw] = own, 0

            for start in range(0, n_trials, _TILE):
                real = min(_TILE, n_trials - start)
                width = (real + _RUN - 1) // _RUN * _RUN
                _tabulate(steps[side], start, width, selecting, table)
                last, top = 0, np.int32(0)
                for i in range(n_draws):
                    draw, flips = order[pair, side, i], signs[pair, side, i]
                    changed = (flips ^ last) >> tabled << tabled
                    while changed:  # The draws are sorted, so few signs change from one to the next.
                        k, changed = first_bit(changed), changed & (changed - 1)
                        step, part = np.int32(2 - 4 * (flips >> k & 1)), steps[side, k, start:]
                        for j in range(width):
                            rest[j] += step * part[j]
                    first = table[flips & (len(table) - 2)]
                    if selecting:
                        if flips != last or i == 0:
                            top = np.int32(-(2**31))
                            for j in range(width):
                                top = max(top, np.int32(first[j] + rest[j]))
                        better = (start == 0) | (top >> _LOW_BITS > bar[side, draw])
                        bar[side, draw] = top >> _LOW_BITS if better else bar[side, draw]
                        winners[side, draw] = start + (~top & (_TILE - 1)) if better else winners[side, draw]
                    elif abs(lead[side, draw]) <= n_trials - start:  # Else the others cannot turn it.
                        lead[side, draw] += _lead(bar[side, draw], first, rest, real, width)
                    last = flips
        for side in range(2):
            for draw in range(n_draws):
                out[pair, side, draw] = lead[side, draw] <= 0


@jit.inlined
def _to_steps(sums: Any, pieces: Any, scale: Any, steps: Any) -> None:
    """Each piece's s over the root of the half's q."""
    for j in range(len(scale)):
        scale[j] = 0
    for piece in pieces:
        for j in range(len(scale)):
            scale[j] += sums[1, piece, j]
    for j in range(len(scale)):
        scale[j] = np.float32(1) / np.sqrt(scale[j])
    for k in range(len(pieces)):
        for j in range(len(scale)):
            steps[k, j] = np.int32(sums[0, pieces[k], j] * scale[j]) << _LOW_BITS


@jit.inlined
def _tabulate(steps: Any, start: int, width: int, with_places: bool, table: Any) -> None:
    """Fill the table, with no sign flipped in its last row."""
    rest, tabled = table[len(table) - 1], first_bit(len(table) - 1)
    for j in range(width):  # The low bits make the first of equals the highest.
        table[0, j], rest[j] = (_TILE - 1 - j) * with_places, 0
    for k in range(len(steps)):
        part = steps[k, start:]
        if k >= tabled:
            for j in range(width):
                rest[j] += part[j]
        for low in range(2**k if k < tabled else 0):
            kept, flipped = table[low], table[low + 2**k]
            for j in range(width):
                kept[j], flipped[j] = kept[j] + part[j], kept[j] - part[j]


@jit.inlined
def _lead(own: Any, first: Any, rest: Any, real: int, width: int) -> Any:
    """The trials under `own` less those over it. Clipping is cheaper than comparing. Sums may wrap."""
    under, over = np.int32(own - 1), np.int32(own + 1)
    total = np.int32((real - width) * min(max(np.int32(first[width - 1] + rest[width - 1]), under), over))
    for j in range(width):
        total = np.int32(total + min(max(np.int32(first[j] + rest[j]), under), over))
    return np.int32(own * real - total)
