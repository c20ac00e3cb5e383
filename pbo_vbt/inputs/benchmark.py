"""A benchmark, aligned with the trials by index."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.labels import name_row
from pbo_vbt.inputs.levels import look_like_levels
from pbo_vbt.inputs.model import Benchmark, Matrix, in_parts
from pbo_vbt.inputs.refusals import placeholder_error, placeholder_row
from pbo_vbt.inputs.stacked import for_each_trial

_ROUNDING = 1e-11


def stated_benchmark(matrix: Matrix, option: Any) -> Benchmark | None:
    """The one given as `benchmark=`, or else the source's own. None for False, or where there is neither."""
    if option is None or option is False:
        return matrix.benchmark if option is None else None
    return as_benchmark(_aligned(matrix, option), len(matrix.labels), "given")


def benchmark_column(labels: pd.Index) -> int | None:
    """The position of the column headed "benchmark". If several are, that is a value of a parameter."""
    headings = labels.levels[0] if isinstance(labels, pd.MultiIndex) else labels
    if headings.dtype.kind != "O" or "benchmark" not in map(str.lower, map(str, headings.tolist())):
        return None
    found = [
        at for at, heading in enumerate(labels.get_level_values(0)) if str(heading).lower() == "benchmark"
    ]
    return found[0] if len(found) == 1 else None


def with_benchmark_column(matrix: Matrix) -> Matrix:
    """Take such a column out of the trials, and make it the matrix's own benchmark."""
    labels = matrix.labels
    if (column := benchmark_column(labels)) is None:
        return matrix
    trials, held = np.delete(np.arange(len(labels)), column), matrix.take(np.array([column]))
    held[:1] = np.nan_to_num(held[:1])  # As pct_change() leaves it.
    levels = [labels[trials].get_level_values(level).infer_objects() for level in range(labels.nlevels)]
    return replace(
        matrix,
        labels=pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0],
        read=lambda positions: matrix.read(trials[positions]),
        benchmark=as_benchmark(held, len(trials), "given"),
        price_ids=None if matrix.price_ids is None else matrix.price_ids[trials],
        ruined=None if matrix.ruined is None else matrix.ruined[trials],
        remedy=lambda positions: matrix.remedy(trials[positions]),
    )


def as_benchmark(returns: Any, n_trials: int, name: str) -> Benchmark:
    """From rows x 1, or rows x trials. Columns that differ by rounding alone are merged."""
    returns = np.asarray(returns, np.float64).reshape(len(returns), -1)
    if returns.shape[1] == 1:
        return Benchmark(returns, np.zeros(n_trials, np.intp), name)
    weights = np.sin(np.arange(1, len(returns) + 1) ** 2.0)
    with np.errstate(all="ignore"):
        prints = weights @ returns
        for part in in_parts(np.flatnonzero(~np.isfinite(prints)), len(returns)):
            prints[part] = weights @ np.where(np.isfinite(returns[:, part]), returns[:, part], np.pi)
    order, ids = prints.argsort(), np.empty(n_trials, np.intp)
    ids[order] = np.r_[0, np.cumsum(np.diff(prints[order]) > _ROUNDING)]
    ids = pd.factorize(ids)[0]
    return Benchmark(returns[:, np.unique(ids, return_index=True)[1]], ids, name)


def _aligned(matrix: Matrix, benchmark: Any) -> np.ndarray:
    """Rows x 1, or rows x trials. NaN where the benchmark has no return."""
    if matrix.index.nlevels == 1 and isinstance(getattr(benchmark, "index", None), pd.MultiIndex):
        benchmark = for_each_trial(benchmark, matrix)
    if not isinstance(benchmark, pd.Series | pd.DataFrame):
        if np.ndim(benchmark) not in (1, 2) or len(benchmark) != len(matrix.index) or matrix.reordered:
            raise OptionError(
                f"A benchmark without an index must have one return for each of the {len(matrix.index):,} "
                "rows, and those in time order. Pass a Series to have it aligned by date."
            )
        index, fits = matrix.index, np.shape(benchmark)[1:] == (len(matrix.labels),)
    else:
        index, fits = benchmark.index, benchmark.ndim == 2 and benchmark.columns.equals(matrix.labels)
    width = math.prod(np.shape(benchmark)[1:])
    if width != 1 and not fits:
        raise OptionError("The benchmark must be one series, or have the same columns as the returns.")
    try:
        values = _floats(benchmark).reshape(len(index), width)
        if len(values) and np.isnan(values[0]).all():  # As pct_change() leaves it.
            values = np.vstack([np.zeros(width), values[1:]])
        if not index.equals(matrix.index):
            values = pd.DataFrame(values, index, copy=False).reindex(matrix.index).to_numpy()
        return values
    except (TypeError, ValueError) as error:
        raise OptionError(f"The benchmark must be numbers on an index without repeats: {error}") from error


def _floats(benchmark: Any) -> np.ndarray:
    values = benchmark.to_numpy() if isinstance(benchmark, pd.Series | pd.DataFrame) else benchmark
    if type(values) is not np.ndarray or values.dtype.kind != "f":
        values = pd.DataFrame(values).astype(object).fillna(np.nan).to_numpy()
    return values.astype(np.float64, copy=False)


def check_benchmark(scored: np.ndarray, index: pd.Index, rows: np.ndarray, embargo: int | None) -> None:
    """Refuse gaps in its scored rows and, unless `embargo` is None, prices in place of returns."""
    if (missing := ~np.isfinite(scored).all(axis=1)).any():
        raise DataError(
            f"The benchmark has no return for {missing.sum():,} of the {len(rows):,} scored rows, first at "
            f"{name_row(index, rows[missing.argmax()])}. It is aligned by index: give it the same dates "
            "and time zone."
        )
    if embargo is not None and (row := placeholder_row(scored[:, 0])) is not None:
        raise DataError(placeholder_error("the benchmark", scored[row, 0], name_row(index, rows[row])))
    if embargo is not None and look_like_levels(scored[:, :1], embargo).any():
        raise DataError("The benchmark looks like prices. Pass its returns, such as prices.pct_change().")
