"""How kernels are compiled, cached and spread over the cores.

Kernels are serial and release the GIL; a thread pool runs them. Numba's own `parallel=True` would abort
the process when two threads call at once, or kill a forked child, depending on its threading layer.
"""

import ctypes
import math
import os
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable, typeof_impl
from numpy.typing import DTypeLike

from pbo_vbt.core.lanes import WIDTH

Job = TypeVar("Job")

THREADS: int = numba.config.NUMBA_NUM_THREADS
_SOURCE_DIGEST = zlib.crc32(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


helper = register_jitable(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""Marks a plain function that kernels may call."""


def kernel(variant: str = "") -> Callable[[Callable[..., Any]], Any]:
    """Compile a function, with its own disk cache for each variant.

    Numba notices edits to a kernel's own file only, so the cache is also named after this whole package.
    """

    def compile_cached(function: Callable[..., Any]) -> Any:
        function.__qualname__ = f"{function.__name__}_{variant}_{_SOURCE_DIGEST:x}"
        return numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(
            function
        )

    return compile_cached


@cache
def _pool() -> SimpleQueue[Callable[[], None]]:
    """Threads that call whatever is put here. An executor's futures are too slow for small audits."""
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get()()

    for number in range(max(THREADS - 1, 1)):
        Thread(target=serve, name=f"pbo_vbt_{number}", daemon=True).start()
    return inbox


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits the pool but not its threads.


def threads_for(cells: float) -> int:
    """How many threads a job of this many simple steps repays."""
    return int(min(THREADS, 1 + cells // 100_000))


def run(
    work: Callable[[Job], object], jobs: Sequence[Job], threads: int, progress: str | None = None
) -> None:
    """Do every job, on this thread and up to `threads - 1` others. An error or Ctrl-C drops the rest."""
    waiting, bar = deque(jobs), None if progress is None else _progress_bar(progress, len(jobs))
    errors: list[BaseException] = []

    def drain(seat: Any) -> None:
        if not seat.acquire(blocking=False):
            return
        try:
            while (job := _next(waiting)) is not None:
                work(job)
                if bar is not None:
                    bar.update()
        except BaseException as error:
            errors.append(error)
        finally:
            waiting.clear()
            seat.release()

    seats = [Lock() for _ in range(min(threads, len(jobs)) - 1)]
    for seat in seats:
        _pool().put(partial(drain, seat))
    drain(Lock())
    for seat in seats:  # Taking the seat of a thread that never came means a busy pool holds nobody up.
        seat.acquire()
    if bar is not None:
        bar.close()
    if errors:
        raise errors[0]


def _next(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _progress_bar(title: str, total: int) -> Any:
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    return tqdm(total=total, desc=title, delay=2, mininterval=0.5, leave=False, bar_format=layout)


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, offset=-address % 64)


def whole_lanes(n: int) -> int:
    return -(-n // WIDTH) * WIDTH


def spans(n: int, count: int, unit: int = 1) -> list[tuple[int, int]]:
    """Cut `range(n)` into up to `count` spans that begin at multiples of `unit`."""
    step = math.ceil(n / count / unit) * unit
    return [(start, min(start + step, n)) for start in range(0, n, step)]


class _AnyLayout(np.ndarray):
    """An array that Numba types as read-only and strided, so that one compiled kernel serves every layout."""

    @property
    def _numba_type_(self) -> Any:
        return _any_layout_type(self.dtype)


@cache
def _any_layout_type(dtype: np.dtype) -> Any:
    return numba.types.Array(numba.from_dtype(dtype), 2, "A", readonly=True)


@typeof_impl.register(_AnyLayout)
def _typeof(array: _AnyLayout, _: Any) -> Any:
    return array._numba_type_


def any_layout(matrix: np.ndarray) -> np.ndarray:
    return matrix.view(_AnyLayout)
