"""CSV and its kin. The first lines and a sample of the others show the layout; Arrow parses the body."""

import csv
import re
from contextlib import suppress
from functools import partial
from itertools import islice
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from pbo_vbt.errors import DataError
from pbo_vbt.files.header import read_header
from pbo_vbt.files.labels import Column
from pbo_vbt.files.values import DATE, MISSING, decimal_mark
from pbo_vbt.inputs.groups import ASSET_LEVELS

FILLED_LINE = re.compile(rb'(?<![^\r\n])[ \t,;|"`]*+[^\r\n]+')
SPELT = re.compile(rf"{DATE.pattern}|0\d+$")  # Dates, and tickers such as 0700, stay as they are spelt.


def read_text(data: pa.Buffer, decimal: str | None, header_rows: int | None) -> tuple[pd.DataFrame, str]:
    lines = list(islice(FILLED_LINE.finditer(data), 30 + (header_rows or 0)))
    if len(lines) < 2:
        raise DataError("there are no rows of data. Export the returns again.")
    # The sample is of the last half: the first rows of a backtest are often nothing but zeros.
    found = (FILLED_LINE.search(data, len(data) * step // 24) for step in range(12, 24))
    texts = list(dict.fromkeys(line[0].decode() for line in [*filter(None, found)] or lines[-1:]))
    top = [line[0].decode() for line in lines]
    separator = _separator(top, texts)
    split = partial(csv.reader, delimiter=separator, skipinitialspace=separator != " ")
    some = [[*map(str.strip, next(split([text])))] for text in texts]
    width = mode(map(len, some))
    sample = np.array([row for row in some if len(row) == width], object)
    decimal = decimal or decimal_mark(sample[:, :: 1 + width // 500], separator)

    reader, head, starts = split(top), [], [0]
    for row in reader:  # A quoted cell may run over several lines.
        head.append([*map(str.strip, row)])
        starts.append(reader.line_num)
    columns, header_rows = read_header(head, sample, decimal, header_rows)
    body = _parse(data[lines[starts[header_rows]].start() :], columns, sample, separator, decimal)
    if pa.binary() in body.schema.types:
        raise UnicodeError("some cells hold other bytes")
    return body.to_pandas().set_axis(columns, axis=1), decimal


def _separator(head: list[str], sample: list[str]) -> str:
    mark = next((mark for mark in "\t;|, " if 2 * sum(mark in line for line in sample) > len(sample)), ",")
    # The mark may be inside labels. Then the header lacks it, and has the commas of the data.
    commas = sample[0].count(",")
    has_comma_header = commas > 1 and any(mark not in line and line.count(",") == commas for line in head)
    commas_fit = all(line.count(",") >= commas for line in head if mark in line)  # Or that was a title.
    return "," if has_comma_header and commas_fit else mark


def _parse(
    body: pa.Buffer, columns: list[Column], sample: np.ndarray, separator: str, decimal: str
) -> pa.Table:
    names = list(map(str, range(sample.shape[1])))
    # Each block is a chunk of every column, so a wide file is fast only in large blocks.
    read = pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(2**22, 2**12 * len(names)), 2**28))
    parse = pyarrow.csv.ParseOptions(delimiter=separator)
    convert = pyarrow.csv.ConvertOptions(null_values=MISSING, decimal_point=decimal)
    spelt = {str(at): pa.string() for (_, at), cell in np.ndenumerate(sample[-2:]) if SPELT.match(cell)}
    spelt |= {str(at): pa.string() for at, column in enumerate(columns) if column.headed(ASSET_LEVELS)}
    floats = {str(at): pa.float64() for at, cell in enumerate(sample[0]) if decimal in cell}
    with suppress(pa.ArrowInvalid):  # Arrow is quickest when it is told the types.
        convert.column_types = floats | spelt
        return pyarrow.csv.read_csv(body, read, parse, convert)
    try:  # Some cell is text, or some line is blank but not empty.
        convert.column_types = spelt
        return pyarrow.csv.read_csv(pa.py_buffer(b"\n".join(FILLED_LINE.findall(body))), read, parse, convert)
    except pa.ArrowInvalid as error:
        raise DataError(f"a line of the data does not fit the table. Mend or remove it. {error}") from None
