"""What a validation is compared with, and the figures of a series of returns."""

import math
from typing import NamedTuple

import numpy as np

from pbo_vbt.inference.deflation import sharpe_ratio
from pbo_vbt.inference.edge import edge_p_value
from pbo_vbt.inference.pieces import FEWEST_PIECES, PieceSums, n_pieces
from pbo_vbt.inputs.model import in_parts
from pbo_vbt.inputs.screening import Search


class Performance(NamedTuple):
    sharpe: float
    annual_return: float
    max_drawdown: float


class Scale(NamedTuple):
    """How the returns of one search are measured."""

    periods: float
    risk_free: float
    compounds: bool
    """False for P&L, which adds up."""

    def growth(self, returns: np.ndarray) -> np.ndarray:
        """What adds up over rows: the logarithm of 1 + r, or the P&L."""
        with np.errstate(divide="ignore"):
            return np.log1p(np.maximum(returns, -1)) if self.compounds else returns

    def annual_return(self, mean_growth: float) -> float:
        with np.errstate(over="ignore"):
            return float(
                np.expm1(mean_growth * self.periods) if self.compounds else mean_growth * self.periods
            )

    def performance(self, returns: np.ndarray) -> Performance:
        """Over the rows that are not NaN."""
        returns = returns[np.isfinite(returns)]
        if not len(returns):
            return Performance(math.nan, math.nan, math.nan)
        excess, level = returns - self.risk_free, self.growth(returns).cumsum()
        fall = (level - np.maximum.accumulate(np.maximum(level, 0))).min()
        return Performance(
            float(sharpe_ratio(len(excess), excess.sum(), excess @ excess, self.periods)),
            self.annual_return(level[-1] / len(level)),
            float(np.expm1(fall) if self.compounds else fall),
        )


def average_trial(search: Search) -> np.ndarray:
    """The returns of all scored trials in equal parts, over all rows."""
    total = np.zeros(len(search.matrix.index))
    for values, columns in search.matrix.read(search.positions[search.kept]):
        for part in in_parts(columns, len(total)):
            side_by_side = (np.diff(part) == 1).all()
            total += values[:, slice(part[0], part[-1] + 1) if side_by_side else part].sum(
                axis=1, dtype=float
            )
    return total / len(search.kept)


def edge_of(returns: np.ndarray, benchmark: np.ndarray | None, risk_free: float, seed: int) -> float:
    """The audit's edge test, for one series. NaN where it is too short, or the benchmark is unknown."""
    if len(returns) < FEWEST_PIECES or (benchmark is not None and np.isnan(benchmark).all()):
        return math.nan
    count = n_pieces(len(returns))
    starts, r = np.arange(count) * len(returns) // count, returns - risk_free
    bars = [r, r * r]
    if benchmark is not None:
        m = np.nan_to_num(benchmark, posinf=0, neginf=0) - risk_free
        bars += [r * m, m, m * m]
    sums = np.add.reduceat(bars, starts, axis=1)[..., None]
    return edge_p_value(PieceSums(np.diff(starts, append=len(r)), *sums), seed)
