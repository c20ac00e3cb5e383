"""Splits: which pieces train, and which test."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pbo_vbt.options import MAX_SPLITS

DEFAULT_SAMPLE = 20_000
_SCORES_IN_A_CHUNK = 2**18
_IN_CACHE = 8  # Late parts that stay in the first-level cache while the early ones stream past.


class Chunk(NamedTuple):
    """Some splits, with each of their distinct halves listed once."""

    halves: np.ndarray
    """Halves x pieces: a mask for each. A piece in neither half of a split is purged from it."""
    train: np.ndarray
    """For each split, the half that it selects on."""
    test: np.ndarray
    """For each split, the half that it ranks on."""
    at: np.ndarray
    """For each split, its place among all splits."""


@dataclass(frozen=True)
class Splits:
    """CSCV's splits of S blocks, or a seeded sample. The i-th from the end is the complement of the i-th."""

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
    def bits(self) -> np.ndarray:
        """One bit per block, block 0 the highest, set where it trains. In `itertools.combinations` order."""
        return _bits(self)

    def train(self, at: np.ndarray | slice) -> np.ndarray:
        """Splits x blocks: the training masks of some splits."""
        return as_masks(self.bits[at], self.S)

    def chunks(self, pieces_per_block: int, n_trials: int, most: int = 4096) -> list[Chunk]:
        """All splits, each beside its complement, at most `most` at a time."""
        return _chunks(self, pieces_per_block, min(most, halves_in_a_chunk(n_trials)))


def halves_in_a_chunk(n_trials: int) -> int:
    """A power of two, so that searches of like size share their cached chunks."""
    size = (n_trials - 1).bit_length()
    # Few halves share few joins, so a wide search takes up to 16 times the room.
    return max(_SCORES_IN_A_CHUNK >> size, min(16 * _SCORES_IN_A_CHUNK >> size, 128), 32)


def as_masks(bits: np.ndarray, S: int) -> np.ndarray:
    return np.unpackbits(bits.astype(">u8").view(np.uint8).reshape(-1, 8), axis=1)[:, 64 - S :].view(bool)


@lru_cache(maxsize=4)
def _bits(splits: Splits) -> np.ndarray:
    """Number the splits in which block 0 trains, pick some or all, and spell each number out as blocks."""
    S, pairs = splits.S, splits.possible // 2
    if splits.complete:
        number = np.arange(pairs)
    else:
        number = np.sort(np.random.default_rng(splits.seed).choice(pairs, splits.count // 2, replace=False))
    bits = np.zeros(len(number), np.uint64)
    wanted = np.full(len(number), S // 2)
    for bit in reversed(range(S)):
        ways_with_block = np.array([0] + [math.comb(bit, k) for k in range(S // 2)])[wanted]
        trains = number < ways_with_block
        number -= ways_with_block * ~trains
        wanted -= trains
        bits |= trains.astype(np.uint64) << np.uint64(bit)
    return np.concatenate([bits, bits[::-1] ^ np.uint64(2**S - 1)])


def pairs_in_order(splits: Splits) -> np.ndarray:
    """One of each split and its complement, ordered so that neighbours share their early or late blocks."""
    side = splits.S // 2
    late = (splits.bits & np.uint64(2**side - 1)).astype(np.int64)
    surplus = side - 2 * np.bitwise_count(late).astype(np.int64)  # Of early blocks over late ones.
    chosen = np.flatnonzero((surplus > 0) | ((surplus == 0) & (np.arange(splits.count) < splits.count // 2)))
    kind = np.where(surplus[chosen] == 0, splits.S, surplus[chosen])
    late_rank = np.unique(kind << side | late[chosen], return_inverse=True)[1]
    return chosen[np.argsort(late_rank // _IN_CACHE, kind="stable")]


@lru_cache(maxsize=4)
def _chunks(splits: Splits, pieces_per_block: int, size: int) -> list[Chunk]:
    pairs, chunks, forward = pairs_in_order(splits), [], np.arange(size)
    for start in range(0, len(pairs), size // 2):
        some = pairs[start : start + size // 2]
        at = np.concatenate([some, splits.count - 1 - some[::-1]])
        train = forward[: len(at)]
        chunks.append(Chunk(splits.train(at).repeat(pieces_per_block, axis=1), train, train[::-1].copy(), at))
    return chunks
