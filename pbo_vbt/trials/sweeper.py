"""`sweep`: run a grid in chunks, on any number of workers, and keep every trial."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd
from xxhash import xxh3_64_hexdigest

from pbo_vbt.errors import OptionError, SweepError
from pbo_vbt.trials import recorder
from pbo_vbt.trials.backends import Backend
from pbo_vbt.trials.checks import WorkersDifferError, check_as_one_call, check_unchanged
from pbo_vbt.trials.collection import Trials, as_trials
from pbo_vbt.trials.grid import ONE_PER_ASSET, Grid, Point, split
from pbo_vbt.trials.store import Records
from pbo_vbt.trials.swept import Swept
from pbo_vbt.trials.worker import Chunk, ChunkError

CHUNK_CELLS = 2**19
"""Bars x columns of a chunk. vectorbt needs about 140 bytes for each, and is slower on larger chunks."""
CHUNKS_PER_WORKER = 8
"""The fewest chunks for each worker, so that a small grid is also shared out and can be resumed."""
FIRST_SIZE = 2
"""Points in each of the first chunks, which show how large a point is while all workers compile."""


def sweep(
    backtest: Callable[..., Any],
    grid: Mapping[str, Iterable[Any]] | pd.DataFrame,
    *,
    where: Callable[..., Any] | None = None,
    store: Trials | str | os.PathLike[str] | None = None,
    name: str | None = None,
    n_jobs: int | None = None,
    chunk_size: int | None = None,
    progress: bool = True,
) -> Trials:
    """Run a backtest over a grid, a chunk at a time, and keep every trial. Run again, it resumes.

    Parameters
    ----------
    backtest : callable
        Takes one array for each parameter, all of one length, and returns a Portfolio or a frame of returns
        with a column for each point, in order. With several assets, a point has a column for each.
    grid : mapping or DataFrame
        The values of each parameter, to be tried in every combination; or one row for each point.
    where : callable, optional
        Takes one value of each parameter, and says whether to try that point.
    store : path or Trials, optional
        Where to keep the trials. By default, in memory.
    name : str, optional
        Sets this sweep apart from another in the same store that has the same parameter names.
    n_jobs : int, optional
        Worker processes, as in joblib: -1 uses every core. `joblib.parallel_config` chooses the backend.
    chunk_size : int, optional
        Points in a call of `backtest`. By default, as many as vectorbt simulates in about 70 MiB. Set it
        for a backtest that seeds its random numbers once for each call.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Trials

    Raises
    ------
    SweepError
        If the backtest fails, no longer gives what the store holds, or gives results that depend on the
        worker or on the other points of a call. Saved chunks are kept.
    """
    from tqdm.auto import tqdm

    if chunk_size is not None and (not isinstance(chunk_size, Integral) or chunk_size < 1):
        raise OptionError(f"chunk_size must be a whole number of 1 or more, not {chunk_size!r}.")
    backend = Backend(backtest, Grid(grid, where), n_jobs)
    job = _Sweep(backend, as_trials(store), name, chunk_size)
    points = backend.grid.points
    bar = partial(tqdm, unit="point", disable=not progress)
    try:
        backend.start(list(itertools.islice(points.values(), min(FIRST_SIZE, chunk_size or FIRST_SIZE))))
        done = job.resume(bar)
        todo = [point for text, point in points.items() if text not in done]
        with bar(total=len(points), initial=len(points) - len(todo)) as progress_bar:
            job.run(todo, progress_bar.update)
        job.finish()
    except ChunkError as error:
        error.trials = job.trials
        raise
    return job.trials


class _Sweep:
    """The driver's side: only it touches the store."""

    def __init__(self, backend: Backend, trials: Trials, name: str | None, chunk_size: int | None) -> None:
        self.backend, self.trials, self.chunk_size = backend, trials, chunk_size
        self.studies = [trials, *(listener for listener in recorder.listeners() if listener is not trials)]
        self.arguments = {} if name is None else {"sweep": name}
        self.adaptive = recorder.is_adaptive()
        self.marked = False
        self.widths: set[int] = set()
        self.witnesses: dict[str, str] = {}
        """For each worker, a point that it simulated."""
        grid = backend.grid
        self.id = f"{name or ''}({', '.join(sorted(grid.names))})"
        fingerprint = xxh3_64_hexdigest("".join(grid.points).encode())[:6]
        self.title = f"{self.id} over {len(grid.points):,} points, grid {fingerprint}"

    def resume(self, bar: Callable[..., Any]) -> set[str]:
        """Give the points that the store holds, having made sure that the backtest still agrees with it."""
        swept = Swept(self.trials.store, self.id)
        if swept.rows.empty:  # Unmarked, a sweep that never gets going does not block the store's audit.
            return set()
        with bar(desc="Checking", total=swept.rows.number.nunique(), delay=1, leave=False) as checking:
            check_unchanged(swept, self.backend, self.id, checking.update)
        self._mark()
        if recorder.is_recording():
            for run in swept.runs(self.backend.grid.points):  # So that the blocks hold the whole grid.
                recorder.announce(_as_captured(run), besides=self.trials)
        return swept.done()

    def run(self, todo: Sequence[Point], advance: Callable[[int], object]) -> None:
        """Simulate and save."""
        workers, size = self.backend.workers, self.chunk_size
        chunks = split(todo, size) if size else split(todo[: FIRST_SIZE * max(workers, 2)], FIRST_SIZE)
        first, rest = chunks[: max(workers, 2)], chunks[max(workers, 2) :]
        try:
            cells = self._run_first(first, advance)
        except WorkersDifferError:
            if not self.backend.restartable:
                raise
            self.backend.restart()  # A module may have been loaded again since they started, with new data.
            cells = self._run_first(first, advance)
        if not size:
            todo = todo[sum(map(len, first)) :]
            share = math.ceil(len(todo) / (CHUNKS_PER_WORKER * workers))
            rest = split(todo, max(1, min(int(CHUNK_CELLS / cells), max(share, 4))))
        with closing(self.backend.simulate(rest)) as results:
            for chunk in results:
                self._save(chunk, advance)

    def finish(self) -> None:
        try:
            self._check(self.trials, self.witnesses.values())
        except SweepError as error:
            error.add_note("The stored trials of this sweep stay marked as unfinished. Use a new store.")
            raise
        for trials in self.studies:
            trials.flush()
            with trials.store.editing() as head:
                head.unfinished.pop(self.title, None)

    def _run_first(self, chunks: Sequence[Sequence[Point]], advance: Callable[[int], object]) -> float:
        """Check these chunks before they are saved. Gives the bars x columns of the largest point."""
        held: list[Chunk] = []
        try:
            with closing(self.backend.simulate(chunks)) as results:
                held.extend(results)
        except BaseException:
            for chunk in held:  # The sweep is unfinished, and these are checked when it ends.
                self._save(chunk, advance)
            raise
        scratch = Trials()
        for chunk in held:
            scratch.writer.save(self._records(chunk))
        self._check(scratch)
        for chunk in held:
            self._save(chunk, advance)
        return max((chunk.cells_per_point for chunk in held), default=1.0)

    def _check(self, trials: Trials, also: Iterable[str] = ()) -> None:
        check_as_one_call(Swept(trials.store, self.id), self.backend, self.id, bool(self.chunk_size), also)

    def _records(self, chunk: Chunk) -> Records:
        self.widths.add(len(chunk.points) // len(set(chunk.points)))
        if len(self.widths) > 1:
            raise SweepError(f"The columns of a point vary in number: {self.widths}. {ONE_PER_ASSET}")
        return chunk.run.records(
            arguments=self.arguments, adaptive=self.adaptive, sweep=self.id, points=chunk.points
        )

    def _save(self, chunk: Chunk, advance: Callable[[int], object]) -> None:
        run = self._records(chunk)
        self._mark()  # Each time, as another process may have started this sweep on another grid.
        self.trials.writer.save(run)
        if recorder.is_recording():
            recorder.announce(_as_captured(run), besides=self.trials)
        self.witnesses.setdefault(chunk.worker, chunk.points[0])
        advance(len(set(chunk.points)))

    def _mark(self) -> None:
        """Say in each store that this grid is unfinished. It takes the place of the sweep's earlier grids."""
        for trials in self.studies:
            with trials.store.editing() as head:
                if not self.marked:
                    head.unfinished = {title: of for title, of in head.unfinished.items() if of != self.id}
                head.unfinished[self.title] = self.id
                if trials is self.trials:
                    head.code[self.id] = self.backend.code
        self.marked = True


def _as_captured(run: Records) -> Records:
    """A run of a sweep as a `record` block keeps it."""
    return run._replace(trials=[trial._replace(captured=True, sweep="", point="") for trial in run.trials])
