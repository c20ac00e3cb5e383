"""The table in an Excel workbook."""

import io
import warnings
import zipfile

import pandas as pd
import pyarrow as pa

from pbo_vbt.errors import DataError

FEWEST_ROWS = 8  # A sheet with fewer holds notes, not returns.


def sheet_as_csv(data: pa.Buffer, name: str | None) -> pa.Buffer:
    import openpyxl  # pandas and calamine would pass an error such as #DIV/0! as an empty cell.

    if "xl/workbook.xml" not in zipfile.ZipFile(io.BytesIO(data)).namelist():
        raise DataError("this archive is no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
    with warnings.catch_warnings(action="ignore"):  # About styles that it cannot keep.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = []
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the table short.
            if name in (None, sheet.title):
                sheets.append(pd.DataFrame(list(sheet.values), dtype=object).dropna(how="all"))
    tables = [cells for cells in sheets if len(cells) >= FEWEST_ROWS] or sheets
    if len(tables) != 1:
        raise DataError(f"its sheets are {book.sheetnames}. Name the one with the returns: sheet=NAME.")
    return pa.py_buffer(tables[0].dropna(axis=1, how="all").to_csv(header=False, index=False).encode())
