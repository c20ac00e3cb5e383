"""From a path to the returns of a search."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.files.delimited import read_delimited
from pbo_vbt.files.frame import to_frame
from pbo_vbt.files.labels import labels_of
from pbo_vbt.files.parquet import read_parquet
from pbo_vbt.files.sheet import Column, Reading, Sheet
from pbo_vbt.inputs.portfolio import end_at_ruin

__all__ = ["Reading", "read_file", "read_search"]


def read_search(path: Path, reading: Reading, benchmark: str | None) -> tuple[Any, Any]:
    """What to audit, and the benchmark, which is named by a heading or else by a path."""
    source: Any
    if path.is_dir():
        source, column = _open_store(path, reading), None
    else:
        source, column = read_file(path, reading, benchmark)
    if benchmark is None or column is not None:
        return source, column
    if not Path(benchmark).is_file():
        raise OptionError(f"--benchmark {benchmark} is neither a column of {path} nor a file.")
    frame, _ = read_file(Path(benchmark), replace(reading, drop=(), header_rows=None))
    return source, frame.squeeze(axis=1)


def read_file(path: Path, reading: Reading, apart: str | None = None) -> tuple[pd.DataFrame, Any]:
    """The returns of the trials in a file, and those of the column headed `apart`, if there is one."""
    try:
        sheet = _read_sheet(path, reading)
        dropped = {column.position for name in reading.drop for column in _headed(sheet, name)}
        frame = to_frame([c for c in sheet.columns if c.position not in dropped], sheet.decimal, reading)
        if reading.equity:
            frame = _returns_of(frame, sheet)
        found = [at for at in frame.columns if apart in sheet.columns[at].heading]
        if len(found) > 1:
            raise DataError(f"{len(found)} columns are headed {apart!r}. --benchmark takes one, or a file.")
        if found == list(frame.columns):
            raise DataError(f"{apart!r} is the benchmark, and no column is left for the trials.")
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    column = frame.pop(found[0]) if found else None
    return frame.set_axis(labels_of([sheet.columns[at] for at in frame.columns], sheet), axis=1), column


def _open_store(path: Path, reading: Reading) -> Any:
    from pbo_vbt.trials import Trials

    if reading.equity or reading.drop:
        raise OptionError(f"--equity and --drop are for files, and {path} is a folder. Leave them out.")
    return Trials(path).to_matrix(time_axis=reading.time_axis, partial=reading.partial)


def _read_sheet(path: Path, reading: Reading) -> Sheet:
    if not path.is_file():
        raise DataError("there is no such file or trials store.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle"):
        raise DataError(
            "this is a pickle, and opening one can run any code. If you trust it, load it in Python and "
            "call .pbo() there, or save its returns with .to_parquet()."
        )
    try:
        return read_parquet(path) if magic == b"PAR1" else read_delimited(path, reading)
    except UnicodeError:
        raise DataError(
            f"this is neither Parquet nor text in {reading.encoding}. "
            "Save it as CSV or Parquet, or give its --encoding, such as cp1252 or utf-16."
        ) from None


def _headed(sheet: Sheet, name: str) -> list[Column]:
    columns = [column for column in sheet.columns if name in column.heading]
    if not columns:
        raise DataError(f"no column is headed {name!r}, so --drop cannot find it.")
    return columns


def _returns_of(equity: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    equity = equity.dropna(how="all")  # The return after a holiday is earned from the bar before it.
    values = equity.to_numpy()
    opening = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    if (unfit := (opening <= 0) | np.isinf(opening)).any():
        at = unfit.argmax()
        raise DataError(
            f"{sheet.columns[equity.columns[at]].title} starts at {opening[at]:g}, so it is no equity curve. "
            "Leave out --equity for returns; add the starting capital to cumulative profits."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        returns, _ = end_at_ruin(np.diff(values, axis=0) / values[:-1])
    return pd.DataFrame(returns, equity.index[1:], equity.columns, copy=False)
