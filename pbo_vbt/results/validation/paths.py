"""Stitching the returns of the picks into paths, and charging for the changes between them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.errors import OptionError
from pbo_vbt.inputs.model import in_parts
from pbo_vbt.results import unchanged
from pbo_vbt.results.validation.folds import Fold
from pbo_vbt.selection.scoring import Scoring

MOST_PATH_ROWS = 10_000_000
"""Paths x rows."""
_COPIES = 4  # Of a part, while it is mixed.


class Holdings(NamedTuple):
    """The distinct sets of trials that the splits hold."""

    shares: Any
    """A sparse array, holdings x trials: the share of the account in each. Cash is a row of zeros."""
    of_split: np.ndarray

    @classmethod
    def of(cls, picked: list[np.ndarray], n_trials: int) -> "Holdings":
        from scipy.sparse import csr_array

        number: dict[bytes, int] = {}
        of_split = np.array([number.setdefault(np.sort(each).tobytes(), len(number)) for each in picked])
        sets = [picked[split] for split in np.unique(of_split, return_index=True)[1]]
        sizes = np.array([len(each) for each in sets])
        cells = np.repeat(np.arange(len(sets)), sizes), np.concatenate(sets)
        return cls(csr_array((1 / np.repeat(sizes, sizes), cells), (len(sets), n_trials)), of_split)


def lay_out(folds: list[Fold], n_rows: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Paths x rows: the p-th split that tests each row, or -1. Also each split's flat places in that."""
    tests = np.concatenate([fold.test for fold in folds])
    opened = np.bincount(tests[:, 0], minlength=n_rows + 1) - np.bincount(tests[:, 1], minlength=n_rows + 1)
    if (n_paths := opened.cumsum().max()) * n_rows > MOST_PATH_ROWS:
        raise OptionError(
            f"These splits make {n_paths:,} paths, and over {n_rows:,} rows the limit is "
            f"{MOST_PATH_ROWS // n_rows:,}. Ask the splitter for fewer splits."
        )
    splits, free, cells = np.full((n_paths, n_rows), -1, np.int32), np.arange(n_rows), []
    for split, fold in enumerate(folds):
        cells.append(np.concatenate([free[start:end] for start, end in fold.test]))
        splits.ravel()[cells[-1]] = split
        free[cells[-1] % n_rows] += n_rows
    return splits, cells


def held_returns(scoring: Scoring, rows: np.ndarray, shares: Any) -> Iterator[tuple[int, np.ndarray]]:
    """Each holding with its returns. Only the trials that are held are read, a part at a time."""
    n_rows = len(scoring.search.matrix.index)
    for holdings in in_parts(np.arange(shares.shape[0]), _COPIES * n_rows):
        some, total = shares[holdings], np.zeros((len(holdings), n_rows))
        for trials in in_parts(np.unique(some.indices), _COPIES * n_rows):
            values = unchanged.take(scoring.search, trials)
            total += some[:, trials] @ (np.nan_to_num(values) if scoring.search.gaps else values).T
        yield from zip(holdings, (returns[rows] for returns in total), strict=True)


class Changes(NamedTuple):
    """Where a path begins, or goes on to another holding. One element for each."""

    path: np.ndarray
    row: np.ndarray
    """The first row that earns the returns of the new holding."""
    opens: np.ndarray
    """It is the start of the path."""
    moved: Any
    """A sparse array, changes x trials: the new shares less the old."""

    @classmethod
    def of(cls, splits: np.ndarray, holdings: Holdings) -> "Changes":
        path, row = np.nonzero(splits >= 0)
        held, opens = holdings.of_split[splits[path, row]], np.diff(path, prepend=-1) > 0
        at = np.flatnonzero(opens | (np.diff(held, prepend=-1) != 0))
        old = holdings.shares[held[at - 1]].multiply(~opens[at, None])
        return cls(path[at], row[at], opens[at], (holdings.shares[held[at]] - old).tocsc())

    def flat_costs(self, switch_cost: float) -> np.ndarray:
        """A change pays for the share of the account that it moves. The start of a path is no change."""
        moved = (abs(self.moved).sum(axis=1) + abs(self.moved.sum(axis=1))) / 2
        return switch_cost * moved * ~self.opens

    def trading_costs(self, scoring: Scoring, rows: np.ndarray) -> np.ndarray:
        """The cost of trading the old positions for the new, at the close before. A path starts in cash."""
        accounts, closes, moved = scoring.reader.matrix.accounts, rows[self.row] - 1, self.moved
        assert accounts is not None
        net, (gross, paid) = None, np.zeros((2, len(closes)))
        for trial in np.flatnonzero(np.diff(moved.indptr)):
            cells = slice(*moved.indptr[trial : trial + 2])
            at, positions = moved.indices[cells], scoring.reader.positions[scoring.assets(np.array([trial]))]
            shares = moved.data[cells] * (closes[at] >= 0) / len(positions)
            for position in positions.ravel():
                weights = np.nan_to_num(accounts.weights(position)[closes[at]], posinf=0, neginf=0)
                net = np.zeros((len(closes), weights.shape[1])) if net is None else net
                net[at] += (traded := shares[:, None] * weights)
                gross[at] += (size := abs(traded).sum(axis=1))
                paid[at] += size * accounts.cost(position)
        # What both the old and the new hold is not traded.
        return paid if net is None else paid * abs(net).sum(axis=1) / np.maximum(gross, 1e-300)
