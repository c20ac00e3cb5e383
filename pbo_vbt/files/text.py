"""CSV and its kin. The first lines and a sample of the others show the layout; Arrow parses the body."""

import csv
import re
from contextlib import suppress
from itertools import chain, islice, pairwise
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from pbo_vbt.errors import DataError
from pbo_vbt.files.dates import LOOKS_DATED, TIME_HEADINGS
from pbo_vbt.files.numbers import MISSING, TEXT, decimal_mark, to_floats
from pbo_vbt.files.table import Table

FILLED_LINE = re.compile(rb'(?<![^\r\n])[ \t,;|"`]*+[^\r\n]+')
SPELT = re.compile(rf"0\d+$ | {LOOKS_DATED.pattern}", LOOKS_DATED.flags)
HEAD_LINES, SAMPLE_LINES = 30, 12
Rows = list[list[str]]


def read_text(data: pa.Buffer, decimal: str | None, header_rows: int | None) -> Table:
    lines = list(islice(FILLED_LINE.finditer(data), HEAD_LINES + (header_rows or 0)))
    if len(lines) < 2:
        raise DataError("there are no rows of data. Export the returns again.")
    # The sample is of the last half: the first rows of a backtest are often nothing but zeros.
    offsets = np.linspace(len(data) / 2, len(data), SAMPLE_LINES, endpoint=False, dtype=int)
    found = {line.start(): line[0] for at in offsets if (line := FILLED_LINE.search(data, at))}
    texts = [line.decode() for line in found.values() or [lines[-1][0]]]
    separator = next((mark for mark in "\t;|, " if 2 * sum(mark in t for t in texts) > len(texts)), ",")
    sample = [row for text in texts for row in _split([text], separator).values()]
    records = _split([line[0].decode() for line in lines], separator)
    head, starts = list(records.values()), [lines[at].start() for at in records]
    width = mode(map(len, sample))
    sample = [row for row in sample if len(row) == width]
    decimal = decimal or decimal_mark(sample, usual=None if separator == ";" else ".")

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
    headings = list(zip(*((row + [""] * width)[:width] for row in header), strict=True))
    body = _parse(data[starts[header_rows] :], sample, separator, decimal)
    if pa.binary() in body.schema.types:
        raise UnicodeError("some cells hold other bytes")
    indexed = any(header[0]) and not any(headings[0])
    return Table(headings, body.to_pandas().rename(columns=int), decimal, indexes=[0] if indexed else [])


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The cells of each row, by the line that it starts on: a quoted cell may run over several."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    try:
        return {
            at: list(map(str.strip, row))
            for at, row in zip(iter(lambda: reader.line_num, None), reader, strict=False)
        }
    except csv.Error as error:
        raise DataError(f"this is no table ({error}). Save it as CSV or Parquet.") from None


def _first(flags: list[bool]) -> int:
    return [*flags, True].index(True)


def _label_column(rows: Rows, sample: Rows) -> int | None:
    """The column whose dates or numbers tell the rows of data from those above them."""
    for cells in sample[-2:]:
        if (at := _first([bool(LOOKS_DATED.match(cell)) for cell in cells])) < len(cells):
            return at
    for row in rows[:1]:
        if (at := _first([cell.lower() in TIME_HEADINGS for cell in row])) < len(row):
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
    strings = pd.Series(chain(*rows, *sample), dtype=TEXT)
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
        if is_text[at].sum() > (np.count_nonzero(row) if at else 0):
            certain = possible = at + 1
        elif not row.any():  # Nothing traded yet, or a level of zeros: pandas spells that 0, and returns 0.0.
            if set(cells) != {"0"} or following == cells:
                break
            if f"0{decimal}0" in following:
                certain = possible = at + 1
        elif constant and np.allclose(values[at + 1], row, rtol=0.5):
            break  # The starting capital.
        elif rounder and np.mean(row != 0) >= 0.5 and (distinct > known or whole[at]):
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


def _parse(body: pa.Buffer, sample: Rows, separator: str, decimal: str) -> pa.Table:
    names = list(map(str, range(len(sample[0]))))
    # Each block is a chunk of every column, so a wide file is fast only in large blocks.
    read = pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(2**22, 2**12 * len(names)), 2**28))
    parse = pyarrow.csv.ParseOptions(delimiter=separator)
    convert = pyarrow.csv.ConvertOptions(null_values=MISSING, decimal_point=decimal)
    # Dates, and tickers such as 0700, stay as they are spelt.
    spelt = {
        names[at]: pa.string() for row in sample[-2:] for at, cell in enumerate(row) if SPELT.match(cell)
    }
    floats = {names[at]: pa.float64() for at, cell in enumerate(sample[0]) if decimal in cell}
    with suppress(pa.ArrowInvalid):  # Arrow is quickest when it is told the types.
        convert.column_types = floats | spelt
        return pyarrow.csv.read_csv(body, read, parse, convert)
    try:  # Some cell is text, or some line is blank but not empty.
        convert.column_types = spelt
        return pyarrow.csv.read_csv(pa.py_buffer(b"\n".join(FILLED_LINE.findall(body))), read, parse, convert)
    except pa.ArrowInvalid as error:
        raise DataError(f"a line of the data does not fit the table. Mend or remove it. {error}") from None
