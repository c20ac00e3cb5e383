"""CSV and its kin. A sample of the lines shows the layout; Arrow then parses the body."""

import codecs
import csv
import re
from itertools import islice
from pathlib import Path
from statistics import mode

import pyarrow as pa
import pyarrow.csv

from pbo_vbt.errors import DataError
from pbo_vbt.files.dates import LOOKS_DATED
from pbo_vbt.files.header import Row, count_header_rows, read_header
from pbo_vbt.files.numbers import MISSING, decimal_mark
from pbo_vbt.files.sheet import Column, Reading, Sheet

FILLED_LINE = re.compile(rb'(?<![^\r\n])[ \t,;|"]*+[^\r\n]+')
HEAD_LINES = 30
SAMPLE_LINES = 12


def read_delimited(path: Path, reading: Reading) -> Sheet:
    data = _load(path, reading.encoding)
    lines = list(islice(FILLED_LINE.finditer(data), HEAD_LINES + (reading.header_rows or 0)))
    if len(lines) < 2:
        raise DataError("there are no rows of data. Export the returns again.")
    sample = _sample(data) or [lines[-1][0].decode()]
    separator = next((mark for mark in "\t;|, " if 2 * sum(mark in s for s in sample) > len(sample)), ",")
    body = [_split(line, separator) for line in sample]
    width = mode(map(len, body))
    body = [row for row in body if len(row) == width]
    head = [_split(line[0].decode(), separator) for line in lines]

    dated = [at for at in range(width) if any(LOOKS_DATED.match(row[at]) for row in body[-3:])]
    cells = (cell for row in body for cell in row)
    decimal = reading.decimal or decimal_mark(cells, usual=None if separator == ";" else ".")
    start = reading.header_rows
    if start is None:
        start = count_header_rows(head, body, dated, decimal, reading.equity)
    if not 0 <= start < len(head):
        raise DataError(
            f"no table of numbers starts after {start} rows. Check the file, or give --header-rows."
        )
    header, levels, indexed = read_header(head[:start], body, dated)

    table = _parse(data[lines[start].start() :], width, separator, decimal, dated)
    headings = zip(*header, strict=True)
    columns = [
        Column(position, heading, cells, is_index=indexed and position == 0)
        for position, (heading, cells) in enumerate(zip(headings, table.columns, strict=True))
    ]
    return Sheet(columns, levels, decimal)


def _load(path: Path, encoding: str) -> pa.Buffer:
    with pa.transcoding_input_stream(pa.input_stream(path), encoding, "utf-8") as stream:
        data = stream.read_buffer()
    return data[3:] if data[:3] == codecs.BOM_UTF8 else data


def _sample(data: pa.Buffer) -> list[str]:
    """Lines from all over the last half: the first rows of a backtest are often nothing but zeros."""
    offsets = (len(data) * (SAMPLE_LINES + step) // (2 * SAMPLE_LINES) for step in range(SAMPLE_LINES))
    found = filter(None, (FILLED_LINE.search(data, offset) for offset in offsets))
    return [line.decode() for line in {line.start(): line[0] for line in found}.values()]


def _split(line: str, separator: str) -> Row:
    try:
        return list(map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
    except csv.Error as error:
        raise DataError(f"this is no table ({error}). Save it as CSV or Parquet.") from None


def _parse(body: pa.Buffer, width: int, separator: str, decimal: str, dated: list[int]) -> pa.Table:
    """Parse straight to floats. If some cell or line resists, keep all as text for a closer look."""
    names = [str(position) for position in range(width)]
    # Each block is a chunk of every column, so a wide file is fast only in large blocks.
    read = pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(2**22, 2**12 * width), 2**28))
    parse = pyarrow.csv.ParseOptions(delimiter=separator)
    types = dict.fromkeys(names, pa.float64()) | {names[position]: pa.string() for position in dated}
    convert = pyarrow.csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=decimal)
    try:
        return pyarrow.csv.read_csv(body, read, parse, convert)
    except pa.ArrowInvalid:
        convert.column_types = dict.fromkeys(names, pa.string())
    read.use_threads = False
    parse.invalid_row_handler = lambda row: "error" if FILLED_LINE.match(row.text.encode()) else "skip"
    try:
        return pyarrow.csv.read_csv(body, read, parse, convert)
    except pa.ArrowInvalid as error:
        raise DataError(f"a line of the data does not fit the table. Mend or remove it. {error}") from None
