"""A benchmark, aligned with the trials by index."""

from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.matrix.labels import name_row
from pbo_vbt.matrix.levels import look_like_levels
from pbo_vbt.matrix.model import Matrix


def align_benchmark(matrix: Matrix, benchmark: Any) -> np.ndarray:
    """Rows x 1, or rows x trials. NaN where the benchmark has no return."""
    if benchmark is None and matrix.benchmark is not None:
        benchmark = matrix.benchmark()
    if benchmark is None:
        raise OptionError(
            "This metric needs a benchmark. Pass benchmark=its_returns, or audit the Portfolio."
        )
    if not isinstance(benchmark, pd.Series | pd.DataFrame):
        if np.ndim(benchmark) not in (1, 2) or len(benchmark) != len(matrix.index) or matrix.reordered:
            raise OptionError(
                f"A benchmark without an index must have one return for each of the {len(matrix.index):,} "
                "rows, and those in time order. Pass a Series to have it aligned by date."
            )
        benchmark = pd.DataFrame(
            benchmark,
            matrix.index,
            matrix.labels if np.shape(benchmark)[1:] == (len(matrix.labels),) else None,
        )
    frame = benchmark.to_frame() if isinstance(benchmark, pd.Series) else benchmark
    if frame.shape[1] != 1 and not frame.columns.equals(matrix.labels):
        raise OptionError("The benchmark must be one series, or have the same columns as the returns.")
    try:
        if len(frame) and frame.iloc[0].isna().all():  # As pct_change() leaves it.
            frame = pd.concat([frame.iloc[:1].fillna(0), frame.iloc[1:]])
        if not frame.index.equals(matrix.index):
            frame = frame.reindex(matrix.index)
        return frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise OptionError(f"The benchmark must be numbers on an index without repeats: {error}") from error


def check_benchmark(benchmark: np.ndarray, index: pd.Index, rows: np.ndarray, embargo: int | None) -> None:
    """Refuse one that misses scored rows and, unless `embargo` is None, one that is prices."""
    scored = benchmark[rows]
    if (missing := ~np.isfinite(scored).all(axis=1)).any():
        raise DataError(
            f"The benchmark has no return for {missing.sum():,} of the {len(rows):,} scored rows, first at "
            f"{name_row(index, rows[missing.argmax()])}. It is aligned by index: give it the same dates "
            "and time zone."
        )
    if embargo is not None and look_like_levels(scored[:, :1], embargo).any():
        raise DataError("The benchmark looks like prices. Pass its returns, such as prices.pct_change().")
