"""A frame or an array as a `Matrix`, read in place where it holds floats."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.inputs.labels import name_row, name_trials
from pbo_vbt.inputs.model import Matrix, Reader, in_parts

COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
"""pandas copies shared data before it lets anyone edit it. Before version 3 that was only an option."""
_CONVERT_AT_ONCE = 2**23


def from_frame(frame: pd.DataFrame | pd.Series) -> Matrix:
    # While this shallow copy lives, pandas copies the data before it lets the caller edit it.
    frame = frame.to_frame() if isinstance(frame, pd.Series) else pd.DataFrame(frame, copy=False)
    # The axes are copied because their names can be set in place.
    return Matrix(frame.index.copy(), frame.columns.copy(), _reader(frame), stable=COPY_ON_WRITE)


def array_as_frame(source: Any) -> pd.DataFrame:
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
        numbers = require_numbers(frame)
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


def require_numbers(frame: pd.DataFrame) -> pd.DataFrame:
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
