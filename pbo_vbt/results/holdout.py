"""`holdout=`: the last rows, which the audit does not see, and how its winner did on them."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.core.cross_validate import rank
from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.results.evidence import annual_sharpe, benchmark_of, benchmark_sharpe
from pbo_vbt.selection.selection import Selection


@dataclass(frozen=True)
class Holdout:
    score: float
    """Of `best`, by the result's metric."""
    rank: float
    """Of `best` among the scored trials: from 0 for the worst to 1 for the best."""
    sharpe: float
    """Of `best`, whatever the metric."""
    benchmark_sharpe: float
    start: Any
    """The label of its first row."""
    n_obs: int


def before_holdout(matrix: Matrix, holdout: Any) -> Matrix:
    end, n_rows = _first_row(matrix.index, holdout), len(matrix.index)
    if not 2 <= end <= n_rows - 2:
        raise OptionError(
            f"holdout={holdout!r} holds out {np.clip(n_rows - end, 0, n_rows):,} of the {n_rows:,} rows, "
            f"which run from {matrix.index[0]} to {matrix.index[-1]}. Leave at least 2 rows on each side."
        )
    ruined = matrix.ruined
    if ruined is not None and ruined.any():
        ruined = ruined.copy()
        ruined[ruined] = (matrix.take(ruined.nonzero()[0], slice(end)) <= -1).any(axis=0)
    return replace(
        matrix,
        index=matrix.index[:end],
        read=lambda positions: ((values[:end], columns) for values, columns in matrix.read(positions)),
        benchmark=matrix.benchmark and matrix.benchmark._replace(returns=matrix.benchmark.returns[:end]),
        accounts=matrix.accounts and matrix.accounts.at_rows(slice(end)),
        ruined=ruined,
    )


def score_holdout(selection: Selection, whole: Matrix) -> Holdout:
    """`whole` is the matrix with its holdout."""
    search = selection.scoring.search
    start, end = len(search.matrix.index), len(whole.index)
    scoring = replace(
        selection.scoring, reader=replace(selection.scoring.reader, matrix=whole, gaps=True, skipped=None)
    )
    # The winner may be a copy of a scored trial that differs from it later.
    kept = np.sort(np.where(search.kept == search.merged_into[selection.best], selection.best, search.kept))
    scoring = replace(
        scoring,
        search=replace(search, kept=kept),
        criteria=replace(scoring.criteria, plateau=False, bounds={}),
    )
    scorer, _ = scoring.on_pieces(np.array([start, end]))
    half, best = np.ones((1, 1), bool), kept.searchsorted([selection.best])
    scores = scorer.figures(half)
    if np.isnan(scores).any() or scores.max() == -np.inf:
        raise DataError("No trial can be scored on the holdout. Check its rows, or hold out more of them.")
    market = benchmark_of(scoring, np.array([selection.best]))
    positions = scoring.positions_of(selection.best)
    return Holdout(
        score=float(np.where(scores > -np.inf, scores, np.nan)[0, best[0]]),
        rank=float(rank(scores, np.zeros(1, int), best)[0] - 1) / (len(kept) - 1),
        sharpe=annual_sharpe(whole.take(positions, slice(start, end)).mean(axis=1), scoring),
        benchmark_sharpe=0.0 if market is None else benchmark_sharpe(market, scoring, start),
        start=whole.index[start],
        n_obs=end - start,
    )


def _first_row(index: pd.Index, holdout: Any) -> int:
    if isinstance(holdout, Integral) and not isinstance(holdout, bool):
        return len(index) - int(holdout)
    if isinstance(holdout, Real) and 0 < float(holdout) < 1:
        return len(index) - round(float(holdout) * len(index))
    try:
        if isinstance(holdout, Real) or index.dtype.kind in "iuf":
            raise TypeError
        times = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else pd.DatetimeIndex(index)
        date = pd.Timestamp(holdout)
        return int((times < (date.tz_localize(times.tz) if date.tz is None else date)).sum())
    except (TypeError, ValueError):
        raise OptionError(
            f"holdout={holdout!r} cannot be used. Give a number of rows, a share such as 0.25 or, where the "
            "rows have dates, the first date to hold out."
        ) from None
