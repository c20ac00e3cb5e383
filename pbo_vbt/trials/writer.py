"""Numbering runs, and saving them without making a fast loop wait for the disk each time."""

import threading
import time
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from pbo_vbt.errors import StoreError
from pbo_vbt.trials.files import StoredBenchmark, StoredTrial
from pbo_vbt.trials.folder import FILE_BYTES
from pbo_vbt.trials.store import Records, Store

SAVE_SECONDS, IDLE_SECONDS = 0.9, 1.0
"""A loop saves its captured trials this often. Should it stop, a timer saves them a little later."""
BACKGROUND_BYTES = 8 * 2**20
"""This much goes to a thread at once. For less, trading the GIL with it costs the loop more than saving."""


class Writer:
    """The runs that wait for one store. Any thread may call it."""

    def __init__(self, store: Store) -> None:
        self.store = store
        last_run = pc.max(store.snapshot().trials.catalog["run"]).as_py()
        self._next_run = 0 if last_run is None else last_run + 1
        self._trials: list[StoredTrial] = []
        self._benchmarks: dict[str, StoredBenchmark] = {}
        self._axes: dict[str, pa.Buffer] = {}
        self._waiting_bytes = 0
        self._last_save = time.monotonic()
        self._timer: threading.Timer | None = None
        self._queueing = threading.Lock()
        self._saving = threading.Lock()

    def save(self, run: Records) -> None:
        """Keep a run, which is in the store by the time this returns."""
        self.queue(run)
        self.flush()

    def save_soon(self, run: Records) -> None:
        """Keep a run, which is in the store within about a second."""
        self.queue(run)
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

    def queue(self, run: Records) -> None:
        """Number a run, and line it up for the next flush."""
        with self._queueing:
            self._trials += [trial._replace(run=self._next_run) for trial in run.trials]
            self._next_run += 1
            self._benchmarks.update((benchmark.key, benchmark) for benchmark in run.benchmarks)
            self._axes.update(run.axes)
            self._waiting_bytes += len(run.trials) * run.trials[0].returns.nbytes

    def flush(self) -> None:
        with self._saving:
            with self._queueing:
                trials, benchmarks = list(self._trials), list(self._benchmarks.values())
                self._stop_timer()
            if not trials:
                return
            axes = {trial.axis: self._axes[trial.axis] for trial in trials}
            self.store.append(Records(trials, benchmarks, axes))
            with self._queueing:
                del self._trials[: len(trials)]
                for benchmark in benchmarks:
                    del self._benchmarks[benchmark.key]
                self._waiting_bytes = sum(trial.returns.nbytes for trial in self._trials)

    def flush_quietly(self) -> None:
        """For a background thread. Should it fail, the next flush in the user's thread raises the error."""
        with suppress(StoreError):
            self.flush()

    def _flush_after(self, seconds: float) -> None:
        with self._queueing:
            if self._timer is None or seconds < self._timer.interval:
                self._stop_timer()
                self._timer = threading.Timer(seconds, self.flush_quietly)
                self._timer.start()

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
