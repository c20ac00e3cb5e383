"""From saved files to the returns of a search."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.files.columns import Columns
from pbo_vbt.files.folder import read_folder
from pbo_vbt.files.formats import open_table
from pbo_vbt.files.labels import BENCHMARK, with_labels
from pbo_vbt.files.layouts import to_frame
from pbo_vbt.inputs.labels import as_text
from pbo_vbt.inputs.portfolio import end_at_ruin


def read(
    path: str | os.PathLike | BinaryIO,
    *,
    equity: bool = False,
    benchmark: str = BENCHMARK,
    drop: str | Sequence[str] = (),
    date_format: str | None = None,
    decimal: str | None = None,
    header_rows: int | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """The returns of a saved search, ready for `.pbo()`: a row for each bar, a column for each trial.

    Parameters
    ----------
    path : path or binary file
        CSV, Parquet or xlsx, wide or long; or a folder with a file for each trial.
    equity : bool
        The numbers are account values, not returns.
    benchmark, drop : str
        The heading of the benchmark, which then comes last, and those of columns to leave out.
    date_format, decimal, header_rows, sheet, encoding
        For a file that can be read in two ways. Its error names the option that settles it.
    """
    if decimal not in (None, ".", ","):
        raise OptionError(f"decimal must be '.' or ',', not {decimal!r}.")
    try:
        "a".encode(encoding)
    except LookupError:
        raise OptionError(f"encoding={encoding!r} is unknown. Give one such as 'cp1252'.") from None
    if header_rows is not None and header_rows < 0:
        raise OptionError(f"header_rows={header_rows} must be 0 or more.")
    if not isinstance(path, str | os.PathLike) and (hasattr(path, "encoding") or not hasattr(path, "read")):
        raise OptionError("Give one path, or a file that is open in binary mode, such as sys.stdin.buffer.")
    benchmark = str(benchmark)
    benchmarks = {BENCHMARK, benchmark.lower()}

    def read_file(file: Any) -> pd.DataFrame:
        try:
            table, mark = open_table(file, encoding, sheet, decimal=decimal, header_rows=header_rows)
            for heading in map(str, np.ravel(drop)):
                if not (columns := [column for column in table if heading in column.headings]):
                    raise DataError(f"no column is headed {heading!r}, so it cannot be dropped.")
                table = table.drop(columns=columns)
            frame = to_frame(Columns(table, mark, equity, date_format), equity, benchmarks)
            return _returns_of(frame) if equity else frame
        except DataError as error:
            name = file if isinstance(file, Path) else getattr(file, "name", "the file")
            raise DataError(as_text(f"{name}: {error}")) from None

    source = Path(path).expanduser() if isinstance(path, str | os.PathLike) else path
    if isinstance(source, Path) and source.is_dir():
        return with_labels(read_folder(source, read_file, benchmarks), benchmark)
    return with_labels(read_file(source), benchmark)


def _returns_of(equity: pd.DataFrame) -> pd.DataFrame:
    equity = equity.dropna(how="all")  # The return after a holiday is earned from the bar before it.
    if equity.empty:
        raise DataError("there are no account values. Export them again.")
    if equity.index.nlevels > 1:  # Each asset has its own accounts.
        return equity.groupby(level=0).apply(lambda rows: _returns_of(rows.droplevel(0)))
    values = equity.to_numpy()
    opening = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    if (unfit := (opening <= 0) | np.isinf(opening)).any():
        raise DataError(
            f"{equity.columns[unfit][0].name!r} starts at {opening[unfit][0]:g}, so it is no equity curve. "
            "Leave out equity=True for returns; add the starting capital to cumulative profits."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        returns, _ = end_at_ruin(np.diff(values, axis=0) / values[:-1])
    return pd.DataFrame(returns, equity.index[1:], equity.columns, copy=False)
