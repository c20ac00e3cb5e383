"""The null, from the fact that flipping signs leaves q as it is.

On one half, each piece's s / sqrt(q) is computed once. A draw is then a signed sum of those, in whole steps
of about a millionth of a standard error. Trials that come closer than that may be ordered otherwise than in
float64, which moves about one draw in a hundred by one split.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from pbo_vbt.core import jit, threads
from pbo_vbt.core.fast.simd import aligned
from pbo_vbt.core.null import Draws

_LOW_BITS = 9  # Of a 32-bit sum, those that hold the trial's place in its tile.
_TILE = 2**_LOW_BITS
_FULL_SCALE = 2 ** (31 - _LOW_BITS) - 64  # Leaves room for rounding.
_TABLED = 4  # The sums of this many pieces are tabulated for all their signs.


def sharpe_null(moments: np.ndarray, draws: Draws) -> np.ndarray | None:
    """From pieces x (s, q) x trials of centred returns. None where steps would not tell the trials apart."""
    totals, squares, n_trials = moments[:, 0], moments[:, 1], moments.shape[2]
    whole = squares.sum(axis=0)
    if len(moments) < 2 * _TABLED or not whole.all():
        return None
    totals, squares = totals / np.sqrt(whole), squares / whole + 1e-30
    # By Cauchy-Schwarz, no signed sum of a half's s / sqrt(q) is larger.
    reach = float(np.sqrt((totals * totals / squares).sum(axis=0).max()))
    ordered, stride = np.sort(np.sqrt(np.arange(len(totals))) @ totals), 1 + n_trials // 50
    if np.sort(ordered[stride:] - ordered[:-stride])[(n_trials - stride) // 2] <= 2e-5 * reach:
        return None

    pieces, signs, order = _plan(draws)
    sums = np.array([totals * (_FULL_SCALE / reach), squares], np.float32)
    overfit = np.empty((len(pieces), 2, draws.count), bool)

    def one(span: tuple[int, int]) -> None:
        some = slice(*span)
        steps, table = (
            aligned((2, pieces.shape[2], n_trials), np.int32),
            aligned((2**_TABLED + 1, _TILE), np.int32),
        )
        room = steps, table, np.empty(n_trials, np.float32), np.empty((3, 2, draws.count), np.int32)
        _overfit(sums, pieces[some], signs[some], order[some], *room, overfit[some])

    n_threads = threads.threads_for(overfit.size * n_trials)
    threads.run(one, threads.spans(len(pieces), n_threads * (1 + n_trials // 20_000)), n_threads)
    return overfit.reshape(-1, draws.count).sum(axis=0, dtype=np.int16) / draws.splits.count


@lru_cache(maxsize=4)
def _plan(draws: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For pairs x 2 halves: their pieces; the draws' flips on those, as sorted bits; and the draws."""
    pieces = np.nonzero(draws.pairs)[2].reshape(-1, 2, draws.n_pieces // 2).copy()
    signs = (draws.flips.T[pieces] << np.arange(pieces.shape[2])[:, None]).sum(axis=2)
    order = signs.argsort(axis=2)
    return pieces, np.take_along_axis(signs, order, axis=2), order


@jit.kernel()
def _overfit(
    sums: Any, pieces: Any, signs: Any, order: Any, steps: Any, table: Any, scale: Any, state: Any, out: Any
) -> None:
    """Flag the overfit splits, pairs x 2 x draws. The arrays from `steps` to `state` are room to work in.

    `steps` is 2 x pieces x trials. `table` holds, for a tile of trials, every signed sum of the first pieces,
    and then one of the others. Each row of `state` is 2 x draws.
    """
    n_trials, n_pieces, rest = len(scale), pieces.shape[2], table[2**_TABLED]
    best, winners, lead = state[0], state[1], state[2]
    for pair in range(len(pieces)):
        for side in range(2):
            for j in range(n_trials):
                scale[j] = 0
            for piece in pieces[pair, side]:
                for j in range(n_trials):
                    scale[j] += sums[1, piece, j]
            for j in range(n_trials):
                scale[j] = np.float32(1) / np.sqrt(scale[j])
            for k in range(n_pieces):
                totals, row = sums[0, pieces[pair, side, k]], steps[side, k]
                for j in range(n_trials):
                    row[j] = np.int32(totals[j] * scale[j]) << _LOW_BITS

        # Select on both halves. Then count, on each, the trials under the other's winner less those over it.
        for stage in range(4):
            side, selecting = stage % 2, stage < 2
            for i in range(0 if selecting else signs.shape[2]):
                draw, flips, own = order[pair, side, i], signs[pair, side, i], 0
                for k in range(n_pieces):
                    own += (1 - 2 * (flips >> k & 1)) * steps[side, k, winners[1 - side, draw]]
                best[side, draw], lead[side, draw] = own, 0
            for start in range(0, n_trials, _TILE):
                width = min(_TILE, n_trials - start)
                for j in range(width):  # The low bits make the first of equals the highest.
                    table[0, j] = (_TILE - 1 - j) * selecting
                for k in range(_TABLED):
                    part = steps[side, k, start : start + width]
                    for low in range(2**k):
                        kept, flipped = table[low], table[low + 2**k]
                        for j in range(width):
                            kept[j], flipped[j] = kept[j] + part[j], kept[j] - part[j]
                last, top = -1, np.int32(0)
                for i in range(signs.shape[2]):
                    draw, flips = order[pair, side, i], signs[pair, side, i]
                    if flips >> _TABLED != last >> _TABLED:
                        for j in range(width):
                            rest[j] = 0
                        for k in range(_TABLED, n_pieces):
                            sign, part = (
                                np.int32(1 - 2 * (flips >> k & 1)),
                                steps[side, k, start : start + width],
                            )
                            for j in range(width):
                                rest[j] += sign * part[j]
                    first = table[flips & (2**_TABLED - 1)]
                    if selecting:
                        if flips != last:
                            top = np.int32(-(2**31))
                            for j in range(width):
                                top = max(top, np.int32(first[j] + rest[j]))
                        if start == 0 or top >> _LOW_BITS > best[side, draw]:
                            best[side, draw], winners[side, draw] = (
                                top >> _LOW_BITS,
                                start + (~top & (_TILE - 1)),
                            )
                    elif abs(lead[side, draw]) <= n_trials - start:  # Else the rest cannot turn it.
                        own, total = best[side, draw], np.int32(0)
                        under, over = np.int32(own - 1), np.int32(own + 1)
                        for j in range(width):  # Clipping is cheaper than comparing. The sum may wrap around.
                            total = np.int32(total + min(max(np.int32(first[j] + rest[j]), under), over))
                        lead[side, draw] += np.int32(own * width - total)
                    last = flips
        for side in range(2):
            for draw in range(signs.shape[2]):
                out[pair, side, draw] = lead[side, draw] <= 0
