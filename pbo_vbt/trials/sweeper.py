"""`sweep`: run a grid in chunks, on any number of workers, and keep every trial."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from xxhash import xxh3_64_hexdigest

from pbo_vbt.errors import OptionError, SweepError
from pbo_vbt.trials import backends, recorder, settings
from pbo_vbt.trials.batch import Batch
from pbo_vbt.trials.codec import decode
from pbo_vbt.trials.collection import Trials, as_trials
from pbo_vbt.trials.grid import ONE_PER_ASSET, Grid, Point
from pbo_vbt.trials.sampling import points_to_check
from pbo_vbt.trials.store import Snapshot
from pbo_vbt.trials.worker import Chunk, ChunkError, run_chunk

CHUNK_CELLS = 2**19
"""Bars x columns of a chunk. vectorbt needs about 140 bytes for each, and is slower on larger chunks."""
CHUNKS_PER_WORKER = 8
"""The fewest chunks for each worker, so that a small grid is also shared out and can be resumed."""
UNSAVED_PER_WORKER = 8
"""The most chunks for each worker that are started and not yet saved."""
REPEATED_CHUNKS = 32
"""The most that are simulated again whole, for a backtest whose results depend on the chunk."""
WORKER_DIED = (
    "A worker died, or could not load the backtest. Saved chunks are kept. If memory ran out, lower "
    "n_jobs or chunk_size; then run the sweep again."
)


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
        Points in a call of `backtest`. By default, as many as vectorbt simulates in about 70 MiB.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Trials

    Raises
    ------
    SweepError
        If the backtest fails, or no longer gives what the store holds. Finished chunks are kept.
    """
    from joblib import effective_n_jobs
    from tqdm.auto import tqdm

    if chunk_size is not None and (not isinstance(chunk_size, Integral) or chunk_size < 1):
        raise OptionError(f"chunk_size must be a whole number of 1 or more, not {chunk_size!r}.")
    workers = effective_n_jobs(n_jobs)
    if workers > 1:
        backends.prepare(backtest)
    job = _Sweep(backtest, Grid(grid, where), as_trials(store), name, n_jobs)
    done = job.check_stored()
    todo = [point for text, point in job.grid.points.items() if text not in done]
    total = len(job.grid.points)
    if done:  # Else a sweep that never got going, as with a mistyped name, would block the store's audit.
        job.mark()
    job.replay()
    with tqdm(total=total, initial=total - len(todo), unit="point", disable=not progress) as bar:
        if chunk_size is None:
            # Every worker starts on two points, which shows how large a point is while they all compile.
            pilots, todo = todo[: 2 * workers], todo[2 * workers :]
            cells = job.run(_split(pilots, 2), bar.update)
            share = math.ceil(len(todo) / (CHUNKS_PER_WORKER * workers))
            chunk_size = max(1, min(int(CHUNK_CELLS / cells), max(share, 4)))
        job.run(_split(todo, chunk_size), bar.update)
    job.finish()
    return job.trials


class _Sweep:
    """The driver's side: only it touches the store."""

    def __init__(
        self, backtest: Callable[..., Any], grid: Grid, trials: Trials, name: str | None, n_jobs: int | None
    ) -> None:
        self.backtest, self.grid, self.trials, self.n_jobs = backtest, grid, trials, n_jobs
        self.arguments = {} if name is None else {"sweep": name}
        self.listeners = [listener for listener in recorder.listeners() if listener is not trials]
        self.settings = settings.current()
        self.marked = False
        self.widths: set[int] = set()
        self.id = f"{name or ''}({', '.join(sorted(grid.names))})"
        fingerprint = xxh3_64_hexdigest("".join(grid.points).encode())[:6]
        self.title = f"{self.id} over {len(grid.points):,} points, grid {fingerprint}"

    def mark(self) -> None:
        """Say in each store that this grid is unfinished. It takes the place of the sweep's earlier grids."""
        for trials in (self.trials, *self.listeners):
            with trials._store.unfinished() as unfinished:
                for title, owner in list(unfinished.items()):
                    if owner == self.id and not self.marked:
                        del unfinished[title]
                unfinished[self.title] = self.id
        self.marked = True

    def finish(self) -> None:
        for trials in (self.trials, *self.listeners):
            trials.flush()
            with trials._store.unfinished() as unfinished:
                unfinished.pop(self.title, None)

    def replay(self) -> None:
        """Give the enclosing blocks the points that are stored already, so that they hold the whole grid."""
        if not self.listeners:
            return
        snapshot = self.trials._store.snapshot()
        rows = snapshot.catalog.to_pandas()
        for _, run in rows[(rows.sweep == self.id) & rows.point.isin(self.grid.points)].groupby(
            ["run", "levels", "axis"], sort=False
        ):
            first = run.iloc[0]
            batch = Batch(
                index=self.trials._store.axis(first.axis),
                axis=first.axis,
                levels=decode([first.levels])[0],
                labels=list(map(tuple, decode(run.label))),
                returns=self._stored_returns(snapshot, run),
                prices=run.prices.tolist(),
                ruined={i: digest for i, digest in enumerate(run.digest) if run.ruined.iloc[i]},
                freq=int(first.freq),
                year=int(first.year),
            )
            self._tell_listeners(batch)

    def run(self, chunks: Iterable[Sequence[Point]], advance: Callable[[int], object]) -> float:
        """Simulate and save. Gives the size of the largest point."""
        cells = 1.0
        with closing(self._simulate(chunks)) as results:
            for chunk in results:
                count = len(set(chunk.points))
                self.widths.add(len(chunk.points) // count)
                if len(self.widths) > 1:
                    raise SweepError(f"The columns of a point vary in number: {self.widths}. {ONE_PER_ASSET}")
                self.mark()  # Each time, as another process may have started this sweep on another grid.
                self.trials._queue(chunk.batch, arguments=self.arguments, sweep=self.id, points=chunk.points)
                self.trials.flush()
                self._tell_listeners(chunk.batch)
                advance(count)
                cells = max(cells, chunk.cells_per_point)
        return cells

    def check_stored(self) -> set[str]:
        """Give the points that the store holds, having made sure that the backtest still agrees with it."""
        snapshot = self.trials._store.snapshot()
        rows = snapshot.catalog.to_pandas()
        rows = rows[rows.sweep == self.id]
        if rows.empty:
            return set()
        self.trials._store.verify(snapshot)
        size = rows.groupby("run").point.nunique().max()
        suspects = self._stale(snapshot, rows, points_to_check(rows, size), size)
        # Seeded random draws depend on the other points of a call, so repeat the very calls before refusing.
        for run in rows.run[rows.point.isin(suspects)].unique()[:REPEATED_CHUNKS]:
            if stale := self._stale(snapshot, rows, rows.point[rows.run == run].unique(), size):
                raise SweepError(
                    f"The backtest no longer gives the returns that {self.trials._store.medium} holds for "
                    f"{self.id} = {stale[0]}: the data or the function has changed, or it draws random "
                    "numbers without a seed. Nothing was written. Use a new store, or pass name='...' to "
                    "keep this as a further sweep beside the old one."
                )
        return set(rows.point)

    def _tell_listeners(self, batch: Batch) -> None:
        for listener in self.listeners:
            listener._capture(batch, arguments=self.arguments)

    def _stored_returns(self, snapshot: Snapshot, rows: pd.DataFrame) -> np.ndarray:
        """Trials x bars."""
        parts = self.trials._store.read(snapshot, rows.index.to_numpy())
        return np.vstack([values.T[wanted] for values, wanted in parts])

    def _stale(self, snapshot: Snapshot, rows: pd.DataFrame, texts: Iterable[str], size: int) -> list[str]:
        points = [point for point in map(self.grid.revive, texts) if point is not None]
        stale = []
        for chunk in self._simulate(_split(points, size)):
            owners = np.array(chunk.points)
            for text, stored in rows[rows.point.isin(chunk.points)].groupby("point", sort=False):
                stored = stored[stored.run == stored.run.iloc[0]]
                columns = np.flatnonzero(owners == text).tolist()
                now = [(chunk.batch.axis, chunk.batch.prices[column]) for column in columns]
                if now != list(zip(stored.axis, stored.prices, strict=True)):
                    stale.append(text)
                    continue
                before = self._stored_returns(snapshot, stored)
                # Other hardware may round differently.
                if not np.allclose(chunk.batch.returns[columns], before, 1e-9, 1e-12, equal_nan=True):
                    stale.append(text)
        return stale

    def _simulate(self, chunks: Iterable[Sequence[Point]]) -> Generator[Chunk]:
        """Yield the results in order. After a failure, start no more chunks, but yield those under way."""
        from joblib import Parallel, delayed, effective_n_jobs

        todo = deque(chunks)
        unsaved: deque[Sequence[Point]] = deque()
        most_unsaved = UNSAVED_PER_WORKER * effective_n_jobs(self.n_jobs)
        failures: list[ChunkError] = []

        def tasks() -> Iterator[Any]:
            # joblib would let results pile up in memory, so end its run when the workers get too far ahead.
            while todo and not failures and len(unsaved) < most_unsaved:
                unsaved.append(points := todo.popleft())
                texts = list(map(self.grid.text, points))
                yield delayed(run_chunk)(
                    self.backtest, self.settings, self.grid.arrays(points), points, texts
                )

        parallel = partial(Parallel, self.n_jobs, return_as="generator", batch_size=1, max_nbytes=None)
        try:
            while todo and not failures:
                for result in parallel()(tasks()):
                    if isinstance(result, ChunkError):
                        failures.append(result)
                    else:
                        yield result
                    unsaved.popleft()
        except BrokenExecutor as error:
            failures.append(ChunkError(WORKER_DIED))
            failures[-1].__cause__ = error
        if failures:
            failures[0].trials = self.trials
            raise failures[0]


def _split(points: Sequence[Point], size: int) -> Iterator[Sequence[Point]]:
    """Chunks of at most `size` points, and as equal as can be."""
    count = math.ceil(len(points) / size)
    return (points[len(points) * i // count : len(points) * (i + 1) // count] for i in range(count))
