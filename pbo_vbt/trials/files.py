"""The Arrow files of a store: trials, benchmarks and time axes. docs/store-format.md specifies them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from pbo_vbt.errors import DataError


class StoredTrial(NamedTuple):
    """A row of a trials file."""

    levels: str
    label: str
    arguments: str
    run: int
    captured: bool
    sweep: str
    point: str
    axis: str
    prices: str
    freq: int
    year: int
    ruined: bool
    digest: str
    origin: str
    key: str
    adaptive: bool
    returns: np.ndarray


class StoredBenchmark(NamedTuple):
    """A row of a benchmarks file: the returns of holding what some trials traded."""

    axis: str
    prices: str
    key: str
    returns: np.ndarray


_ARROW_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_(), np.ndarray: pa.large_list(pa.float64())}
TRIALS, BENCHMARKS = (
    pa.schema({name: _ARROW_TYPES[kind] for name, kind in row.__annotations__.items()})
    for row in (StoredTrial, StoredBenchmark)
)
_ADAPTIVE = TRIALS.get_field_index("adaptive")
_VERSION_1_TRIALS = TRIALS.remove(_ADAPTIVE)


def to_table(rows: Sequence[Any], schema: pa.Schema) -> pa.Table:
    *fields, returns = zip(*rows, strict=True)
    offsets = np.cumsum([0, *map(len, returns)])
    # `np.concatenate` lets go of the GIL for each trial, and a background save would wait to regain it.
    values = np.frombuffer(b"".join(returns), np.float64)
    return pa.table([*fields, pa.LargeListArray.from_arrays(offsets, values)], schema=schema)


def write_rows(table: pa.Table, start: int, file: pa.NativeFile) -> None:
    """Write a table of one chunk."""
    checksums = {"catalog": _catalog_checksum(table, start), "returns": _returns_checksum(table)}
    _write(table.replace_schema_metadata(checksums), file)


def read_rows(data: pa.Buffer) -> pa.Table:
    """A view of the file that is safe to touch, but not yet known to be right."""
    table = pa.ipc.open_file(data).read_all()
    if table.schema not in (TRIALS, BENCHMARKS, _VERSION_1_TRIALS):
        raise ValueError("its columns are not those of a store's file")
    table.validate(full=True)
    return table


def upgraded(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with all the columns of its folder. Version 1 did not note adaptive trials."""
    if table.schema == _VERSION_1_TRIALS:
        table = table.add_column(_ADAPTIVE, "adaptive", pa.repeat(False, len(table)))
    if table.schema != schema:
        raise ValueError("it belongs in another folder")
    return table


def check_catalog(table: pa.Table, start: int) -> None:
    if _catalog_checksum(table, start).encode() != table.schema.metadata[b"catalog"]:
        raise ValueError("its labels do not match their checksum")


def check_returns(table: pa.Table) -> None:
    if _returns_checksum(table).encode() != table.schema.metadata[b"returns"]:
        raise ValueError("its returns do not match their checksum")


def flat_returns(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Where each trial starts, and the returns of all trials end to end. Neither is a copy."""
    returns = table["returns"].chunk(0)
    return returns.offsets.to_numpy(), returns.values.to_numpy()


def axis_file(index: pd.Index) -> pa.Buffer:
    try:
        table = pa.Table.from_pandas(pd.DataFrame(index=index), preserve_index=True)
    except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
        raise DataError(
            f"The index of the returns cannot be stored: {error}. Give it numbers, or dates in UTC or a "
            "named time zone."
        ) from error
    file = pa.BufferOutputStream()
    freq = index.freqstr if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) else None
    _write(table.replace_schema_metadata({**table.schema.metadata, "freq": freq or ""}), file)
    return file.getvalue()


def read_axis(data: pa.Buffer) -> pd.Index:
    table = pa.ipc.open_file(data.to_pybytes()).read_all()
    index = table.to_pandas().index
    if isinstance(index, pd.DatetimeIndex) and (zone := table.field(0).type.tz or "").startswith(("+", "-")):
        index = index.tz_convert(zone)  # Under pandas 2, Arrow gives the offset a type from pytz.
    if freq := table.schema.metadata[b"freq"].decode():
        with suppress(ValueError):  # The name of a custom calendar does not list its holidays.
            index = type(index)(index, freq=freq)
    return index


def _write(table: pa.Table, file: pa.NativeFile) -> None:
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _catalog_checksum(table: pa.Table, start: int) -> str:
    # A cast lets go of the GIL even if there is nothing to do, and a background save would wait to regain it.
    columns = table.drop_columns("returns").columns
    fields = [column if column.type == pa.string() else column.cast(pa.string()) for column in columns]
    lines = pc.binary_join_element_wise(*fields, "\t").to_pylist()
    return xxhash.xxh3_64_hexdigest("\n".join([str(start), *lines]).encode())


def _returns_checksum(table: pa.Table) -> str:
    offsets, values = flat_returns(table)
    checksum = xxhash.xxh3_64(offsets.data)
    checksum.update(values.data)
    return checksum.hexdigest()
