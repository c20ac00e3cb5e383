"""Spreading jobs over the cores.

Kernels are serial and release the GIL, and a pool of threads runs them. Numba's own `parallel=True` would
abort the process when two threads call at once, or kill a forked child, depending on its threading layer.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import numba

Job = TypeVar("Job")

THREADS: int = numba.config.NUMBA_NUM_THREADS


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "pbo_vbt")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits the pool but not its threads.


def threads_for(steps: float) -> int:
    """How many threads a job of this many simple steps repays."""
    return int(min(THREADS, 1 + steps // 100_000))


def run(work: Callable[[Job], object], jobs: Sequence[Job], threads: int, title: str | None = None) -> None:
    """Do every job, on this thread and up to `threads - 1` others. An error or Ctrl-C drops the rest.

    With a `title`, a progress bar appears after two seconds.
    """
    waiting, bar = deque(jobs), None if title is None else progress_bar(title, len(jobs))

    def work_through() -> None:
        try:
            while (job := _next(waiting)) is not None:
                work(job)
                if bar is not None:
                    bar.update()
        finally:
            waiting.clear()

    others = []
    with suppress(RuntimeError):  # The pool takes no jobs once Python is exiting.
        others = [_pool(THREADS).submit(work_through) for _ in range(min(threads, len(jobs)) - 1)]
    try:
        work_through()
    finally:
        for other in others:
            if not other.cancel():  # So a busy pool holds nobody up.
                other.result()
        if bar is not None:
            bar.close()


def _next(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def progress_bar(title: str, total: int) -> Any:
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    return tqdm(total=total, desc=title, delay=2, mininterval=0.5, leave=False, bar_format=layout)


def spans(n: int, count: int, unit: int = 1) -> list[tuple[int, int]]:
    """Cut `range(n)` into up to `count` spans that begin at multiples of `unit`."""
    step = math.ceil(n / count / unit) * unit
    return [(start, min(start + step, n)) for start in range(0, n, step)]
