"""Where the files of a store live: in a directory, or in memory."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock

from pbo_vbt.errors import StoreError

Writer = Callable[[pa.NativeFile], object]


class Directory:
    """Files that are replaced whole or not at all, by one writer at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def stamp(self, name: str) -> object:
        """A value that changes when the file does. None if there is no such file."""
        try:
            stat = (self.path / name).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns

    def names(self, folder: str) -> set[str]:
        """The Arrow files of a folder."""
        return {f"{folder}/{path.name}" for path in (self.path / folder).glob("[!.]*.arrow")}

    def read(self, name: str) -> pa.Buffer:
        """Map a file. It stays mapped only as long as something refers to its bytes."""
        with pa.memory_map(str(self.path / name)) as file:
            return file.read_buffer()

    def write(self, name: str, writer: Writer) -> None:
        # The lock is held, so one draft name serves, and the next write clears what a crash left.
        draft, target = self.path / "draft.tmp", self.path / name
        target.parent.mkdir(exist_ok=True)
        try:
            with pa.OSFile(str(draft), "wb") as file:
                writer(file)
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        except OSError:
            with suppress(OSError):
                draft.unlink()
            raise
        if os.name == "posix":  # Else a power cut could undo the rename.
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / "write.lock"):
                yield
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self.path}: {error}. What was saved before is intact. Free some space or "
                "mend the permissions; trials not yet saved stay in memory until flush() succeeds."
            ) from error


class Memory:
    """The same files, for trials that were given no path."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[int, pa.Buffer]] = {}
        self._writes = itertools.count(1)
        self._lock = threading.Lock()

    def __str__(self) -> str:
        return "memory"

    def stamp(self, name: str) -> object:
        return self._files[name][0] if name in self._files else None

    def names(self, folder: str) -> set[str]:
        return {name for name in self._files.copy() if name.startswith(folder)}

    def read(self, name: str) -> pa.Buffer:
        return self._files[name][1]

    def write(self, name: str, writer: Writer) -> None:
        file = pa.BufferOutputStream()
        writer(file)
        self._files[name] = next(self._writes), file.getvalue()

    def writing(self) -> AbstractContextManager[Any]:
        return self._lock
