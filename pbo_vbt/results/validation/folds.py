"""Splits of the usable rows into training and test rows, kept as runs of consecutive rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.errors import OptionError, PBOError

MOST_SPLITS = 10_000
MOST_RUNS = 2_000_000

Runs = np.ndarray
"""Runs x 2: the first row of each run and the row after its last. Ascending, and no two touch."""


class Fold(NamedTuple):
    train: Runs
    test: Runs

    def with_embargo(self, embargo: int) -> "Fold":
        """Without the training rows that lie within `embargo` rows of a test row."""
        if not embargo:
            return self
        flags = np.zeros(max(self.train.max(initial=0), self.test.max()), bool)
        flags[rows_of(self.train)] = True
        for start, end in self.test:
            flags[max(start - embargo, 0) : end + embargo] = False
        return Fold(runs_of(flags), self.test)


def runs_of(flags: np.ndarray) -> Runs:
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


def rows_of(runs: Runs) -> np.ndarray:
    lengths = runs[:, 1] - runs[:, 0]
    return np.arange(lengths.sum()) + np.repeat(runs[:, 1] - lengths.cumsum(), lengths)


def length(runs: Runs) -> int:
    return int((runs[:, 1] - runs[:, 0]).sum())


def as_masks(halves: list[Runs], edges: np.ndarray) -> np.ndarray:
    """Halves x pieces. Piece p ends before row `edges[p + 1]`, and every run begins and ends at an edge."""
    toggles = np.zeros((len(halves), len(edges)), bool)
    half = np.repeat(np.arange(len(halves)), [runs.size for runs in halves])
    toggles[half, edges.searchsorted(np.concatenate(halves).ravel())] = True
    return np.logical_xor.accumulate(toggles[:, :-1], axis=1)


def check_count(n_splits: int, remedy: str) -> None:
    if n_splits > MOST_SPLITS:
        raise OptionError(f"A validation is limited to {MOST_SPLITS:,} splits, and this has more. {remedy}")


def from_splitter(splitter: Any, index: pd.Index, arguments: dict[str, Any]) -> list[Fold]:
    """The splitter gets a frame with these rows, and no returns."""
    if isinstance(splitter, str | bytes | type) or not hasattr(splitter, "split"):
        raise OptionError(
            f"cross_validate takes an object with a split() method, such as scikit-learn's KFold(5), not "
            f"{splitter!r}."
        )
    folds, n_runs = [], 0
    for sets in _splits(splitter, pd.DataFrame(np.zeros((len(index), 1)), index), arguments):
        folds.append(_fold(sets, len(index)))
        check_count(len(folds), "Ask the splitter for fewer.")
        if (n_runs := n_runs + sum(map(len, folds[-1]))) > MOST_RUNS:
            raise OptionError(
                f"A validation is limited to {MOST_RUNS:,} runs of consecutive rows, and these splits have "
                "more. Split without shuffling."
            )
    if not folds:
        raise OptionError(f"The splitter gave no split of the {len(index):,} rows. Give it shorter windows.")
    return folds


def _splits(splitter: Any, frame: pd.DataFrame, arguments: dict[str, Any]) -> Iterable[Any]:
    try:
        yield from splitter.split(frame, **arguments)
    except PBOError:
        raise
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"{type(splitter).__name__} cannot split the {len(frame):,} usable rows: {error}. Check its "
            "settings. Arguments for its split() go to cross_validate, by name."
        ) from error


def _fold(sets: Any, n_rows: int) -> Fold:
    if not isinstance(sets, tuple | list) or len(sets) != 2:
        raise OptionError(
            "Each split must be two sets of rows, for training and for testing. A vectorbt splitter needs "
            "one length in set_lens, as in set_lens=(0.7,)."
        )
    train, test = _flags(sets[0], n_rows), _flags(sets[1], n_rows)
    if (train & test).any():
        raise OptionError("A split tests on rows that it trains on. Use a splitter that keeps them apart.")
    return Fold(runs_of(train), runs_of(test))


def _flags(rows: Any, n_rows: int) -> np.ndarray:
    """skfolio gives its test rows as a list of arrays."""
    found = np.concatenate(rows) if isinstance(rows, list) and rows and np.ndim(rows[0]) else np.asarray(rows)
    if not found.size:
        raise OptionError("A split has no training rows or no test rows. Give the splitter longer windows.")
    if found.ndim != 1 or found.dtype.kind not in "iu" or found.min() < 0 or found.max() >= n_rows:
        raise OptionError(f"A splitter must give positions of rows, as whole numbers from 0 to {n_rows - 1}.")
    flags = np.zeros(n_rows, bool)
    flags[found] = True
    return flags
