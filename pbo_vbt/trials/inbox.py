"""How runs get from other processes on this machine to a `record` block: as files in a private folder."""

import os
import pickle
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from pbo_vbt.errors import StoreError
from pbo_vbt.trials.store import Records
from pbo_vbt.trials.writer import Writer

COLLECT_SECONDS = 0.25


class Inbox:
    """The receiving end. It costs nothing until its `address` is asked for."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._path: Path | None = None
        self._closed = threading.Event()
        self._opening, self._collecting = threading.Lock(), threading.Lock()

    def address(self) -> Path:
        """The folder to `post` to. From now on, a thread collects what arrives."""
        with self._opening:
            if self._path is None:
                self._path = Path(tempfile.mkdtemp(prefix="pbo-vbt-"))  # Only this user can write to it.
                threading.Thread(target=self._keep_collecting, daemon=True).start()
            return self._path

    def collect(self) -> None:
        """Hand the runs that have arrived to the writer, oldest first."""
        with self._collecting:
            for file in sorted(self._path.glob("*.run")) if self._path else ():
                run = pickle.loads(file.read_bytes())
                file.unlink()
                with suppress(StoreError):  # The run waits in the writer, whose next flush raises this.
                    self._writer.save_soon(run)

    def close(self) -> None:
        self._closed.set()
        self.collect()
        with self._collecting:
            if self._path:
                shutil.rmtree(self._path, ignore_errors=True)

    def _keep_collecting(self) -> None:
        while not self._closed.wait(COLLECT_SECONDS):
            self.collect()


def post(address: Path, run: Records) -> None:
    """Send a run, unless the block has ended."""
    draft = address / f"{time.time_ns():020d}-{os.getpid()}-{threading.get_ident()}.draft"
    with suppress(FileNotFoundError):
        draft.write_bytes(pickle.dumps(run))
        draft.rename(draft.with_suffix(".run"))
