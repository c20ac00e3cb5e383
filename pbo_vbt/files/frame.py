"""Sort the columns of a file into a time axis, trials, and the rest."""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pbo_vbt.errors import DataError
from pbo_vbt.files import dates
from pbo_vbt.files.numbers import to_floats
from pbo_vbt.files.sheet import Column, Reading

STRINGS = (pa.string(), pa.large_string(), pa.string_view())


def to_frame(columns: list[Column], decimal: str, reading: Reading) -> pd.DataFrame:
    """The numbers of a file, oldest row first, under the positions of their columns in the file."""
    stamps = [column for column in columns if _holds_dates(column, decimal)]
    taken = {column.position for column in stamps}
    columns = [column for column in columns if column.position not in taken]
    if not columns:
        raise DataError("no column holds numbers. Each trial needs a column of its own.")
    values, is_text = _numbers(columns, decimal)

    empty = np.isnan(values)
    filled = ~empty.all(axis=1)
    counters = [at for at, column in enumerate(columns) if _labels_rows(column, values[:, at], reading)]
    numberless = set(np.flatnonzero(empty.all(axis=0)).tolist())
    skipped = {*counters, *(at for at in numberless if _is_no_trial(columns[at], is_text[:, at]))}
    trials = [at for at in range(len(columns)) if at not in skipped]
    if not trials:
        raise DataError("no column holds returns. Check --decimal, or give --equity for equity curves.")
    for at in sorted(skipped):
        expected = _is_named_axis(columns[at]) and _is_ordered(values[filled, at])
        if is_text[:, at].any() if at in numberless else not expected:
            reason = "holds no numbers" if at in numberless else "counts or numbers the rows"
            print(f"pbo-vbt: {columns[at].title} {reason}, so it is not scored.", file=sys.stderr)
    is_text[:, sorted(skipped & numberless)] = False
    if is_text.any():
        row, at = np.argwhere(is_text)[0]
        raise DataError(
            f"{columns[at].cells[row].as_py()!r} in data row {row + 1}, {columns[at].title}, is not a number "
            f"with the decimal mark {decimal!r}. Mend it, or see --decimal, --drop and --header-rows."
        )

    frame = pd.DataFrame(values, columns=[column.position for column in columns], copy=False)
    frame = frame.iloc[:, trials]
    if reading.date_format != "none" and stamps:
        frame = _on_dates(frame, stamps, filled, reading.date_format)
    elif reading.date_format != "none" and counters:
        at = max(counters, key=lambda at: _is_time(columns[at]))
        frame = _on_numbers(frame[filled], values[filled, at], _is_time(columns[at]))
    else:
        frame = frame[filled].reset_index(drop=True)
    return frame.sort_index(kind="stable")


def _is_string(column: Column) -> bool:
    kind = column.cells.type
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in STRINGS


def _is_time(column: Column) -> bool:
    return any(map(dates.TIME_HEADING.fullmatch, column.heading))


def _is_named_axis(column: Column) -> bool:
    return column.is_index or _is_time(column)


def _holds_dates(column: Column, decimal: str) -> bool:
    if _is_string(column):
        first = [cell.strip() for cell in column.cells[:3].to_pylist() if cell]
        unknown = _is_named_axis(column) and to_floats(pa.array(first, pa.string()), decimal)[1].any()
        return bool(unknown) or any(map(dates.LOOKS_DATED.match, first))
    return pa.types.is_temporal(column.cells.type) or isinstance(column.cells.type, pa.BaseExtensionType)


def _is_no_trial(column: Column, is_text: np.ndarray) -> bool:
    """Of a column without a number: it is padding, a label or notes, not a trial that is idle or misspelt."""
    if not is_text.any():
        return not any(column.heading) or not pa.types.is_floating(column.cells.type)
    misspelt = pc.match_substring_regex(column.cells.cast(pa.string()), r"\d[.,]\d")
    return not pc.any(misspelt).as_py()


def _numbers(columns: list[Column], decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows x columns of floats, and where a cell was text."""
    values = np.empty((len(columns), len(columns[0].cells)))
    is_text = np.zeros(values.shape, bool)
    spelt = {}
    for at, column in enumerate(columns):
        kind = column.cells.type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            values[at] = column.cells.to_numpy()
        elif pa.types.is_nested(kind):
            raise DataError(f"{column.title} holds {kind}, not numbers. Leave it out with --drop.")
        else:
            spelt[at] = column.cells.cast(pa.large_string()).chunks
    if spelt:
        cells = pa.concat_arrays([chunk for chunks in spelt.values() for chunk in chunks])
        parts = (part.reshape(len(spelt), -1) for part in to_floats(cells, decimal))
        values[list(spelt)], is_text[list(spelt)] = parts
    return values.T, is_text.T


def _labels_rows(column: Column, values: np.ndarray, reading: Reading) -> bool:
    """Whether numbers are a counter, a year or an id. Scored as a trial, they would win every split."""
    if not _is_named_axis(column) and float(values[-1]) % 1 > 0:
        return False  # Most trials are cleared by one cell.
    values = values[~np.isnan(values)]
    if len(values) < 2 or column.is_index:
        return len(values) > 1
    if _is_time(column) and _is_ordered(values):
        return True
    whole = (values == values.round()).all() and values.min() >= 0
    return bool(whole and (_is_ordered(values) or (not reading.equity and np.median(values) > 0)))


def _is_ordered(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _on_dates(
    frame: pd.DataFrame, stamps: list[Column], filled: np.ndarray, date_format: str | None
) -> pd.DataFrame:
    parts = [pd.Index(column.cells.to_pandas()) for column in stamps]
    if len(parts) == 1 and not _is_string(stamps[0]) and parts[0].dtype != object:
        return frame.set_axis(parts[0])
    # A date may have its time of day in a column of its own.
    texts = sorted((part.astype(str).fillna("").str.strip() for part in parts), key=lambda t: ":" in t[0][:3])
    if len(texts) > 2 or (len(texts) == 2 and ":" not in texts[1][0][:3]):
        raise DataError(
            f"{stamps[0].title} and {stamps[1].title} both hold dates. Leave one out with --drop."
        )
    text = texts[0] if len(texts) == 1 else (texts[0] + " " + texts[1]).str.strip()
    kept = filled | (text != "")
    return frame[kept].set_axis(dates.from_text(text[kept], date_format))


def _on_numbers(frame: pd.DataFrame, numbers: np.ndarray, is_time: bool) -> pd.DataFrame:
    if np.isnan(numbers).any():
        raise DataError(f"data row {np.isnan(numbers).argmax() + 1} has no label. Remove it if it is no bar.")
    if not is_time and not _is_ordered(numbers):
        return frame.reset_index(drop=True)  # A year, an id or a counter that starts again orders nothing.
    numbers = numbers.astype(int) if (numbers == numbers.round()).all() else numbers
    return frame.set_axis(dates.from_numbers(numbers) if is_time else pd.Index(numbers))
