"""What the edge test and the expected Sharpe ratio need: the benchmark, and sums over short pieces."""

import math
from typing import NamedTuple

import numpy as np

from pbo_vbt.core.metrics import SHARPE
from pbo_vbt.core.survey import REGRESSION
from pbo_vbt.inference.deflation import sharpe_ratio
from pbo_vbt.inference.pieces import PieceSums, n_pieces
from pbo_vbt.inputs.model import Benchmark
from pbo_vbt.inputs.recovery import SCALED, sign_is_lost
from pbo_vbt.selection.reader import Reader
from pbo_vbt.selection.scoring import Scoring


class Market(NamedTuple):
    """The benchmark of one trial."""

    name: str
    sharpe: float
    returns: np.ndarray | None
    """Over all rows. None for cash."""
    lost: bool = False
    """The sign of this benchmark, or of another trial's, could not be recovered."""


def market_of(scoring: Scoring, trial: int) -> Market:
    benchmark = benchmark_of(scoring, np.array([trial]))
    if benchmark is None:
        return Market("cash", 0.0, None)
    returns, lost = benchmark.returns[:, 0], sign_is_lost(scoring.benchmark)
    return Market(benchmark.name, benchmark_sharpe(benchmark, scoring), returns, lost)


def benchmark_sharpe(benchmark: Benchmark, scoring: Scoring, start: int = 0) -> float:
    """From row `start` on. NaN where its sign is not known."""
    return math.nan if benchmark.name == SCALED else annual_sharpe(benchmark.returns[start:, 0], scoring)


def annual_sharpe(returns: np.ndarray, scoring: Scoring) -> float:
    excess = returns[np.isfinite(returns)] - scoring.reader.risk_free
    return float(sharpe_ratio(max(len(excess), 1), excess.sum(), excess @ excess, scoring.periods))


def benchmark_of(scoring: Scoring, trials: np.ndarray) -> Benchmark | None:
    """For some trials of the search, with `columns` for those only. Across assets, it is their mean."""
    if (benchmark := scoring.benchmark) is None:
        return None
    columns = benchmark.columns[scoring.reader.positions[scoring.assets(trials)]]
    distinct, ids = columns[:, :1], np.zeros(len(trials), int)
    if (columns != distinct).any():
        distinct, ids = np.unique(columns, axis=1, return_inverse=True)
    return Benchmark(benchmark.returns[:, distinct].mean(axis=1), ids.ravel(), benchmark.name)


def piece_sums(scoring: Scoring) -> PieceSums:
    """Of the kept trials, over the usable rows."""
    search, risk_free = scoring.search, scoring.reader.risk_free
    rows, count = search.usable, n_pieces(len(search.usable))
    starts = np.arange(count) * len(rows) // count
    bounds, lengths = np.append(rows[starts], rows[-1] + 1), np.diff(starts, append=len(rows))
    reader = Reader(search.matrix, search.positions[search.kept], risk_free, search.gaps)
    if (benchmark := benchmark_of(scoring, search.kept)) is None:
        totals, squares = reader.bars(SHARPE, bounds).swapaxes(0, 1)
        return PieceSums(lengths, totals, squares)
    columns = np.zeros(len(search.matrix.labels), int)
    columns[reader.positions] = benchmark.columns
    totals, squares, products = reader.bars(REGRESSION, bounds, benchmark._replace(columns=columns)).swapaxes(
        0, 1
    )
    market = np.nan_to_num(benchmark.returns[rows], posinf=0, neginf=0) - risk_free
    sums, market_squares = np.add.reduceat(market, starts), np.add.reduceat(market * market, starts)
    each = benchmark.columns if market.shape[1] > 1 else slice(None)
    return PieceSums(lengths, totals, squares, products, sums[:, each], market_squares[:, each])
