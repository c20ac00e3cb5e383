"""The worker's side of a sweep: one call of the backtest, made into a message for the driver."""

import ctypes
import functools
import gc
import math
import multiprocessing
import platform
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.errors import SweepError
from pbo_vbt.inputs.portfolio import is_portfolio
from pbo_vbt.trials import recorder, settings
from pbo_vbt.trials.batch import Batch, to_batch
from pbo_vbt.trials.collection import Trials
from pbo_vbt.trials.grid import Point, assign

M_TOP_PAD, M_MMAP_THRESHOLD = -2, -3
"""Options of glibc's `mallopt`."""


class ChunkError(SweepError):
    """The backtest failed on a chunk."""

    parameters: dict[str, np.ndarray] | None = None
    """The arguments that it failed on, unless a worker died with them."""
    trials: Trials
    """What was finished. Pass it as `store` to resume a sweep that had no path."""


class Chunk(NamedTuple):
    batch: Batch
    points: list[str]
    """The point of each trial."""
    cells_per_point: float


def run_chunk(
    backtest: Callable[..., Any],
    wanted: settings.Settings,
    arrays: dict[str, np.ndarray],
    points: Sequence[Point],
    texts: list[str],
) -> Chunk | ChunkError:
    """A failure is returned, as raising it would make joblib drop finished chunks."""
    _reuse_memory()
    collections = _old_collections()
    try:
        settings.adopt(wanted)
        with recorder.paused():
            result = backtest(**{name: array.copy() for name, array in arrays.items()})
        batch, owners = assign(to_batch(result), arrays, points)
        cells = math.prod(result.wrapper.shape_2d) if is_portfolio(result) else batch.returns.size
    except Exception as error:
        return _failure(error, arrays)
    # A Portfolio and its cached arrays form a cycle. A full collection is slow, so make one only if the
    # cycle may have been moved to the oldest generation.
    del result
    gc.collect(1 if _old_collections() == collections else 2)
    return Chunk(batch, [texts[owner] for owner in owners], cells / len(points))


@functools.cache
def _reuse_memory() -> None:
    """Keep the memory of one chunk for the next. glibc gives it back, and takes it again page by page."""
    from joblib.externals.loky.backend.process import LokyProcess

    # The settings of the user's own process, and of a cluster, are not ours to change.
    if isinstance(multiprocessing.current_process(), LokyProcess) and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # The highest it allows.
        mallopt(M_TOP_PAD, 128 * 2**20)  # Well under the 300 MB of growth at which joblib restarts a worker.


def _old_collections() -> int:
    return sum(generation["collections"] for generation in gc.get_stats()[1:])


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
