"""From whatever the user has to a `Matrix` in time order."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, NotASearchError
from pbo_vbt.inputs.benchmark import as_benchmark, benchmark_column, stated_benchmark, with_benchmark_column
from pbo_vbt.inputs.calendar import in_time_order, refuse_dated_columns
from pbo_vbt.inputs.frames import array_as_frame, from_frame
from pbo_vbt.inputs.link import Selection, find_selection
from pbo_vbt.inputs.model import Benchmark, Matrix, MatrixSource
from pbo_vbt.inputs.portfolio import is_accessor, is_portfolio, stated_freq
from pbo_vbt.inputs.simulation import Simulation
from pbo_vbt.inputs.stacked import unstacked

_WHOLE_SEARCH = (
    "PBO audits the choice among trials, so it needs the whole search: the returns of every variant that "
    "you tried, one column each, and not only the winner's. Call it on the full grid, or gather the runs "
    "of a loop with pbo_vbt.record()."
)


def to_matrix(source: Any, screen: bool = True) -> Matrix:
    if isinstance(source, Matrix):
        matrix = source
    elif isinstance(source, pd.DataFrame | pd.Series):
        matrix = _from_returns(source, screen)
    elif is_portfolio(source):
        matrix = _from_portfolio(source, screen)
    elif is_accessor(source):
        matrix = _from_accessor(source, screen)
    elif isinstance(source, MatrixSource):
        matrix = source.to_matrix()
    else:
        matrix = replace(from_frame(array_as_frame(source)), stable=False)
    if len(matrix.labels) < 2:
        raise NotASearchError(f"Got {'one trial' if len(matrix.labels) else 'no trials'}. {_WHOLE_SEARCH}")
    if not len(matrix.index):
        raise DataError("The returns have no rows.")
    if screen:
        refuse_dated_columns(matrix.labels)
    return in_time_order(matrix) if screen else matrix


def _from_portfolio(portfolio: Any, screen: bool) -> Matrix:
    returns = portfolio.returns()
    if returns.ndim == 1:
        return from_frame(returns)
    selection = find_selection(returns)
    if selection is None:  # The plugin is not loaded, or the frame that the Portfolio caches was edited.
        selection = Selection(Simulation.of(portfolio, returns), *map(np.arange, returns.shape))
    return selection.simulation.to_matrix(returns, selection.rows, selection.trials, screen)


def _from_returns(frame: pd.DataFrame | pd.Series, screen: bool) -> Matrix:
    if screen and frame.index.nlevels > 1:
        wide, stacked = unstacked(frame)
        if wide is not frame and frame.ndim == 2 and (column := benchmark_column(frame.columns)) is not None:
            matrix = _from_returns(frame.iloc[:, np.arange(frame.shape[1]) != column], screen)
            return replace(matrix, benchmark=stated_benchmark(matrix, frame.iloc[:, column]))
        if wide is not frame:
            return replace(from_frame(wide), stacked=stacked)
    selection = find_selection(frame) if frame.ndim == 2 else None
    if selection is None:
        return with_benchmark_column(from_frame(frame))
    return selection.simulation.to_matrix(frame, selection.rows, selection.trials, screen)


def _from_accessor(accessor: Any, screen: bool) -> Matrix:
    """From `frame.vbt` or `frame.vbt.returns`, with the frequency, year and benchmark that it was given."""
    matrix = _from_returns(accessor.obj, screen)
    given = getattr(accessor, "benchmark_rets", None)
    fits = given is not None and given.shape == (len(matrix.index), len(matrix.labels))
    if fits and not _is_own(np.asarray(given), matrix.benchmark):
        matrix = replace(matrix, benchmark=as_benchmark(given, len(matrix.labels), "given"))
    freq = stated_freq(accessor.wrapper) or matrix.freq
    return replace(matrix, freq=freq, year=getattr(accessor, "year_freq", None))


def _is_own(given: np.ndarray, own: Benchmark | None) -> bool:
    """Whether an accessor's benchmark is its Portfolio's buy-and-hold, but for the bars of stop fills."""
    if own is None:
        return False
    rows = slice(None, None, 1 + len(given) // 64)
    held = own.returns[rows][:, own.columns]
    same = np.isclose(given[rows], held, rtol=0, atol=1e-12)
    return bool((4 * (same & (held != 0)).sum(axis=0) >= (held != 0).sum(axis=0)).all())
