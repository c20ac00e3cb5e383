"""Tell the titles and header rows of a text file from its data. `sample` is some rows of that data."""

import re
from itertools import pairwise

import numpy as np

from pbo_vbt.errors import DataError
from pbo_vbt.files.labels import TIME_HEADINGS, Column
from pbo_vbt.files.values import DATE, is_ordered, to_floats


def read_header(head: list, sample: np.ndarray, decimal: str, above: int | None) -> tuple[list[Column], int]:
    """The columns, from the first rows of the file, and how many of those rows are `above` the data."""
    width = sample.shape[1]
    # A title or a note fills a cell or two, or falls well short of the table.
    titles = int(np.argmax([len(row) >= width - 1 and any(row[min(2, width - 1) :]) for row in head]))
    rows = _padded(head[titles:], width)
    label = next((at for at in range(width) if _labels_rows(rows[0, at], sample[:, at], at == 0)), None)
    if above is None:
        counts = _above_returns(rows, sample, decimal) if label is None else _above_labels(rows, label)
        certain, possible = counts
        if certain < possible:
            raise DataError(
                f"the row that starts {[*rows[certain, :4]]} could hold parameters or data. If it is data, "
                f"give header_rows={titles + certain}; if not, count the rows above the data."
            )
        above = titles + certain
    if not 0 <= above < len(head):
        raise DataError(f"no table starts after {above} rows. Check the file, or give header_rows=N.")
    header = head[titles:above] or [row for row in head[:above][-1:] if any(row[2:])] or [[""] * width]
    if decimal == ",":
        header = [[re.sub(r"^(-?\d+),(\d+([eE].\d+)?)$", r"\1.\2", cell) for cell in row] for row in header]
    return _columns(header, np.vstack([rows[max(above - titles, 0) :], sample]), label), above


def _columns(header: list, sample: np.ndarray, label: int | None) -> list[Column]:
    width = sample.shape[1]
    if len(header) == 1 and len(header[0]) == width - 1 and label == 0 and any(sample[:, -1]):
        header = [["", *header[0]]]  # R leaves out the corner cell.
    for row in header:
        if any(row[width:]) or any(sample[:, len(row) :].flat):
            raise DataError(
                f"the header row that starts {row[:4]} has {len(row)} cells, but the data has {width}. "
                "Mend or remove it. Numbers with a decimal comma need ';' between them."
            )
    headings = list(map(tuple, _padded(header, width).T))
    # pandas writes the name of each level above the labels of the rows.
    has_names = len(header) > 1 and label is not None and (label == 0 or not headings[-1][-1])
    levels = [name if has_names and name.lower() not in TIME_HEADINGS else None for name in headings[0]]
    has_index = any(header[0]) and not any(headings[0])
    return [Column(cells, levels, at, has_index and at == 1) for at, cells in enumerate(headings, 1)]


def _padded(rows: list, width: int) -> np.ndarray:
    return np.array([(row + [""] * width)[:width] for row in rows], object)


def _labels_rows(top: str, cells: np.ndarray, is_first: bool) -> bool:
    """Whether a column dates the rows, or numbers them under a heading."""
    if not all(map(str.isdecimal, cells)):
        return bool(DATE.match(next(filter(None, cells), top)))
    counts = is_first and is_ordered(cells.astype(float))
    return top.lower() in TIME_HEADINGS or (counts and not top.isdecimal())


def _above_labels(rows: np.ndarray, label: int) -> tuple[int, int]:
    """How many rows are surely header, and how many may be: those above the first date or number."""
    is_data = [bool(DATE.match(cell) or re.fullmatch(r"\W*\d[\d\W]*", cell)) for cell in rows[:, label]]
    count = [*is_data, True].index(True)
    # A row of data whose label is lost would pass for one more level of parameters.
    is_spare = count > 1 and _tell_apart(rows[: count - 1]) and not rows[count - 1, label].isidentifier()
    return count - (is_spare and any(re.fullmatch(r"\W*\d+[.,]\d+\W*", c) for c in rows[count - 1])), count


def _above_returns(rows: np.ndarray, sample: np.ndarray, decimal: str) -> tuple[int, int]:
    """The same where nothing labels the rows. Parameters are text, or rounder numbers than the data."""
    data, is_note = to_floats(sample, decimal)
    # Leave out notes and counters: trials have decimals, or else losses, or else are all the numbers.
    kinds = [abs(np.modf(data)[0]) > 0, data < 0, ~is_note]
    if found := [kind.any(axis=0) for kind in kinds if kind.any()]:
        rows, data = rows[:, found[0]], data[:, found[0]]
    values, is_text = to_floats(rows, decimal)
    data_digits, may_be_accounts = _digits(data), np.mean(data > 0) > 0.9
    certain = possible = 0
    for at, (row, following) in enumerate(pairwise(values)):
        is_account = may_be_accounts and np.allclose(following, row, rtol=0.5, equal_nan=True)
        row, is_needed = row[np.isfinite(row)], not _tell_apart(rows[:at])
        digits, is_constant = _digits(row), len(set(row)) == 1
        is_round = digits < data_digits and 2 * np.count_nonzero(row) >= len(row) > 0 and not is_account
        is_level = is_round and (is_needed or not digits)
        may_be_level = (is_needed or is_constant) if digits < 2 else (is_needed and row.min() >= 0)
        if is_level or is_text[at].sum() > (np.count_nonzero(row) if at else 0):
            certain = possible = at + 1
        elif set(rows[at]) == {"0"}:  # A parameter, or a bar. pandas spells the second 0.0.
            if f"0{decimal}0" in rows[at + 1]:
                certain = possible = at + 1
        elif row.any() and not (is_constant and is_account) and (may_be_level or digits != data_digits):
            possible = at + 1
        else:
            break
    return certain, possible


def _tell_apart(rows: np.ndarray) -> bool:
    return len(set(map(tuple, rows.T))) == rows.shape[1]


def _digits(values: np.ndarray) -> int:
    """0 for whole numbers, 1 for up to six decimals, and 2 for more."""
    return sum(not np.allclose(values, values.round(n), rtol=1e-14, atol=0, equal_nan=True) for n in (0, 6))
