"""Tell the titles and header rows of a text file from its data."""

import re
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.dates import LOOKS_DATED, TIME_HEADINGS
from pbo_vbt.files.numbers import as_strings, to_floats

Rows = list[list[str]]


def find_header(head: Rows, sample: Rows, decimal: str, header_rows: int | None) -> tuple[Rows, int]:
    """The header among the first rows, and how many rows are above the data. `sample` is of the data."""
    width = len(sample[0])
    # A title or a note fills a cell or two, or falls well short of the table.
    titles = _first([len(row) >= width - 1 and any(row[min(2, width - 1) :]) for row in head])
    if header_rows is None:
        rows = [(row + [""] * width)[:width] for row in head[titles:]]
        header_rows = titles + _count_header_rows(rows, sample, decimal, titles)
    if not 0 <= header_rows < len(head):
        raise DataError(f"no table starts after {header_rows} rows. Check the file, or give header_rows=N.")
    header = head[titles:header_rows] or [row for row in head[:header_rows][-1:] if any(row[2:])]
    header = header or [[""] * width]
    if len(header) == 1 and len(header[0]) == width - 1 and sample[0][-1] and _label_column([], sample) == 0:
        header = [["", *header[0]]]  # R leaves out the corner cell.
    for row in header:
        if any(row[width:]) or any(any(cells[len(row) :]) for cells in sample):
            raise DataError(
                f"the header row that starts {row[:4]} has {len(row)} cells, but the data has {width}. "
                "Mend or remove it. Numbers with a decimal comma need ';' between them."
            )
    return [(row + [""] * width)[:width] for row in header], header_rows


def _first(flags: list[bool]) -> int:
    return [*flags, True].index(True)


def _label_column(rows: Rows, sample: Rows) -> int | None:
    """The column whose dates or numbers tell the rows of data from those above them."""
    for cells in sample[-2:]:
        if (at := _first([bool(LOOKS_DATED.match(cell)) for cell in cells])) < len(cells):
            return at
    for at, cell in enumerate(rows[0] if rows else []):
        if cell.lower() in TIME_HEADINGS and re.match("[1-9]", sample[0][at]):
            return at
    cells = [row[0] for row in sample[:-1] or sample]  # The last row may be a total.
    if len(sample[0]) == 1 or not all(map(str.isdecimal, cells)):
        return None
    return 0 if {np.sign(int(b) - int(a)) for a, b in pairwise(cells)} in ({1}, {-1}) else None


def _count_header_rows(rows: Rows, sample: Rows, decimal: str, titles: int) -> int:
    """How many of `rows` are above the data. A row that could be either stops the reading."""
    at = _label_column(rows, sample)
    labels = [] if at is None else [row[at] for row in rows]
    count = _first(
        [bool(re.fullmatch(r"\W*\d[\d\W]*", label) or LOOKS_DATED.match(label)) for label in labels]
    )
    if labels and (count or LOOKS_DATED.match(labels[0])):
        # A row of data whose label is lost would pass for one more level of parameters.
        needless = count > 1 and len(set(zip(*rows[: count - 1], strict=True))) == len(sample[0])
        cells = rows[count - 1] if needless else []
        doubtful = any(re.fullmatch(r"\W*\d+[.,]\d+\W*", cell) for cell in cells)
        certain = count - (doubtful and not labels[count - 1].isidentifier())
    else:
        certain, count = _count_parameter_rows(rows, sample, decimal)
    if certain < count:
        raise DataError(
            f"the row that starts {rows[certain][:4]} could hold parameters or data. If it is data, give "
            f"header_rows={titles + certain}; if not, count the rows above the data."
        )
    return count


def _count_parameter_rows(rows: Rows, sample: Rows, decimal: str) -> tuple[int, int]:
    """How many rows are surely header, and how many may be, where no column labels the rows.

    Parameters are text, or rounder numbers than the data, and go on until they tell the trials apart.
    """
    strings = as_strings(pd.Series(chain(*rows, *sample)))
    values, is_text = (part.reshape(-1, len(sample[0])) for part in to_floats(strings, decimal))
    values = np.where(np.isfinite(values), values, 0)
    whole, short = (np.isclose(values, values.round(digits), rtol=1e-14, atol=0) for digits in (0, 6))
    data = slice(len(rows), None)
    others = is_text[data].all(axis=0) | (whole[data].all(axis=0) & (np.median(values[data], axis=0) > 0))
    trials = ~others | others.all()
    values, is_text = values[:, trials], is_text[:, trials]
    whole, short = (np.asarray(cells[:, trials].all(axis=1)) for cells in (whole, short))

    certain, possible, distinct = 0, 0, 1
    for at, (cells, following) in enumerate(pairwise(rows)):
        row, known, constant = values[at], distinct, np.ptp(values[at]) == 0
        distinct = len(set(map(tuple, np.array(rows[: at + 1], object).T[trials])))
        rounder = whole[at] > whole[data].all() or short[at] > short[data].all()
        like_next = np.allclose(values[at + 1], row, rtol=0.5)
        if is_text[at].sum() > (np.count_nonzero(row) if at else 0):
            certain = possible = at + 1
        elif not row.any():  # Nothing traded yet, or a level of zeros: pandas spells that 0, and returns 0.0.
            if set(cells) != {"0"} or following == cells:
                break
            if f"0{decimal}0" in following:
                certain = possible = at + 1
        elif constant and like_next:
            break  # The starting capital.
        elif rounder and np.mean(row != 0) >= 0.5 and (whole[at] or (distinct > known and not like_next)):
            certain = possible = at + 1
        elif (
            rounder
            or (constant and short[at])
            or whole[at] < whole[data].all()
            or (known < len(row) and (short[at] or row.min() >= 0))
        ):
            possible = at + 1
        else:
            break
    return certain, possible
