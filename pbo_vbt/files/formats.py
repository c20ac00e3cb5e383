"""Open a file by its content: Parquet, an Excel workbook, or text."""

import ast
import codecs
import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pbo_vbt.errors import DataError
from pbo_vbt.files.table import Table
from pbo_vbt.files.text import read_text

FEWEST_ROWS = 8
"""A sheet with fewer holds notes, not returns."""


def open_table(source: Any, encoding: str, sheet: str | None, **layout: Any) -> Table:
    """`source` is a path or an open file. `layout` goes to `read_text`."""
    if isinstance(source, Path) and not source.exists():
        raise DataError("there is no such file or folder.")
    try:
        if isinstance(source, Path) and source.is_file():
            data = pa.input_stream(source).read_buffer()  # It unpacks .gz, .bz2 and .zst.
        else:
            data = pa.py_buffer(source.read_bytes() if isinstance(source, Path) else source.read())
        if data[:4] == b"PAR1":
            return _read_parquet(data)
        if data[:4] == b"PK\x03\x04":
            return read_text(_sheet_as_csv(data, sheet), **layout)
        if data[:1] == b"\x80":
            raise DataError(
                "this is a pickle, and opening one can run any code. If you trust it, load it in Python and "
                "call .pbo() there, or save its returns with .to_parquet()."
            )
        text = pa.transcoding_input_stream(pa.input_stream(data), encoding, "utf-8").read_buffer()
        return read_text(text[3:] if text[:3] == codecs.BOM_UTF8 else text, **layout)
    except UnicodeError as error:
        raise DataError(
            f"this is not Parquet, xlsx or text in {encoding} ({error}). Save it as one of them, "
            "or give its encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from None
    except (pa.ArrowException, zipfile.BadZipFile, SyntaxError, OSError) as error:
        raise DataError(f"this file is damaged or cannot be opened ({error}).") from None


def _read_parquet(data: pa.Buffer) -> Table:
    # pandas is not asked to rebuild the labels: it turns False into True, and fails on NaN.
    table = pq.ParquetFile(data).read()
    layout, names = table.schema.pandas_metadata or {}, table.column_names
    levels = layout.get("column_indexes") or [{}]
    table = table.rename_columns(list(map(str, range(len(names)))))
    return Table(
        [_heading(name, len(levels)) for name in names],
        table.to_pandas(ignore_metadata=True, date_as_object=False).rename(columns=int),
        indexes=[at for at, name in enumerate(names) if name in layout.get("index_columns", [])],
        levels=[level.get("name") for level in levels],
        text_levels=[row for row, level in enumerate(levels) if level.get("pandas_type") == "unicode"],
    )


def _heading(name: str, depth: int) -> tuple[str, ...]:
    """pandas stores a label of several levels as the text of a tuple."""
    if depth > 1 and name.startswith("("):
        parts = getattr(ast.parse(name, mode="eval").body, "elts", [])
        return tuple(str(part.value) if isinstance(part, ast.Constant) else "nan" for part in parts)
    return (name,) + ("",) * (depth - 1)


def _sheet_as_csv(data: pa.Buffer, name: str | None) -> pa.Buffer:
    # pandas and calamine would pass an error such as #DIV/0! as an empty cell.
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # About styles that it cannot keep.
        if "xl/workbook.xml" not in zipfile.ZipFile(io.BytesIO(data)).namelist():
            raise DataError("this archive is no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the table short.
            if name in (None, sheet.title):
                sheets[sheet.title] = pd.DataFrame(list(sheet.values), dtype=object).dropna(how="all")
    tables = [cells for cells in sheets.values() if len(cells) >= FEWEST_ROWS] or list(sheets.values())
    if len(tables) != 1:
        raise DataError(f"its sheets are {book.sheetnames}. Name the one with the returns: sheet=NAME.")
    return pa.py_buffer(tables[0].dropna(axis=1, how="all").to_csv(header=False, index=False).encode())
