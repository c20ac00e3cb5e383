"""A labelled trials matrix whose values may be in memory or on disk."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

ALL = slice(None)
_CELLS_IN_A_PART = 2**22

Reader = Callable[[np.ndarray], Iterator[tuple[np.ndarray, np.ndarray]]]
"""Given ascending trial positions, yields `(values, columns)` until all are served, in order.

`values` is a float array of rows x anything, in any memory order, and `values[:, columns]` are the next
trials. Handing over the columns, not a selection, lets the kernels read in place.
"""


class Benchmark(NamedTuple):
    """What the trials of a matrix are measured against."""

    returns: np.ndarray
    """Rows x distinct benchmarks. NaN where one has no return."""
    columns: np.ndarray
    """For each trial, its column of `returns`."""
    name: str
    """Such as "buy-and-hold"."""


class ClosedTrades(NamedTuple):
    """Three arrays with one element for each closed trade."""

    trial: np.ndarray
    """Its trial, numbered among those asked for."""
    row: np.ndarray
    """The row of its exit."""
    pnl: np.ndarray


class Accounts(Protocol):
    """What a simulation knows beyond its returns. Trials and rows are those of the matrix."""

    def closed_trades(self, positions: np.ndarray) -> ClosedTrades:
        """Of some trials, given in ascending order."""

    def weights(self, position: int) -> np.ndarray:
        """Rows x assets: the signed share of one account's value held in each asset at each close.

        The assets are the same, in the same order, for every trial.
        """

    def cost(self, position: int) -> float:
        """What one trial pays in fees and slippage, as a share of the value that it trades."""

    def init_cash(self, positions: np.ndarray) -> np.ndarray:
        """What each of some trials began with."""

    def at_rows(self, rows: np.ndarray | slice) -> "Accounts":
        """The same accounts over some of the rows, in the given order."""


def _no_remedy(positions: np.ndarray) -> str:
    return ""


@dataclass(frozen=True)
class Matrix:
    """The returns of a search: one row per bar, one column per trial."""

    index: pd.Index
    labels: pd.Index
    read: Reader
    freq: pd.Timedelta | None = None
    """Length of a bar, where the source states one."""
    year: pd.Timedelta | None = None
    """Length of a year, where the source states one."""
    price_ids: np.ndarray | None = None
    """One integer per trial, equal for trials that were simulated on the same prices; -1 if unknown."""
    benchmark: Benchmark | None = None
    """The source's own."""
    accounts: Accounts | None = None
    ruined: np.ndarray | None = None
    """One flag per trial: its account went bust, and its returns were cut off there."""
    stacked: int = 0
    """How many of the labels' last levels were levels of the rows, such as the ticker in (ticker, date)."""
    reordered: bool = False
    """The rows came in another order."""
    stable: bool = False
    """`read` will give the same values later, whatever the caller edits. Else an audit reads all at once."""
    adaptive: bool = False
    """The trials were proposed from scores over these same rows."""
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of trials that were tried and are not here, by reason, such as "excluded"."""
    remedy: Callable[[np.ndarray], str] = field(default=_no_remedy)
    """What to add to an error about some trials: a space, and how to take them out of the source."""

    def take(self, positions: np.ndarray, rows: np.ndarray | slice = ALL) -> np.ndarray:
        """Copy some trials, given in ascending order, into a float64 array of rows x trials."""
        parts = [
            values[rows if isinstance(rows, slice) else rows[:, None], columns]
            for values, columns in self.read(positions)
        ]
        return (parts[0] if len(parts) == 1 else np.hstack(parts)).astype(np.float64, copy=False)

    def view(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`(values, columns)` of some trials: in place if they lie in one array, else a copied sample."""
        values, columns = next(self.read(positions))
        if len(columns) == len(positions):
            return values, columns
        sample = np.sort(scattered(len(positions), max(_CELLS_IN_A_PART // len(self.index), 8)))
        return self.take(positions[sample]), np.arange(len(sample))

    def reorder(self, rows: np.ndarray) -> "Matrix":
        """The same trials with their rows in the given order."""
        source = self.read

        def read(positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for values, columns in source(positions):
                for part in in_parts(columns, len(rows)):
                    yield values[:, part][rows], np.arange(len(part))

        benchmark = self.benchmark and self.benchmark._replace(returns=self.benchmark.returns[rows])
        accounts = self.accounts and self.accounts.at_rows(rows)
        return replace(
            self, index=self.index[rows], read=read, benchmark=benchmark, accounts=accounts, reordered=True
        )


@runtime_checkable
class MatrixSource(Protocol):
    """Anything that `pbo` can audit besides a Portfolio, a frame and an array."""

    def to_matrix(self) -> Matrix: ...


def in_parts(positions: np.ndarray, n_rows: int) -> Iterator[np.ndarray]:
    """Cut trial positions into runs whose returns take about 32 MiB."""
    width = max(1, _CELLS_IN_A_PART // max(n_rows, 1))
    return (positions[start : start + width] for start in range(0, len(positions), width))


@lru_cache
def scattered(n: int, most: int) -> np.ndarray:
    """Some of `n` positions, by the golden ratio, so evenly spread and in step with no grid."""
    positions = pd.unique((np.arange(most if n > most else 4 * n) * (5**0.5 - 1) / 2 % 1 * n).astype(np.intp))
    positions.flags.writeable = False
    return positions
