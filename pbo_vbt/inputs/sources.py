"""From whatever the user has to a `Matrix` in time order."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, NotASearchError
from pbo_vbt.inputs.benchmark import as_benchmark
from pbo_vbt.inputs.calendar import in_time_order, refuse_dated_columns
from pbo_vbt.inputs.labels import name_row, name_trials
from pbo_vbt.inputs.levels import looks_like_money
from pbo_vbt.inputs.model import Matrix, MatrixSource, Reader, in_parts
from pbo_vbt.inputs.portfolio import (
    benchmark_ids,
    end_at_ruin,
    is_accessor,
    is_portfolio,
    price_ids,
    stated_freq,
)

_CONVERT_AT_ONCE = 2**23
_WHOLE_SEARCH = (
    "PBO audits the choice among trials, so it needs the whole search: the returns of every variant that "
    "you tried, one column each, and not only the winner's. Call it on the full grid, or gather the runs "
    "of a loop with pbo_vbt.record()."
)


def to_matrix(source: Any, screen: bool = True) -> Matrix:
    if isinstance(source, Matrix):
        matrix = source
    elif isinstance(source, pd.DataFrame | pd.Series):
        matrix = from_frame(source)
    elif is_portfolio(source):
        matrix = from_portfolio(source, screen)
    elif is_accessor(source):
        matrix = from_accessor(source, screen)
    elif isinstance(source, MatrixSource):
        matrix = source.to_matrix()
    else:
        matrix = replace(from_frame(_array_as_frame(source)), stable=False)
    if len(matrix.labels) < 2:
        raise NotASearchError(f"Got {'one trial' if len(matrix.labels) else 'no trials'}. {_WHOLE_SEARCH}")
    if not len(matrix.index):
        raise DataError("The returns have no rows.")
    if screen:
        refuse_dated_columns(matrix.labels)
    return in_time_order(matrix) if screen else matrix


def from_frame(frame: pd.DataFrame | pd.Series) -> Matrix:
    # While this shallow copy lives, pandas copies the data before it lets the caller edit it.
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame.copy(deep=False)
    return Matrix(frame.index, frame.columns, _reader(frame), stable=True)


def from_portfolio(portfolio: Any, screen: bool = True, **grouping: Any) -> Matrix:
    # vectorbt caches by the arguments as they are spelled, so `grouping` goes through as it came.
    return replace(
        _from_accounts(portfolio.returns(**grouping), screen),
        freq=stated_freq(portfolio.wrapper),
        price_ids=price_ids(portfolio, **grouping),
        benchmark=as_benchmark(
            held := portfolio.benchmark_returns(**grouping), held.size // len(held), "buy-and-hold"
        ),
    )


def from_accessor(accessor: Any, screen: bool = True) -> Matrix:
    """From `frame.vbt` or `frame.vbt.returns`, with the frequency, year and benchmark that it was given."""
    benchmark = getattr(accessor, "benchmark_rets", None)
    ids = None if benchmark is None else benchmark_ids(benchmark)
    # A Portfolio makes its accessor with a benchmark, and the two must give the same answer.
    accounts = ids is not None and not looks_like_money(accessor.to_2d_array()[:, :: 1 + len(ids) // 8])
    matrix = _from_accounts(accessor.obj, screen) if accounts else from_frame(accessor.obj)
    if ids is not None:
        # One benchmark for all does not show that there is one asset.
        matrix = replace(
            matrix, price_ids=ids if ids.any() else None, benchmark=as_benchmark(benchmark, len(ids), "given")
        )
    return replace(matrix, freq=stated_freq(accessor.wrapper), year=getattr(accessor, "year_freq", None))


def _from_accounts(returns: pd.DataFrame | pd.Series, screen: bool) -> Matrix:
    """Unlike P&L, the returns of an account end when it goes bust."""
    if not screen or returns.ndim == 1:
        return from_frame(returns)
    values, ruined = end_at_ruin(returns.to_numpy())
    if ruined.any():
        returns = pd.DataFrame(values, returns.index, returns.columns, copy=False)
    return replace(from_frame(returns), ruined=ruined)


def _array_as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, list | tuple):
        raise DataError(
            f"Got a {type(source).__name__}, whose items could be rows or trials. Put one trial in each "
            "column, with pd.concat(series, axis=1) or np.column_stack(arrays), or use Trials.add()."
        )
    values = np.ma.filled(source * 1.0, np.nan) if np.ma.isMaskedArray(source) else np.asarray(source)
    if values.ndim not in (1, 2):
        given = f"an array of shape {values.shape}" if values.ndim else f"a {type(source).__name__}"
        raise DataError(
            f"Got {given}. Pass a Portfolio, a DataFrame, a 2-D array of rows x trials, or Trials."
        )
    return pd.DataFrame(values, copy=False)


def _reader(frame: pd.DataFrame) -> Reader:
    """Read floats in place. Convert anything else: at once if it is small, else a part at a time."""
    small = len(frame) * len(frame.columns) <= _CONVERT_AT_ONCE
    try:
        values = frame.to_numpy() if small else np.asarray(frame, copy=False)
    except ValueError:
        values = None
    if values is None or values.dtype not in (np.float64, np.float32):
        numbers = _numbers(frame)
        values = _floats(numbers) if small else None

    def read(positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        # Referring to `frame` also keeps it alive, and with it the protection against edits.
        if values is not None:
            yield values, positions
            return
        for part in in_parts(positions, len(frame)):
            yield _floats(numbers.take(part, axis=1)), np.arange(len(part))

    return read


def _floats(frame: pd.DataFrame) -> np.ndarray:
    return frame.to_numpy(np.float64, na_value=np.nan)


def _numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Refuse columns that do not hold real numbers."""
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "fiu":
            continue
        column, trial = frame.iloc[:, position], name_trials(frame.columns, position)
        kind = pd.api.types.infer_dtype(column)
        if kind in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
            continue
        if kind.startswith(("date", "period")):
            raise DataError(f"The column of {trial} holds dates. Make it the index, with set_index().")
        if kind == "boolean":
            raise DataError(f"The column of {trial} holds True and False. Pass returns, not signals.")
        row = int((pd.to_numeric(column, errors="coerce").isna() & column.notna()).argmax())
        raise DataError(
            f"The column of {trial} holds {column.iloc[row]!r} at {name_row(frame.index, row)}, which is not "
            "a real number. Convert the column to numbers, or drop it."
        )
    return frame
