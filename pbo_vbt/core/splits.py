"""Which blocks train in each split, and the order in which the kernel visits the splits."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pbo_vbt.options import MAX_SPLITS

DEFAULT_SAMPLE = 20_000
_IN_CACHE = 8  # Late parts that stay in the first-level cache while the early ones stream past.


class Batch(NamedTuple):
    """Splits that share one table, then their complements.

    A half is two parts: its blocks on each side of the history. A part is two quarters, in the same way.
    The table lists the parts, then the quarters.
    """

    first: int
    """How many splits the batches before it hold."""
    rows: np.ndarray
    """Splits x 4: the parts of the training half, early then late, and those of the test half."""
    quarters: np.ndarray
    """Parts x 2: the quarters of each part."""
    pieces: np.ndarray
    """The pieces of each quarter, in time order, one quarter after the other."""
    starts: np.ndarray
    """Where each quarter begins in `pieces`, and where the last one ends."""

    def on(self, pieces: np.ndarray) -> "Batch":
        """The same splits, with block b made of `pieces[b]`."""
        return Batch(self.first, self.rows, self.quarters, pieces.take(self.pieces), self.starts)


@dataclass(frozen=True)
class Splits:
    """All splits of S blocks, or a seeded sample. The i-th from the end is the complement of the i-th."""

    S: int
    count: int
    seed: int = 0

    @classmethod
    def choose(cls, S: int, max_splits: int | None, seed: int) -> "Splits":
        possible = math.comb(S, S // 2)
        limit = max_splits or (possible if possible <= MAX_SPLITS else DEFAULT_SAMPLE)
        return cls(S, possible) if possible <= limit else cls(S, limit - limit % 2, seed)

    @property
    def possible(self) -> int:
        return math.comb(self.S, self.S // 2)

    @property
    def complete(self) -> bool:
        return self.count == self.possible

    @property
    def masks(self) -> np.ndarray:
        """One bit per block, block 0 the highest, set where it trains. In `itertools.combinations` order."""
        return _masks(self)

    def blocks(self, positions: np.ndarray | slice) -> np.ndarray:
        """The training blocks of some splits, in time order: splits x S/2."""
        return np.nonzero(_bits(self.masks[positions], self.S))[1].reshape(-1, self.S // 2)

    def batch(self, first: int, positions: np.ndarray, pieces_per_block: int) -> Batch:
        train, side = self.masks[positions], self.S // 2
        late, late_of_side = 2**side - 1, 2 ** (side // 2) - 1
        parts, rows = _cut([train, train ^ np.uint64(2**self.S - 1)], late)
        quarters, quarter_rows = _cut([parts], late_of_side << side | late_of_side)
        members = _bits(quarters, self.S).repeat(pieces_per_block, axis=1)
        return Batch(
            first,
            rows,
            quarter_rows,
            np.nonzero(members)[1].astype(np.uint8),
            np.concatenate([[0], members.sum(axis=1).cumsum()]).astype(np.uint32),
        )


def _cut(sets: list[np.ndarray], late: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut sets of blocks in two. Gives the distinct sets that result, and which of them make up each."""
    sides = [blocks & side for blocks in sets for side in (~np.uint64(late), np.uint64(late))]
    distinct, rows = np.unique(sides, return_inverse=True)
    return distinct, np.ascontiguousarray(rows.T, dtype=np.uint16)


def _bits(masks: np.ndarray, S: int) -> np.ndarray:
    return np.unpackbits(masks.astype(">u8").view(np.uint8).reshape(-1, 8), axis=1)[:, 64 - S :]


@lru_cache(maxsize=4)
def _masks(splits: Splits) -> np.ndarray:
    """Number the splits in which block 0 trains, pick some or all, and spell each number out as blocks."""
    S, pairs = splits.S, splits.possible // 2
    if splits.complete:
        number = np.arange(pairs)
    else:
        number = np.sort(np.random.default_rng(splits.seed).choice(pairs, splits.count // 2, replace=False))
    masks = np.zeros(len(number), np.uint64)
    wanted = np.full(len(number), S // 2)
    for bit in reversed(range(S)):
        ways_with_block = np.array([0] + [math.comb(bit, k) for k in range(S // 2)])[wanted]
        trains = number < ways_with_block
        number -= ways_with_block * ~trains
        wanted -= trains
        masks |= trains.astype(np.uint64) << np.uint64(bit)
    return np.concatenate([masks, masks[::-1] ^ np.uint64(2**S - 1)])


@lru_cache(maxsize=8)
def plan(splits: Splits, pieces_per_block: int, threads: int) -> tuple[list[Batch], np.ndarray]:
    """Deal the splits, each with its complement, into batches that need few parts, and few at a time.

    Also gives where each split then stands.
    """
    half = splits.S // 2
    late = (splits.masks & np.uint64(2**half - 1)).astype(np.int64)
    lean = half - 2 * np.bitwise_count(late).astype(np.int64)
    # One of each pair: that with the larger early part or, of equal ones, that in which block 0 trains.
    chosen = np.flatnonzero((lean > 0) | ((lean == 0) & (np.arange(splits.count) < splits.count // 2)))
    kind = np.where(lean[chosen] == 0, splits.S, lean[chosen])
    late_rank = np.unique(kind << half | late[chosen], return_inverse=True)[1]
    pairs = chosen[np.argsort(late_rank // _IN_CACHE, kind="stable")]
    most = 8192 if splits.complete else 128  # Sampled splits share few parts.
    n_batches = min(len(pairs), threads * math.ceil(len(pairs) / most / threads))
    # The caller starts before the other threads, so it takes the batch with the most parts.
    shares = [np.r_[share, splits.count - 1 - share] for share in np.array_split(pairs, n_batches)[::-1]]
    firsts = accumulate(map(len, shares), initial=0)
    batches = [
        splits.batch(first, share, pieces_per_block) for share, first in zip(shares, firsts, strict=False)
    ]
    order = np.empty(splits.count, np.intp)
    order[np.concatenate(shares)] = np.arange(splits.count)
    return batches, order
