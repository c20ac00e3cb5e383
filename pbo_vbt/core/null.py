"""PBO under luck: the returns are centred, and the signs of whole pieces are flipped, alike for all trials.

The scorer is given each piece twice, as piece 2p and, negated, as 2p + 1. A draw is then one more mask.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pbo_vbt.core import threads
from pbo_vbt.core.cross_validate import Rank, cross_validate, is_overfit, rank
from pbo_vbt.core.outcome import is_slow
from pbo_vbt.core.rules import Rule
from pbo_vbt.core.scorers import Scorer
from pbo_vbt.core.splits import Chunk, Splits, halves_in_a_chunk

_SPLITS = 256


@dataclass(frozen=True)
class Draws:
    """Random signs for the pieces, and the splits that each draw is scored on."""

    splits: Splits
    n_pieces: int
    count: int
    seed: int

    @classmethod
    def choose(cls, splits: Splits, n_pieces: int, few: bool, seed: int) -> "Draws":
        return cls(
            Splits.choose(splits.S, min(splits.count, _SPLITS), seed), n_pieces, 199 if few else 399, seed
        )

    @property
    def flips(self) -> np.ndarray:
        """Draws x pieces: 1 where the piece is negated."""
        return np.random.default_rng([self.seed, 1]).integers(
            2, size=(self.count, self.n_pieces), dtype=np.uint8
        )

    @property
    def pairs(self) -> np.ndarray:
        """Pairs x 2 x pieces: the masks of each split's training half and of its complement's."""
        train = self.splits.train(slice(self.splits.count // 2)).repeat(
            self.n_pieces // self.splits.S, axis=1
        )
        return np.stack([train, ~train], axis=1)


def null(scorer: Scorer, draws: Draws, rule: Rule, unqualified: float = 0.0, rank: Rank = rank) -> np.ndarray:
    """The PBO of each draw. `unqualified` is the share of the real splits in which no trial qualified.

    Centred returns miss a bound more often than the real ones, which would make any real PBO look low. So a
    draw counts no more splits as unqualified than that. In its others, the choice is made without bounds.
    """
    overfit, missed = np.empty((2, draws.count * draws.splits.count), bool)

    def record(chunk: Chunk) -> None:
        _, choice, ranks = cross_validate(scorer, chunk, rule, rank)
        overfit[chunk.at], missed[chunk.at] = is_overfit(ranks, scorer.n_trials), ~choice.found[chunk.train]

    chunks = _chunks(draws, min(draws.count, 4 * halves_in_a_chunk(scorer.n_trials)))
    threads.run(record, chunks, scorer.threads, "PBO by luck" if is_slow(scorer, overfit.size) else None)
    pbo, all_missed, good_missed = (
        flags.reshape(-1, draws.count).mean(axis=0) for flags in (overfit, missed, missed & ~overfit)
    )
    return pbo + good_missed * np.minimum(1, unqualified / np.maximum(all_missed, 1e-9))


@lru_cache(maxsize=4)
def _chunks(draws: Draws, size: int) -> list[Chunk]:
    """One chunk for each pair of splits and `size` draws. Draws that agree on a half share its score."""
    flips, chunks = draws.flips, []
    signs = np.stack([flips == 0, flips == 1], axis=2).reshape(draws.count, -1)
    for pair, sides in enumerate(draws.pairs.repeat(2, axis=2)):
        for some in np.array_split(np.arange(draws.count), -(-draws.count // size)):
            masks = (sides[:, None] & signs[some]).reshape(2 * len(some), -1)
            packed = np.packbits(masks, axis=1)
            _, first, train = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
            at = np.concatenate([some, some + draws.count]) + 2 * pair * draws.count
            chunks.append(Chunk(masks[first], train, np.roll(train, len(some)), at))
    return chunks
