"""The table in an Excel workbook."""

import io
import re
import warnings
import zipfile
from typing import Any

import pandas as pd
import pyarrow as pa

from pbo_vbt.errors import DataError

FEWEST_ROWS = 8  # A sheet with fewer holds notes, not returns.


def sheet_as_csv(data: pa.Buffer, name: str | None) -> pa.Buffer:
    import openpyxl  # pandas and calamine would pass an error such as #DIV/0! as an empty cell.

    archive = zipfile.ZipFile(io.BytesIO(data))
    if "xl/workbook.xml" not in archive.namelist():
        raise DataError("this archive is no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
    with warnings.catch_warnings(action="ignore"):  # About styles that it cannot keep.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = [_cells(sheet, archive) for sheet in book.worksheets if name in (None, sheet.title)]
    tables = [cells for cells in sheets if len(cells) >= FEWEST_ROWS] or sheets
    if len(tables) != 1:
        raise DataError(f"its sheets are {book.sheetnames}. Name the one with the returns: sheet=NAME.")
    return pa.py_buffer(tables[0].to_csv(header=False, index=False).encode())


def _cells(sheet: Any, archive: zipfile.ZipFile) -> pd.DataFrame:
    """Without blank rows and columns, and with a label that is merged over several rows in each of them."""
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the table short.
    cells = pd.DataFrame(list(sheet.values), dtype=object).to_numpy(copy=True)
    # openpyxl lists merged cells only in its other mode, which holds an object for every cell.
    for span in re.findall(rb'mergeCell ref="([^"]+)"', archive.read(sheet._worksheet_path)):
        left, top, _, bottom = range_boundaries(span.decode())
        cells[top:bottom, left - 1 : left] = cells[top - 1 : top, left - 1 : left]
    return pd.DataFrame(cells, dtype=object).dropna(how="all").dropna(axis=1, how="all")
