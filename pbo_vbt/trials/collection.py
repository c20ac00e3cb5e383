"""`Trials`: the variants of a study, to add to and to audit."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pbo_vbt.audit import pbo, takes_options
from pbo_vbt.errors import DataError, OptionError, StoreError, SweepError
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.reports import GroupedResult, PBOResult
from pbo_vbt.trials.batch import Batch, Row, to_batch
from pbo_vbt.trials.catalog import distinct_trials, identify
from pbo_vbt.trials.files import axis_file
from pbo_vbt.trials.media import Directory, Memory
from pbo_vbt.trials.store import FILE_BYTES, Store

SAVE_SECONDS, IDLE_SECONDS = 0.9, 1.0
"""A loop saves its captured trials this often. Should it stop, a timer saves them a little later."""
BACKGROUND_BYTES = 8 * 2**20
"""This much goes to a thread at once. For less, trading the GIL with it costs the loop more than saving."""


class Trials:
    """The returns and labels of every variant tried.

    Parameters
    ----------
    path : path, optional
        Directory of the store. It is created on the first write, and other processes may append to it at the
        same time. Without a path, the trials are kept in memory.

    Raises
    ------
    StoreError
        If a file of the store is missing or damaged, or a newer release wrote it.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise OptionError(f"A store is given by the path of a directory, not by {type(path).__name__}.")
        self.path = None if path is None else Path(path).expanduser().absolute()
        self._store = Store(Memory() if self.path is None else Directory(self.path))
        last_run = pc.max(self._store.snapshot().catalog["run"]).as_py()
        self._next_run = 0 if last_run is None else last_run + 1
        self._waiting: list[Row] = []
        self._waiting_bytes = 0
        self._axes: dict[str, pa.Buffer] = {}
        self._last_save = time.monotonic()
        self._timer: threading.Timer | None = None
        self._queueing = threading.Lock()
        self._saving = threading.Lock()

    def add(self, source: Any, /, **labels: Any) -> None:
        """Keep the trials of one run. They are saved by the time this returns.

        A trial that is already here, with the same label and the same returns, is not counted again.

        Parameters
        ----------
        source : Portfolio, DataFrame, Series or array
            One column of returns for each trial.
        **labels
            What sets this run apart, such as `fast=10`. They stand ahead of the labels of the columns.
        """
        self._queue(to_batch(source), labels=labels)
        self.flush()

    def flush(self) -> None:
        """Save the captured trials that are still waiting. Reading, and the end of a block, do so too."""
        with self._saving:
            with self._queueing:
                rows, axes = list(self._waiting), dict(self._axes)
                self._stop_timer()
            if rows:
                self._store.append(rows, {row.axis: axes[row.axis] for row in rows})
                with self._queueing:
                    del self._waiting[: len(rows)]
                    self._waiting_bytes = sum(row.returns.nbytes for row in self._waiting)

    def abandon_sweeps(self) -> None:
        """Give up the unfinished sweeps. The trials that they stored stay, and are audited with the rest."""
        with self._store.unfinished() as unfinished:
            unfinished.clear()

    def returns(self, *, time_axis: int | None = None, partial: bool = False) -> pd.DataFrame:
        """Load the whole trials matrix: a row for each bar, a column for each trial.

        `time_axis` and `partial` are as for `pbo`.
        """
        matrix = self.to_matrix(time_axis=time_axis, partial=partial)
        values = np.empty((len(matrix.index), len(matrix.labels)), order="F")
        done = 0
        for part, columns in matrix.read(np.arange(len(matrix.labels))):
            values[:, done : done + len(columns)] = part[:, columns]
            done += len(columns)
        return pd.DataFrame(values, matrix.index, matrix.labels, copy=False)

    @takes_options
    def pbo(
        self, *args: Any, time_axis: int | None = None, partial: bool = False, **options: Any
    ) -> PBOResult | GroupedResult:
        """Audit the trials, reading one file at a time.

        Where the trials do not all share their bars, `time_axis` says which row of `time_axes()` to audit.
        `partial=True` audits what there is, although a sweep is unfinished.
        """
        return pbo(self.to_matrix(time_axis=time_axis, partial=partial), *args, **options)

    def time_axes(self) -> pd.DataFrame:
        """The sets of bars that trials were run on: the first and last bar, and how many bars and trials."""
        self.flush()
        counts = distinct_trials(self._store.snapshot().catalog).axis.value_counts(sort=False)
        indexes = map(self._store.axis, counts.index)
        return pd.DataFrame(
            [(index[0], index[-1], len(index), n) for index, n in zip(indexes, counts, strict=True)],
            columns=["first", "last", "bars", "trials"],
        ).rename_axis("time_axis")

    def to_matrix(self, *, time_axis: int | None = None, partial: bool = False) -> Matrix:
        """The trials as they are now, checked against their checksums and left on disk.

        `time_axis` and `partial` are as for `pbo`.
        """
        self.flush()
        snapshot = self._store.snapshot()
        if snapshot.head["unfinished"] and not partial:
            raise SweepError(
                f"A sweep is unfinished: {'; '.join(snapshot.head['unfinished'])}. The PBO of part of a grid "
                "is not that of the search. Run the sweep again to finish it, or pass partial=True. If it is "
                "never to be finished, call trials.abandon_sweeps()."
            )
        rows = self._on_axis(distinct_trials(snapshot.catalog), time_axis)
        self._store.verify(snapshot)
        labels, price_ids = identify(rows)
        positions = rows.index.to_numpy()
        return Matrix(
            index=self._store.axis(rows.axis.iloc[0]),
            labels=labels,
            read=lambda wanted: self._store.read(snapshot, positions[wanted]),
            freq=_agreed(rows.freq),
            year=_agreed(rows.year),
            price_ids=price_ids,
            ruined=rows.ruined.to_numpy(),
        )

    def __len__(self) -> int:
        self.flush()
        return len(distinct_trials(self._store.snapshot().catalog))

    def __repr__(self) -> str:
        unfinished = ", sweep unfinished" if self._store.snapshot().head["unfinished"] else ""
        return f"<Trials: {len(self):,} in {self._store.medium}{unfinished}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.path is None:
            raise StoreError("Trials in memory cannot be shared with another process. Give them a path.")
        self.flush()
        return Trials, (self.path,)

    def _on_axis(self, rows: pd.DataFrame, time_axis: int | None) -> pd.DataFrame:
        codes, axes = pd.factorize(rows.axis)
        if not len(axes):
            raise DataError(f"There are no trials in {self._store.medium}. Record some, or check the path.")
        if time_axis is None and len(axes) > 1:
            raise DataError(
                f"The trials are on {len(axes)} different time axes, and only trials that share their bars "
                f"can be compared. Choose one, as in trials.pbo(time_axis=0), or run them all on the same "
                f"bars.\n{self.time_axes()}"
            )
        if time_axis not in (None, *range(len(axes))):
            raise OptionError(f"time_axis={time_axis!r} is none of these:\n{self.time_axes()}")
        return rows if len(axes) == 1 else rows[codes == time_axis]

    def _queue(self, batch: Batch, **fields: Any) -> None:
        """Number a run, and line its trials up to be saved. `fields` go to `Batch.rows`."""
        with self._queueing:
            rows = list(batch.rows(self._next_run, **fields))
            if batch.axis not in self._axes:  # Now, as a run that cannot be saved would block the line.
                self._axes[batch.axis] = axis_file(batch.index)
            self._next_run += 1
            self._waiting += rows
            self._waiting_bytes += batch.returns.nbytes

    def _capture(self, batch: Batch, **fields: Any) -> None:
        """Keep a run without making a fast loop wait for the disk each time."""
        self._queue(batch, captured=True, **fields)
        now = time.monotonic()
        # A slow simulation holds the GIL, so a thread could not save the run before it.
        if now - self._last_save >= SAVE_SECONDS or self._waiting_bytes >= 2 * FILE_BYTES:
            self.flush()
            self._last_save = time.monotonic()  # Else a slow disk would make every run due.
        elif self._waiting_bytes >= BACKGROUND_BYTES and not self._saving.locked():
            self._flush_after(0)
            self._last_save = now
        else:
            self._flush_after(IDLE_SECONDS)

    def _flush_after(self, seconds: float) -> None:
        with self._queueing:
            if self._timer is None or seconds < self._timer.interval:
                self._stop_timer()
                self._timer = threading.Timer(seconds, self._flush_in_background)
                self._timer.start()

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _flush_in_background(self) -> None:
        with suppress(StoreError):  # The trials stay in line, and the next flush in the user's thread raises.
            self.flush()


def as_trials(store: "Trials | str | os.PathLike[str] | None") -> Trials:
    """Open a store for writing, so that a bad path fails before any work is done."""
    trials = store if isinstance(store, Trials) else Trials(store)
    trials._store.append([], {})
    trials.flush()
    return trials


def _agreed(nanoseconds: pd.Series) -> pd.Timedelta | None:
    stated = nanoseconds[nanoseconds > 0].unique()
    return pd.Timedelta(stated[0]) if len(stated) == 1 else None
