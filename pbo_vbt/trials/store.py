"""An append-only sequence of trials, kept in checked files.

A trial keeps its position for good, and a file is named by the position of its first trial. So a gap in the
names reveals a lost file, and a reader's positions stay valid while others write.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from pbo_vbt.errors import StoreError
from pbo_vbt.trials import files
from pbo_vbt.trials.batch import Row
from pbo_vbt.trials.media import Directory, Memory

VERSION = 1
HEAD = "store.json"
FILE_BYTES = 32 * 2**20
"""A file is closed at this size, which bounds what a reader holds."""
SMALL_BYTES = 2**20
"""A last file under this size is rewritten with the next trials, so that tiny files do not pile up."""


@dataclass(frozen=True)
class Snapshot:
    """A store at one moment."""

    head: dict[str, Any]
    starts: np.ndarray
    catalog: pa.Table
    """Every field but the returns, one row per position."""


class Store:
    def __init__(self, medium: Directory | Memory) -> None:
        self.medium = medium
        self._catalogs: dict[str, tuple[object, pa.Table]] = {}
        # For appending: the keys of all files but the last, where that one starts, and the file before it.
        self._closed_keys: set[str] = set()
        self._last = 0
        self._newest_closed: tuple[str, object] | None = None

    def snapshot(self) -> Snapshot:
        # The head is written last and read first, so it never promises a file that is yet to come.
        head = self._read_head()
        listed = self.medium.names("trials")
        catalogs = dict(self._walk(0, head))
        catalog = pa.concat_tables([files.NO_TRIALS, *catalogs.values()])
        if strays := listed - set(map(_name, catalogs)):
            raise self._damaged(min(strays), f"the next file should be {_name(len(catalog))}")
        return Snapshot(head, np.array(list(catalogs), int), catalog)

    def append(self, rows: Sequence[Row], axes: Mapping[str, pa.Buffer]) -> None:
        """Add the rows that are not there yet. With none, only create the store."""
        with self.medium.writing():
            head = self._read_head()
            last_keys = self._catch_up(head)
            if not head["trials"] or axes.keys() - head["axes"]:
                for axis in axes.keys() - head["axes"]:
                    self.medium.write(f"axes/{axis}.arrow", methodcaller("write", axes[axis]))
                    head["axes"][axis] = xxh3_64_hexdigest(axes[axis])
                self._write_head(head)

            new: dict[str, Row] = {}
            for row in rows:
                if row.key not in self._closed_keys:
                    new.setdefault(row.key, row)
            for key in new.keys() & last_keys:
                del new[key]

            last, count = self._last, self._last + len(last_keys)
            for part in _in_files(list(new.values())):
                table = files.to_table(part)
                if last_keys and table.nbytes < SMALL_BYTES > self.medium.read(_name(last)).size:
                    # A copy, because Windows does not replace a file that is mapped.
                    table = pa.concat_tables([self._verified(last), table]).combine_chunks()
                else:
                    last = count
                self.medium.write(name := _name(last), partial(files.write_trials, table, last))
                self._catalogs[name] = self.medium.stamp(name), table.drop_columns("returns")
                count += len(part)
            if count > head["trials"]:
                self._write_head(head | {"trials": count})

    @contextmanager
    def unfinished(self) -> Iterator[dict[str, Any]]:
        """Edit the list of sweeps that have started and not ended."""
        with self.medium.writing():
            head = self._read_head()
            before = dict(head["unfinished"])
            yield head["unfinished"]
            if head["unfinished"] != before:
                self._write_head(head)

    def axis(self, axis: str) -> pd.Index:
        with self._reading(f"axes/{axis}.arrow") as data:
            if xxh3_64_hexdigest(data) != self._read_head()["axes"].get(axis):
                raise ValueError(f"it does not match its checksum in {HEAD}")
            return files.read_axis(data)

    def verify(self, snapshot: Snapshot) -> None:
        """Check every stored return against its checksum."""
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda start: len(self._verified(start)), snapshot.starts))

    def read(self, snapshot: Snapshot, positions: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Serve trials of one time axis in the order asked, a file at a time, as a `Reader` does."""
        owners = snapshot.starts[np.searchsorted(snapshot.starts, positions, "right") - 1]
        edges = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
        for first, stop in pairwise(edges):
            wanted = positions[first:stop] - owners[first]
            with self._reading(_name(owners[first])) as data:
                offsets, values = files.flat_returns(files.read_trials(data))
                starts, stops = offsets[wanted], offsets[wanted + 1]
            bars = stops[0] - starts[0]
            if (np.diff(offsets) == bars).all():
                yield values.reshape(-1, bars).T, wanted
            else:
                yield np.array([values[start : start + bars] for start in starts]).T, np.arange(len(wanted))

    def _walk(self, start: int, head: dict[str, Any]) -> Iterator[tuple[int, pa.Table]]:
        """The position and the catalog of each file, from one on."""
        while (stamp := self.medium.stamp(name := _name(start))) or start < head["trials"]:
            seen, catalog = self._catalogs.get(name, (None, files.NO_TRIALS))
            if not stamp or stamp != seen:
                with self._reading(name) as data:
                    catalog = files.checked_catalog(files.read_trials(data), start)
                self._catalogs[name] = stamp, catalog
            yield start, catalog
            start += len(catalog)

    def _catch_up(self, head: dict[str, Any]) -> list[str]:
        """Note the files closed since the last append, and give the keys of the last file.

        Older files are not visited, or each save of a study would take longer than the one before.
        """
        if self._newest_closed and self.medium.stamp(self._newest_closed[0]) != self._newest_closed[1]:
            # A closed file never changes, so the directory now holds another store.
            self._closed_keys, self._last, self._newest_closed = set(), 0, None
        keys: list[str] = []
        for start, catalog in self._walk(self._last, head):
            if start > self._last:
                self._closed_keys.update(keys)
                self._newest_closed = _name(self._last), self._catalogs[_name(self._last)][0]
                self._last = start
            keys = catalog["key"].to_pylist()
        return keys

    def _verified(self, start: int) -> pa.Table:
        with self._reading(_name(start)) as data:
            table = files.read_trials(data)
            files.check_returns(table)
            return table

    def _read_head(self) -> dict[str, Any]:
        if not self.medium.stamp(HEAD) and not self.medium.names("trials"):
            return {"version": VERSION, "trials": 0, "axes": {}, "unfinished": {}}
        with self._reading(HEAD) as data:
            head = json.loads(data.to_pybytes())
            if head["version"] > VERSION:
                raise StoreError(
                    f"{self.medium} has store format {head['version']}, and this release reads up to "
                    f"{VERSION}. Upgrade pbo_vbt."
                )
            return {
                "version": VERSION,
                "trials": int(head["trials"]),
                "axes": dict(head["axes"]),
                "unfinished": dict(head["unfinished"]),
            }

    def _write_head(self, head: dict[str, Any]) -> None:
        self.medium.write(HEAD, lambda file: file.write(json.dumps(head, indent=2).encode() + b"\n"))

    @contextmanager
    def _reading(self, name: str) -> Iterator[pa.Buffer]:
        try:
            yield self.medium.read(name)
        except StoreError:
            raise
        except FileNotFoundError:
            raise self._damaged(name, "it is missing") from None
        except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
            raise self._damaged(name, error) from error

    def _damaged(self, name: str, cause: object) -> StoreError:
        return StoreError(
            f"Cannot use {name} in {self.medium}: {cause}. Leaving trials out would flatter PBO, so restore "
            "the file from a copy, or run the study again into a new directory."
        )


def _name(start: int) -> str:
    return f"trials/{start:010d}.arrow"


def _in_files(rows: list[Row]) -> Iterator[list[Row]]:
    first = size = 0
    for i, row in enumerate(rows):
        # The trials of one grid point stay together, so that a crash cannot leave the point half done.
        if size >= FILE_BYTES and not (row.point and row.point == rows[i - 1].point):
            yield rows[first:i]
            first, size = i, 0
        size += row.returns.nbytes
    if rows:
        yield rows[first:]
