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
import pyarrow.compute as pc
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

    def snapshot(self) -> Snapshot:
        # The head is written last and read first, so it never promises a file that is yet to come.
        head = self._read_head()
        stamps = self.medium.stamps("trials")
        starts: list[int] = []
        catalogs, count = [files.NO_TRIALS], 0
        while stamps or count < head["trials"]:
            name = _name(count)
            stamp = stamps.pop(name, None)
            # A listing can miss a file that is being renamed.
            if stamp is None and count >= head["trials"] and not self.medium.has(name):
                raise self._damaged(min(stamps), f"the next file should be {name}")
            if stamp is None or name not in self._catalogs or self._catalogs[name][0] != stamp:
                with self._reading(name) as data:
                    self._catalogs[name] = stamp, files.checked_catalog(files.read_trials(data), count)
            starts.append(count)
            catalogs.append(self._catalogs[name][1])
            count += len(catalogs[-1])
        return Snapshot(head, np.array(starts, int), pa.concat_tables(catalogs))

    def append(self, rows: Sequence[Row], axes: Mapping[str, pa.Buffer]) -> None:
        """Add the rows that are not there yet. With none, only create the store."""
        with self.medium.writing():
            snapshot = self.snapshot()
            head, stored = snapshot.head, snapshot.catalog["key"]
            if not head["trials"] or axes.keys() - head["axes"]:
                for axis in axes.keys() - head["axes"]:
                    self.medium.write(f"axes/{axis}.arrow", methodcaller("write", axes[axis]))
                    head["axes"][axis] = xxh3_64_hexdigest(axes[axis])
                self._write_head(head)

            new: dict[str, Row] = {}
            for row in rows:
                new.setdefault(row.key, row)
            for key in stored.filter(pc.is_in(stored, pa.array(list(new), pa.string()))).to_pylist():
                del new[key]

            last, count = snapshot.starts[-1] if len(stored) else 0, len(stored)
            for part in _in_files(list(new.values())):
                table = files.to_table(part)
                if count and table.nbytes < SMALL_BYTES > self.medium.read(_name(last)).size:
                    table = pa.concat_tables([self._verified(last), table])
                else:
                    last = count
                self.medium.write(_name(last), partial(files.write_trials, table, last))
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

    def _verified(self, start: int) -> pa.Table:
        with self._reading(_name(start)) as data:
            table = files.read_trials(data)
            files.check_returns(table)
            return table

    def _read_head(self) -> dict[str, Any]:
        if not self.medium.has(HEAD) and not self.medium.stamps("trials"):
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
