"""A store: its trials, benchmarks and time axes, and the head that says what must be present."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from pbo_vbt.errors import StoreError
from pbo_vbt.trials import files
from pbo_vbt.trials.files import StoredBenchmark, StoredTrial
from pbo_vbt.trials.folder import Folder, Listing
from pbo_vbt.trials.storage import Storage, reading

VERSION = 2
HEAD = "store.json"


@dataclass
class Head:
    """What store.json holds. docs/store-format.md describes the fields."""

    trials: int = 0
    benchmarks: int = 0
    axes: dict[str, str] = field(default_factory=dict)
    unfinished: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    excluded: list[list[int]] = field(default_factory=list)


class Snapshot(NamedTuple):
    """A store at one moment."""

    head: Head
    trials: Listing
    benchmarks: Listing


class Records(NamedTuple):
    """Trials to be stored, and what they refer to."""

    trials: Sequence[StoredTrial] = ()
    benchmarks: Sequence[StoredBenchmark] = ()
    axes: Mapping[str, pa.Buffer] = {}
    """The file of each time axis."""


class Store:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._trials = Folder(storage, "trials", files.TRIALS)
        self._benchmarks = Folder(storage, "benchmarks", files.BENCHMARKS)

    def __str__(self) -> str:
        return str(self.storage)

    def snapshot(self) -> Snapshot:
        # Reading goes in the opposite order to writing, so nothing refers to a file that is yet to come.
        head, _ = self._read_head()
        return Snapshot(head, self._trials.listing(head.trials), self._benchmarks.listing(head.benchmarks))

    def append(self, records: Records) -> None:
        """Add what is not there yet. With nothing to add, only create or upgrade the store."""
        with self.storage.writing():
            head, version = self._read_head()
            new_axes = records.axes.keys() - head.axes.keys()
            for axis in new_axes:
                self.storage.write(f"axes/{axis}.arrow", methodcaller("write", records.axes[axis]))
                head.axes[axis] = xxh3_64_hexdigest(records.axes[axis])
            if new_axes or version != VERSION:
                self._write_head(head)
            before = head.benchmarks, head.trials
            if records.benchmarks:
                head.benchmarks = self._benchmarks.append(records.benchmarks, head.benchmarks)
            head.trials = self._trials.append(records.trials, head.trials)
            if (head.benchmarks, head.trials) != before:
                self._write_head(head)

    @contextmanager
    def editing(self) -> Iterator[Head]:
        """Change the head, while no other process can."""
        with self.storage.writing():
            head, _ = self._read_head()
            before = deepcopy(head)
            yield head
            if head != before:
                self._write_head(head)

    def axis_file(self, axis: str) -> pa.Buffer:
        with reading(self.storage, f"axes/{axis}.arrow") as data:
            if xxh3_64_hexdigest(data) != self._read_head()[0].axes.get(axis):
                raise ValueError(f"it does not match its checksum in {HEAD}")
            return data

    def axis(self, axis: str) -> pd.Index:
        return files.read_axis(self.axis_file(axis))

    def _read_head(self) -> tuple[Head, int]:
        """Also gives the version of the format, which is 0 where there is no store yet."""
        if not self.storage.stamp(HEAD) and not self.storage.names("trials"):
            return Head(), 0
        with reading(self.storage, HEAD) as data:
            fields = dict(json.loads(data.to_pybytes()))
            if (version := fields.pop("version")) > VERSION:
                raise StoreError(
                    f"{self} has store format {version}, and this release reads up to {VERSION}. Upgrade "
                    "pbo_vbt."
                )
            if version == 1:
                axes, unfinished = dict(fields["axes"]), dict(fields["unfinished"])
                return Head(int(fields["trials"]), axes=axes, unfinished=unfinished), version
            if fields.pop("checksum") != _checksum(fields):
                raise ValueError("it does not match its checksum")
            return Head(**fields), version

    def _write_head(self, head: Head) -> None:
        text = json.dumps({"version": VERSION, **vars(head), "checksum": _checksum(vars(head))}, indent=2)
        self.storage.write(HEAD, lambda file: file.write(f"{text}\n".encode()))


def _checksum(fields: dict[str, Any]) -> str:
    return xxh3_64_hexdigest(json.dumps(fields, sort_keys=True).encode())
