"""Where the chunks of a sweep are simulated: on joblib's workers, or in this process."""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

from pbo_vbt.errors import OptionError
from pbo_vbt.trials import recorder, settings
from pbo_vbt.trials.fingerprint import code_digest
from pbo_vbt.trials.grid import Grid, Point
from pbo_vbt.trials.worker import Chunk, ChunkError, run_chunk

UNSAVED_PER_WORKER = 8
"""The most chunks for each worker that are started and not yet saved."""
WORKER_DIED = (
    "A worker died, or could not load the backtest. Saved chunks are kept. If memory ran out, lower "
    "n_jobs or chunk_size; then run the sweep again."
)

_surroundings: list[object] = []
"""The directory, import path and environment that joblib's waiting workers took over."""


class Backend:
    """Calls one backtest on points of one grid."""

    def __init__(self, backtest: Callable[..., Any], grid: Grid, n_jobs: int | None) -> None:
        from joblib import effective_n_jobs
        from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend

        self.backtest, self.grid, self.n_jobs = backtest, grid, n_jobs
        self.workers = effective_n_jobs(n_jobs)
        self.code = code_digest(backtest)
        self.settings = settings.current()
        backend, _ = get_active_backend()
        self.restartable = self.workers > 1 and isinstance(backend, LokyBackend)
        if not backend.supports_return_generator and type(backend).__name__ != "SequentialBackend":
            raise OptionError(
                f"joblib's {type(backend).__name__} hands over no result until all are done, so a sweep "
                "could not save as it goes. Use joblib's default backend, loky, or Dask's."
            )
        if self.workers > 1 and not isinstance(backend, ThreadingBackend):
            _require_picklable(backtest)

    def start(self, points: Sequence[Point]) -> None:
        """Have workers ready that run the code as it is now. Meanwhile, compile it here on some points."""
        from joblib import delayed

        if not self.restartable:
            return
        surroundings = [Path.cwd(), list(sys.path), dict(os.environ)]
        if _surroundings not in ([], surroundings):
            self.restart()
        _surroundings[:] = surroundings
        try:
            codes = self._parallel(delayed(code_digest)(self.backtest) for _ in range(self.workers))
            run_chunk(*self._arguments(points))
            current = set(codes) == {self.code}
        except BrokenExecutor:
            current = False
        if not current and self.restartable:
            self.restart()

    def restart(self) -> None:
        """End the workers that wait between sweeps, whose modules may be out of date."""
        from joblib.externals.loky import get_reusable_executor

        get_reusable_executor(reuse=True).shutdown()
        self.restartable = False  # The next ones are as fresh as can be.

    def here(self, points: Sequence[Point]) -> Chunk:
        """One plain call, in this process."""
        result = run_chunk(*self._arguments(points))
        if isinstance(result, ChunkError):
            raise result
        return result

    def simulate(self, chunks: Iterable[Sequence[Point]]) -> Generator[Chunk]:
        """Yield the results in order. After a failure, start no more chunks, but yield those under way."""
        from joblib import delayed

        todo = deque(chunks)
        unsaved: deque[Sequence[Point]] = deque()
        failures: list[ChunkError] = []

        def tasks() -> Iterator[Any]:
            # joblib would let results pile up in memory, so end its run when the workers get too far ahead.
            while todo and not failures and len(unsaved) < UNSAVED_PER_WORKER * self.workers:
                unsaved.append(points := todo.popleft())
                yield delayed(run_chunk)(*self._arguments(points))

        try:
            while todo and not failures:
                for result in self._parallel(tasks()):
                    if isinstance(result, ChunkError):
                        failures.append(result)
                    else:
                        yield result
                    unsaved.popleft()
        except BrokenExecutor as error:
            raise ChunkError(WORKER_DIED) from error
        if failures:
            raise failures[0]

    def _arguments(self, points: Sequence[Point]) -> tuple[Any, ...]:
        texts = list(map(self.grid.text, points))
        return self.backtest, self.settings, self.grid.arrays(points), points, texts

    def _parallel(self, tasks: Iterator[Any]) -> Iterator[Any]:
        from joblib import Parallel

        with recorder.paused():  # A sweep tells the blocks around it of its trials itself.
            return Parallel(self.n_jobs, return_as="generator", batch_size=1, max_nbytes=None)(tasks)


def _require_picklable(backtest: Callable[..., Any]) -> None:
    """Dask would only log the error, and leave the sweep waiting."""
    from joblib import wrap_non_picklable_objects

    try:
        pickle.dumps(wrap_non_picklable_objects(backtest))
    except (TypeError, pickle.PicklingError) as error:
        raise OptionError(
            f"The backtest cannot be sent to the workers: {error}. Open connections, files and locks "
            "inside it, or run it with n_jobs=1."
        ) from error
