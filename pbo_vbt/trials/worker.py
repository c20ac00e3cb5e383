"""The worker's side of a sweep: one call of the backtest, made into a message for the driver."""

import gc
import math
import multiprocessing
import os
import platform
import traceback
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.errors import SweepError
from pbo_vbt.inputs.portfolio import is_portfolio
from pbo_vbt.trials import recorder, settings
from pbo_vbt.trials.collection import Trials
from pbo_vbt.trials.grid import Point, assign
from pbo_vbt.trials.run import Run, to_run

_latest: list[Run] = []
"""A worker keeps its last result. Else its allocator gives up each chunk's memory, and takes it again."""


class ChunkError(SweepError):
    """The backtest failed on a chunk."""

    parameters: dict[str, np.ndarray] | None = None
    """The arguments that it failed on, unless a worker died with them."""
    trials: Trials
    """What was finished. Pass it as `store` to resume a sweep that had no path."""


class Chunk(NamedTuple):
    run: Run
    points: list[str]
    """The point of each trial."""
    cells_per_point: float
    worker: str
    """The process that simulated it."""


def run_chunk(
    backtest: Callable[..., Any],
    wanted: settings.Settings,
    arrays: dict[str, np.ndarray],
    points: Sequence[Point],
    texts: list[str],
) -> Chunk | ChunkError:
    """A failure is returned, as raising it would make joblib drop finished chunks."""
    try:
        settings.adopt(wanted)
        with recorder.paused(), _freeing_cycles():
            result = backtest(**{name: array.copy() for name, array in arrays.items()})
            run, owners = assign(to_run(result), arrays, points)
            cells = math.prod(result.wrapper.shape_2d) if is_portfolio(result) else run.returns.size
            del result
    except Exception as error:
        return _failure(error, arrays)
    if multiprocessing.parent_process():
        _latest[:] = [run]
    worker = f"{platform.node()} {os.getpid()}"
    return Chunk(run, [texts[owner] for owner in owners], cells / len(points), worker)


class _Cycle:
    def __init__(self) -> None:
        self.itself = self


@contextmanager
def _freeing_cycles() -> Iterator[None]:
    """Free what the block made. A Portfolio and its cached arrays form a cycle, so they would pile up."""
    oldest = _Cycle()
    yield
    witness = weakref.ref(oldest)
    del oldest
    gc.collect(1)
    if witness() is not None:  # A full collection is slow, and needed only where the quick one fell short.
        gc.collect()


def _failure(error: Exception, arrays: dict[str, np.ndarray]) -> ChunkError:
    shown = ", ".join(
        f"{name}={np.array2string(array, threshold=12, separator=', ')}" for name, array in arrays.items()
    )
    failure = ChunkError(
        f"The backtest failed on {shown} with {type(error).__name__}: {error}\nFinished chunks are kept. "
        "Mend the backtest, or leave these points out with where=, and run the sweep again."
    )
    failure.parameters = arrays
    failure.__cause__ = error
    # A cause does not survive the trip from a worker, and a note does.
    failure.add_note("".join(traceback.format_tb(error.__traceback__)).rstrip())
    return failure
