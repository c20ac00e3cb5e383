"""CSV and its kin. The first lines and a sample of the others show the layout; Arrow parses the body."""

import csv
import re
from contextlib import suppress
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pbo_vbt.errors import DataError
from pbo_vbt.files.dates import LOOKS_DATED
from pbo_vbt.files.header import Rows, find_header
from pbo_vbt.files.numbers import MISSING, decimal_mark
from pbo_vbt.files.table import Table

FILLED_LINE = re.compile(rb'(?<![^\r\n])[ \t,;|"`]*+[^\r\n]+')
SPELT = re.compile(rf"0\d+$ | {LOOKS_DATED.pattern}", LOOKS_DATED.flags)
HEAD_LINES, SAMPLE_LINES = 30, 12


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

    header, header_rows = find_header(head, sample, decimal, header_rows)
    headings = list(zip(*header, strict=True))
    body = _parse(data[starts[header_rows] :], sample, separator, decimal)
    if pa.binary() in body.schema.types:
        raise UnicodeError("some cells hold other bytes")
    indexed = any(header[0]) and not any(headings[0])
    return Table(headings, body.to_pandas().rename(columns=int), decimal, indexes=[0] if indexed else [])


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The cells of each row, by the line that it starts on: a quoted cell may run over several."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, start = {}, 0
    try:
        for row in reader:
            rows[start], start = list(map(str.strip, row)), reader.line_num
    except csv.Error as error:
        raise DataError(f"this is no table ({error}). Save it as CSV or Parquet.") from None
    return rows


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
