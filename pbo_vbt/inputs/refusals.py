"""Numbers that are no returns: placeholders for missing data, and tables that do not run over time."""

import numpy as np

from pbo_vbt.errors import DataError
from pbo_vbt.inputs.calendar import holds_times
from pbo_vbt.inputs.labels import name_row, name_trials
from pbo_vbt.inputs.levels import look_like_levels
from pbo_vbt.inputs.model import Matrix

# As data vendors write them, and as they are once percentages have been divided by 100.
_PLACEHOLDERS = np.array([99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.99, 99999, 999999, 0.9999, 9.99])
_FEWEST_ROWS, _MOST_COLUMNS = 24, 64


def placeholder_row(returns: np.ndarray) -> int | None:
    """The first row of one series with a value such as -99.99 that lies far from all its other values."""
    sizes = np.abs(returns)
    top = np.fmax.reduce(sizes, initial=0)
    if not (np.abs(top / _PLACEHOLDERS - 1) < 1e-7).any() or ((sizes > 0.7 * top) & (sizes < top)).any():
        return None
    return int((sizes == top).argmax())


def placeholder_error(subject: str, value: float, row: str) -> str:
    return (
        f"The return of {subject} is {value:.7g} at {row}, which is how missing data is often marked. "
        "Replace that value with NaN, or with 0 if nothing was held then; screen=False scores it as it is."
    )


def refuse_placeholders(matrix: Matrix, positions: np.ndarray, values: np.ndarray) -> None:
    """`values` holds the trials at `positions`."""
    tops = np.fmax.reduce(np.abs(values), axis=0)
    for column in np.flatnonzero((np.abs(tops[:, None] / _PLACEHOLDERS - 1) < 1e-7).any(axis=1)):
        if (row := placeholder_row(values[:, column])) is not None:
            trial = name_trials(matrix.labels, positions[column])
            error = placeholder_error(trial, values[row, column], name_row(matrix.index, row))
            raise DataError(error + matrix.remedy(positions[column : column + 1]))


def refuse_table_of_figures(matrix: Matrix, positions: np.ndarray, rows: np.ndarray) -> None:
    """Refuse undated rows in which one of these columns keeps one sign, as counts and parameters do."""
    if not len(positions) or len(rows) < _FEWEST_ROWS or holds_times(matrix.index):
        return
    positions = positions[:: -(-len(positions) // _MOST_COLUMNS)]
    values = matrix.take(positions, rows)
    one_sign = (values.min(axis=0) >= 0) | (values.max(axis=0) <= 0)
    # Interest and fees keep one sign too, and are small. Prices get an error of their own.
    levels = look_like_levels(values, 0)
    figures = one_sign & (np.median(np.abs(values), axis=0) > 0.05) & ~levels
    if figures.sum() >= max(levels.sum(), 1):
        raise DataError(
            "These are no returns over time: the rows have no dates, and the values of "
            f"{name_trials(matrix.labels, positions[figures])} never change sign. A table with one row for "
            "each trial cannot be audited. Pass each trial's return on every bar, one column for each trial; "
            f"pbo_vbt.record() gathers them from an optimiser.{matrix.remedy(positions[figures])}"
        )
