"""A folder of a store: an append-only sequence of rows, kept in checked files.

A row keeps its position for good, and a file is named by the position of its first row. So a gap in the
names reveals a lost file, and a reader's positions stay valid while others write.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from pbo_vbt.trials import files
from pbo_vbt.trials.storage import SMALL_BYTES, Storage, damaged, reading

FILE_BYTES = 32 * 2**20
"""A file is closed at this size, which bounds what a reader holds."""


class Folder:
    """`promised`, in the methods, is the number of rows that the head of the store says must be present."""

    def __init__(self, storage: Storage, name: str, schema: pa.Schema) -> None:
        self.storage, self.name, self.schema = storage, name, schema
        self._empty = schema.empty_table().drop_columns("returns")
        self._catalogs: dict[int, tuple[object, pa.Table]] = {}
        # For appending: the keys of all files but the last, where that one starts, and the file before it.
        self._closed_keys: set[str] = set()
        self._last = 0
        self._newest_closed: tuple[str, object] | None = None

    def file(self, start: int) -> str:
        return f"{self.name}/{start:010d}.arrow"

    def listing(self, promised: int) -> "Listing":
        listed = self.storage.names(self.name)
        catalogs = dict(self._walk(0, promised))
        catalog = pa.concat_tables([self._empty, *catalogs.values()])
        if strays := listed - set(map(self.file, catalogs)):
            raise damaged(self.storage, min(strays), f"the next file should be {self.file(len(catalog))}")
        return Listing(self, np.array(list(catalogs), int), catalog)

    def append(self, rows: Sequence[Any], promised: int) -> int:
        """Add the rows whose keys are not there yet, and give the new count. The caller holds the lock."""
        last_keys = self._catch_up(promised)
        new: dict[str, Any] = {}
        for row in rows:
            if row.key not in self._closed_keys:
                new.setdefault(row.key, row)
        for key in new.keys() & last_keys:
            del new[key]

        last, count = self._last, self._last + len(last_keys)
        for part in _in_files(list(new.values())):
            table = files.to_table(part, self.schema)
            # A small last file is rewritten with the next rows, so that tiny files do not pile up.
            if last_keys and table.nbytes < SMALL_BYTES > self.storage.read(self.file(last)).size:
                table = pa.concat_tables([self.verified(last), table]).combine_chunks()
            else:
                last = count
            self.storage.write(self.file(last), partial(files.write_rows, table, last))
            self._catalogs[last] = self.storage.stamp(self.file(last)), table.drop_columns("returns")
            count += len(part)
        return count

    def verified(self, start: int) -> pa.Table:
        with reading(self.storage, self.file(start)) as data:
            table = files.read_rows(data)
            files.check_returns(table)
            return files.upgraded(table, self.schema)

    def _walk(self, start: int, promised: int) -> Iterator[tuple[int, pa.Table]]:
        """The position and the catalog of each file, from one on."""
        while (stamp := self.storage.stamp(self.file(start))) or start < promised:
            seen, catalog = self._catalogs.get(start, (None, self._empty))
            if not stamp or stamp != seen:
                catalog = self._read_catalog(start)
                self._catalogs[start] = stamp, catalog
            yield start, catalog
            start += len(catalog)

    def _read_catalog(self, start: int) -> pa.Table:
        """All but the returns, copied so that the file need not stay mapped."""
        with reading(self.storage, self.file(start)) as data:
            table = files.read_rows(data)
            files.check_catalog(table, start)
            return files.upgraded(table, self.schema).drop_columns("returns").take(np.arange(len(table)))

    def _catch_up(self, promised: int) -> list[str]:
        """Note the files closed since the last append, and give the keys of the last file.

        Older files are not visited, or each save of a study would take longer than the one before.
        """
        if self._newest_closed and self.storage.stamp(self._newest_closed[0]) != self._newest_closed[1]:
            # A closed file never changes, so the directory now holds another store.
            self._closed_keys, self._last, self._newest_closed = set(), 0, None
        keys: list[str] = []
        for start, catalog in self._walk(self._last, promised):
            if start > self._last:
                self._closed_keys.update(keys)
                self._newest_closed = self.file(self._last), self._catalogs[self._last][0]
                self._last = start
            keys = catalog["key"].to_pylist()
        return keys


@dataclass(frozen=True)
class Listing:
    """The rows of a folder at one moment."""

    folder: Folder
    starts: np.ndarray
    """The position of the first row of each file."""
    catalog: pa.Table
    """Every field but the returns, one row per position."""

    def verify(self) -> None:
        """Check every stored return against its checksum."""
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda start: len(self.folder.verified(start)), self.starts))

    def read(self, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Serve rows of one time axis in the order asked, a file at a time, as a `Reader` does."""
        owners = self.starts[np.searchsorted(self.starts, positions, "right") - 1]
        edges = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
        for first, stop in pairwise(edges):
            wanted = positions[first:stop] - owners[first]
            with reading(self.folder.storage, self.folder.file(owners[first])) as data:
                offsets, values = files.flat_returns(files.read_rows(data))
                starts, stops = offsets[wanted], offsets[wanted + 1]
            bars = stops[0] - starts[0]
            if (np.diff(offsets) == bars).all():
                yield values.reshape(-1, bars).T, wanted
            else:
                yield np.array([values[start : start + bars] for start in starts]).T, np.arange(len(wanted))

    def take(self, positions: np.ndarray) -> np.ndarray:
        """Copy rows of one time axis into an array of those rows x bars."""
        return np.vstack([values.T[columns] for values, columns in self.read(positions)])


def _in_files(rows: list[Any]) -> Iterator[list[Any]]:
    first = size = 0
    for i, row in enumerate(rows):
        # The trials of one grid point stay together, so that a crash cannot leave the point half done.
        if size >= FILE_BYTES and not (getattr(row, "point", "") and row.point == rows[i - 1].point):
            yield rows[first:i]
            first, size = i, 0
        size += row.returns.nbytes
    if rows:
        yield rows[first:]
