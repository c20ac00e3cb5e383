"""Joining the summaries of many pieces quickly, for halves that are made of long runs of them."""

import numpy as np

from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.metric import Summary, add
from pbo_vbt.core.scorers import SummaryScorer


class Tree:
    """The summaries of pieces, of pairs of pieces, of pairs of those, and so on.

    A run of any length is a few of these nodes. A half's summary is made from its own pieces alone.
    """

    def __init__(self, summaries: np.ndarray, summary: Summary | None = None) -> None:
        """`summaries` is pieces x fields x trials. Without a `summary`, they add up."""
        n_pieces, n_fields, n_trials = summaries.shape
        self.join = summary.join if summary else add
        self.empty = summary.empty if summary else (0.0,) * n_fields
        self.starts = np.cumsum([0] + [n_pieces >> level for level in range(n_pieces.bit_length())])
        self.nodes = np.empty((n_fields, self.starts[-1], n_trials))
        below, *levels = np.split(self.nodes, self.starts[1:-1], axis=1)
        below[:] = summaries.swapaxes(0, 1)
        for level in levels:
            with np.errstate(all="ignore"):
                joined = self.join(below[:, :-1:2], below[:, 1::2])
            for field, values in zip(level, joined, strict=True):
                field[:] = values
            below = level

    def joined(self, halves: np.ndarray) -> np.ndarray:
        """Halves x fields x trials."""
        half, node = self._cover(halves)
        turn = np.arange(len(half)) - half.searchsorted(half)
        joined = np.empty((len(self.nodes), len(halves), self.nodes.shape[2]))
        joined[:] = np.array(self.empty)[:, None, None]
        for now in np.split(turn.argsort(kind="stable"), np.bincount(turn).cumsum()[:-1]):
            some = slice(None) if len(now) == len(halves) else half[now]
            with np.errstate(all="ignore"):
                longer = self.join(joined[:, some], self.nodes.take(node[now], axis=1))
            for field, values in zip(joined, longer, strict=True):
                field[some] = values
        return joined.swapaxes(0, 1)

    def _cover(self, halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The largest nodes that make up each half, as pairs of a half and a node, in order of time."""
        found, held = [], halves.copy()
        for level, start in enumerate(self.starts[:-1]):
            pairs = held[:, :-1:2] & held[:, 1::2]
            held[:, :-1:2] ^= pairs
            held[:, 1::2] ^= pairs
            half, place = held.nonzero()
            found.append((half, place << level, start + place))
            held = pairs
        half, first_piece, node = np.hstack(found)
        order = np.lexsort((first_piece, half))
        return half[order], node[order]


class TreeScorer(SummaryScorer):
    @lazy
    def _tree(self) -> Tree:
        return Tree(self.summaries, self.metric)

    def joined(self, halves: np.ndarray) -> np.ndarray:
        return self._tree.joined(halves)
