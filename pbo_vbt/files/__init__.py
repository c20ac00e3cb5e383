"""From saved files to the returns of a search."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.files.folder import side_by_side, trial_files
from pbo_vbt.files.formats import open_table
from pbo_vbt.files.labels import BENCHMARK, with_labels
from pbo_vbt.files.layouts import to_frame
from pbo_vbt.inputs.labels import as_text
from pbo_vbt.inputs.portfolio import end_at_ruin

__all__ = ["read"]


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

    Where a file can be read in two ways, the error names the option that settles it.

    Parameters
    ----------
    path : path or binary file
        CSV, Parquet or xlsx, with a column for each trial or a row for each date and trial; or a folder
        with a file for each trial.
    equity : bool
        The numbers are account values, not returns.
    benchmark : str
        The heading of the column that is the benchmark. It comes last, labelled "benchmark".
    drop : str or list of str
        Headings of columns to leave out.
    date_format : str, optional
        A `strptime` format, or "none" to ignore the dates and keep the rows as they stand.
    decimal : "." or ",", optional
        The decimal mark.
    header_rows : int, optional
        Rows above the data, with titles but not blank rows.
    sheet : str, optional
        The sheet of a workbook.
    encoding : str
        The encoding of a text file.
    """
    if decimal not in (None, ".", ","):
        raise OptionError(f"decimal must be '.' or ',', not {decimal!r}.")
    try:
        "a".encode(encoding)
    except LookupError:
        raise OptionError(f"encoding={encoding!r} is unknown. Give one such as 'cp1252'.") from None
    if isinstance(path, io.TextIOBase):
        raise OptionError("Give a path, or a file that is open in binary mode, such as sys.stdin.buffer.")
    benchmarks = {BENCHMARK, benchmark.lower()}

    def read_file(source: Any, name: str) -> tuple[pd.DataFrame, Sequence[int]]:
        try:
            table = open_table(source, encoding, sheet, decimal=decimal, header_rows=header_rows)
            for heading in [drop] if isinstance(drop, str) else drop:
                if not (columns := [at for at, cells in enumerate(table.headings) if heading in cells]):
                    raise DataError(f"no column is headed {heading!r}, so it cannot be dropped.")
                table = replace(table, body=table.body.drop(columns=columns, errors="ignore"))
            frame = to_frame(replace(table, file=name), equity, date_format, benchmarks)
            is_wide = frame.columns.names == list(table.levels)
            return _returns_of(frame) if equity else frame, table.text_levels if is_wide else ()
        except DataError as error:
            raise DataError(f"{name}: {as_text(error)}") from None

    source = Path(path).expanduser() if isinstance(path, str | os.PathLike) else path
    if isinstance(source, Path) and source.is_dir():
        frames = {file: read_file(file, as_text(file))[0] for file in trial_files(source)}
        return with_labels(side_by_side(frames, benchmarks), (), benchmark)
    name = source if isinstance(source, Path) else getattr(source, "name", "the file")
    return with_labels(*read_file(source, as_text(name)), benchmark)


def _returns_of(equity: pd.DataFrame) -> pd.DataFrame:
    if equity.index.nlevels > 1:  # Each asset has its own accounts.
        return equity.groupby(level=0).apply(lambda rows: _returns_of(rows.droplevel(0)))
    equity = equity.dropna(how="all")  # The return after a holiday is earned from the bar before it.
    values = equity.to_numpy()
    opening = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    if (unfit := (opening <= 0) | np.isinf(opening)).any():
        raise DataError(
            f"{', '.join(equity.columns[unfit][0])!r} starts at {opening[unfit][0]:g}, so it is no equity "
            "curve. Leave out equity=True for returns; add the starting capital to cumulative profits."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        returns, _ = end_at_ruin(np.diff(values, axis=0) / values[:-1])
    return pd.DataFrame(returns, equity.index[1:], equity.columns, copy=False)
