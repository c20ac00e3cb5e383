"""Tell the titles and header rows of a CSV file from its data."""

from itertools import compress, pairwise

import numpy as np
import pyarrow as pa

from pbo_vbt.errors import DataError
from pbo_vbt.files.dates import LOOKS_DATED, TIME_HEADING
from pbo_vbt.files.numbers import to_floats

Row = list[str]


def count_header_rows(head: list[Row], body: list[Row], dated: list[int], decimal: str, equity: bool) -> int:
    """How many of the first rows are above the data. `body` is a sample of the data."""
    width = len(body[0])
    titles = _count_titles(head, width)
    rows = [(row + [""] * width)[:width] for row in head[titles:]]
    if dated:
        return titles + _count_until([bool(LOOKS_DATED.match(row[dated[0]])) for row in rows])
    if _counts_rows(body) and (labelled := _count_until([row[0].isdigit() for row in rows])):
        return titles + labelled
    certain, possible = _count_parameter_rows(rows, body, decimal, equity)
    if certain < possible:
        raise DataError(
            f"the row that starts {', '.join(rows[certain][:4])} could hold parameters or data. If it is "
            f"data, give --header-rows {titles + certain}; if not, count the rows above the data."
        )
    return titles + certain


def read_header(rows: list[Row], body: list[Row], dated: list[int]) -> tuple[list[Row], list, bool]:
    """The header rows, their names, and whether the first column labels the rows."""
    width = len(body[0])
    rows = rows[_count_titles(rows, width) :] or [row for row in rows[-1:] if any(row[2:])]
    if not rows:
        return [[""] * width], [None], False
    indexed = 0 in dated or (_counts_rows(body) and not rows[0][0].isdigit())
    if indexed and len(rows) > 1 and not any(rows[-1][1:]):
        rows = rows[:-1]  # pandas gives the name of the index a row of its own.
    if len(rows) == 1 and len(rows[0]) == width - 1 and indexed and body[0][-1]:
        rows = [["", *rows[0]]]  # R leaves out the corner cell.
    for row in rows:
        if any(row[width:]) or any(cells[at] for cells in body for at in range(len(row), width)):
            raise DataError(
                f"the header row that starts {', '.join(row[:4])} has {len(row)} cells, but the data has "
                f"{width}. Mend or remove it. Numbers with a decimal comma need ';' between them."
            )
    rows = [(row + [""] * width)[:width] for row in rows]
    if len(rows) == 1:
        return rows, [None], not rows[0][0]
    names = [row[0] if indexed and not TIME_HEADING.fullmatch(row[0]) else "" for row in rows]
    return rows, [name or None for name in names], indexed


def _count_until(flags: list[bool]) -> int:
    return [*flags, True].index(True)


def _count_titles(rows: list[Row], width: int) -> int:
    """A title or a note at the top fills a cell or two, or falls well short of the table."""
    return _count_until([len(row) >= width - 1 and any(row[min(2, width - 1) :]) for row in rows])


def _counts_rows(body: list[Row]) -> bool:
    cells = [row[0] for row in body[:-1] or body]  # The last row may be a total.
    if len(body[0]) == 1 or not all(map(str.isdecimal, cells)):
        return False
    return {np.sign(int(later) - int(cell)) for cell, later in pairwise(cells)} in ({1}, {-1})


def _count_parameter_rows(rows: list[Row], body: list[Row], decimal: str, equity: bool) -> tuple[int, int]:
    """How many rows are surely header, and how many may be, where no column labels the rows.

    Parameters are text, or rounder numbers than the data, and go on until they tell the trials apart.
    """
    cells = pa.array([cell for row in rows + body for cell in row], pa.string())
    values, is_text = (part.reshape(len(rows + body), -1) for part in to_floats(cells, decimal))
    is_number = np.isfinite(values)
    values = np.where(is_number, values, 0)
    data = values[len(rows) :]
    others = is_text[len(rows) :].all(axis=0) | (_is_round(data, 0).all(axis=0) & (np.median(data, 0) > 0))
    trials = ~others | others.all()
    values, is_text, is_number, data = (part[:, trials] for part in (values, is_text, is_number, data))
    whole_data, short_data = _is_round(data, 0).all(), _is_round(data, 6).all()

    certain, possible, distinct = 0, 0, 1
    for at, row in enumerate(values[: len(rows)]):
        known, distinct = distinct, len(set(compress(zip(*rows[: at + 1], strict=True), trials)))
        whole, short, constant = _is_round(row, 0).all(), _is_round(row, 6).all(), np.ptp(row) == 0
        rounder = (whole and not whole_data) or (short and not short_data)
        if is_text[at].sum() > (is_number[at].sum() if at else 0):
            certain = possible = at + 1
        elif not row.any():
            # Nothing traded yet, unless this is a level of zeros: then the next row is spelt otherwise.
            following = next(iter(rows[at + 1 :]), [])
            if set(rows[at]) != {"0"} or following == rows[at]:
                break
            if f"0{decimal}0" in following:
                certain = possible = at + 1
        elif equity and constant and np.allclose(values[at + 1], row, rtol=0.5):
            break  # The starting capital.
        elif rounder and np.mean(row != 0) >= 0.5 and (distinct > known or (whole and not equity)):
            certain = possible = at + 1
        elif (
            rounder
            or (constant and short)
            or whole < whole_data
            or (known < len(row) and (short or row.min() >= 0))
        ):
            possible = at + 1
        else:
            break
    return certain, possible


def _is_round(values: np.ndarray, decimals: int) -> np.ndarray:
    return np.isclose(values, values.round(decimals), rtol=1e-14, atol=0)
