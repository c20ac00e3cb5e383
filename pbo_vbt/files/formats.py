"""Open a file by its content: Parquet, an Excel workbook, or text."""

import ast
import codecs
import csv
import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pbo_vbt.errors import DataError
from pbo_vbt.files.labels import Column
from pbo_vbt.files.text import read_text
from pbo_vbt.files.workbook import sheet_as_csv


def open_table(file: Any, encoding: str, sheet: str | None, **layout: Any) -> tuple[pd.DataFrame, str]:
    """The cells of a path or an open file, each column labelled by a `Column`, and their decimal mark."""
    try:
        if isinstance(file, Path) and file.is_file():
            # Arrow unpacks .gz, .bz2 and .zst. Parquet may have such a name, and is packed inside.
            is_parquet = pa.input_stream(file, compression=None).read(4) == b"PAR1"
            data = pa.input_stream(file, compression=None if is_parquet else "detect").read_buffer()
        else:
            data = pa.py_buffer(file.read_bytes() if isinstance(file, Path) else file.read())
        if data[:4] == b"PAR1":
            return _read_parquet(data), "."
        if data[:4] == b"PK\x03\x04":
            return read_text(sheet_as_csv(data, sheet), **layout)
        if re.match(b"\x80[\x02-\x05]", data):
            raise DataError("a pickle can run any code. If you trust it, load it in Python and call .pbo().")
        text = pa.transcoding_input_stream(pa.input_stream(data), encoding, "utf-8").read_buffer()
        return read_text(text[3:] if text[:3] == codecs.BOM_UTF8 else text, **layout)
    except UnicodeError as error:
        raise DataError(
            f"this is not Parquet, xlsx or text in {encoding} ({error}). Save it as one of them, "
            "or give its encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from None
    except FileNotFoundError:
        raise DataError("there is no such file or folder.") from None
    except (pa.ArrowException, zipfile.BadZipFile, csv.Error, SyntaxError, EOFError, OSError) as error:
        raise DataError(f"this file is damaged or cannot be opened ({error}).") from None


def _read_parquet(data: pa.Buffer) -> pd.DataFrame:
    pa.array(pd.array([], "period[D]"))  # Only on their first use does pandas teach Arrow its periods.
    table = pq.ParquetFile(data).read()
    # pandas is not asked to rebuild the labels: it turns False into True, and fails on NaN.
    layout = table.schema.pandas_metadata or {}
    levels = layout.get("column_indexes") or [{}]
    names = [level.get("name") for level in levels]
    texts = [at for at, level in enumerate(levels) if level.get("pandas_type") == "unicode"]
    columns = []
    for number, name in enumerate(table.column_names, 1):
        headings = (name,) + ("",) * (len(levels) - 1)
        if len(levels) > 1 and name.startswith("("):  # The text of a tuple.
            parts = getattr(ast.parse(name, mode="eval").body, "elts", [])
            headings = tuple(str(getattr(part, "value", "nan")) for part in parts)
        columns.append(Column(headings, names, number, name in layout.get("index_columns", []), texts))
    table = table.rename_columns([str(column.number) for column in columns])
    return table.to_pandas(ignore_metadata=True, date_as_object=False).set_axis(columns, axis=1)
