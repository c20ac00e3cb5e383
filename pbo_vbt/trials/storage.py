"""Where the files of a store live: in a directory, or in memory."""

import errno
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from filelock import FileLock

from pbo_vbt.errors import StoreError

SMALL_BYTES = 2**20
"""Only a file under this size is ever replaced. Windows does not replace a mapped file, so it is copied."""
RETRY_SECONDS = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0)
Contents = Callable[[pa.NativeFile], object]
T = TypeVar("T")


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
        """Copy a small file, or map a large one for as long as something refers to its bytes."""
        path = self.path / name
        if path.stat().st_size < SMALL_BYTES:
            return pa.py_buffer(_retrying(path.read_bytes))
        with pa.memory_map(str(path)) as file:
            return file.read_buffer()

    def write(self, name: str, contents: Contents) -> None:
        # The lock is held, so one draft name serves, and the next write clears what a crash left.
        draft, target = self.path / "draft.tmp", self.path / name
        target.parent.mkdir(exist_ok=True)
        try:
            with pa.OSFile(str(draft), "wb") as file:
                contents(file)
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            _retrying(lambda: draft.replace(target))
        except OSError:
            with suppress(OSError):
                draft.unlink()
            raise
        if os.name == "posix":
            _sync_folder(target.parent)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / "write.lock"):
                yield
        except OSError as error:
            remedy = (
                "Mend the permissions, or close the program that holds the file open"
                if isinstance(error, PermissionError)
                else "Check the path and the free space"
            )
            raise StoreError(
                f"Cannot write to {self.path}: {error}. What was saved before is intact. {remedy}; trials "
                "not yet saved stay in memory until flush() succeeds."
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

    def write(self, name: str, contents: Contents) -> None:
        file = pa.BufferOutputStream()
        contents(file)
        self._files[name] = next(self._writes), file.getvalue()

    def writing(self) -> AbstractContextManager[Any]:
        return self._lock


Storage = Directory | Memory


@contextmanager
def reading(storage: Storage, name: str) -> Iterator[pa.Buffer]:
    """The bytes of a file. Whatever goes wrong in using them is reported as damage to that file."""
    try:
        yield storage.read(name)
    except StoreError:
        raise
    except FileNotFoundError:
        raise damaged(storage, name, "it is missing") from None
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise damaged(storage, name, error) from error


def damaged(storage: Storage, name: str, cause: object) -> StoreError:
    return StoreError(
        f"Cannot use {name} in {storage}: {cause}. Leaving trials out would flatter PBO, so restore the "
        "file from a copy, or run the study again into a new directory."
    )


def _retrying(action: Callable[[], T]) -> T:
    """Windows denies access for a moment while one process reads a file and another replaces it."""
    for seconds in RETRY_SECONDS:
        try:
            return action()
        except PermissionError:
            time.sleep(seconds)
    return action()


def _sync_folder(path: Path) -> None:
    """Without this, a power cut could undo a rename."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts cannot sync a folder.
            raise
    finally:
        os.close(folder)
