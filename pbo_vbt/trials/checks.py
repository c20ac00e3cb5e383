"""Simulate points again, so that a sweep gives the answer of one plain call or refuses."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from pbo_vbt.errors import SweepError
from pbo_vbt.trials.backends import Backend
from pbo_vbt.trials.exclusions import exclude_call
from pbo_vbt.trials.grid import Point
from pbo_vbt.trials.swept import Swept, agree
from pbo_vbt.trials.worker import Chunk

FEWEST_POINTS, FEWEST_CHUNKS = 32, 4
"""On resuming, the smaller of these is checked besides the leaders."""
SHARE, MOST_POINTS = 0.05, 512
"""A large sweep can afford more."""
FRESH_POINTS = 8
"""What is checked of fresh results, besides the leaders."""
REPEATED_CALLS, EXAMINED_CALLS = 32, 3
"""The most calls that are repeated whole when results differ: on resuming, and for fresh results."""
UNRELATED = 0.7
"""Two draws of random signals on one asset are less correlated than this."""


class WorkersDifferError(SweepError):
    """The same call gives other returns on a worker than in this process."""


def check_unchanged(swept: Swept, backend: Backend, sweep: str, advance: Callable[[int], object]) -> None:
    """Refuse unless the backtest still gives what is stored. `advance` counts the points that are checked."""
    swept.snapshot.trials.verify()
    size, count = swept.largest_call(), swept.rows.number.nunique()
    fewest = min(FEWEST_POINTS, FEWEST_CHUNKS * size)
    sample, leaders = swept.sample(max(fewest, min(int(SHARE * count), MOST_POINTS))), swept.leaders()
    others = [point for point in sample if point not in leaders]
    suspects = _suspects(swept, map(backend.here, _regrouped(swept, backend, leaders, size)))
    suspects += _suspects(swept, backend.simulate(_regrouped(swept, backend, others, size)))
    stale = _first_stale(swept, backend, suspects)
    # Where only a few points have changed, find them all, so that they can be excluded.
    few = not stale.empty and 2 * len(set(suspects)) <= len(leaders) + len(others)
    if few or (stale.empty and swept.snapshot.head.code.get(sweep) != backend.code):
        stale, few = pd.concat([stale, *_all_stale(swept, backend, advance)]), True
    if stale.empty:
        return
    remedy = "Use a new store, or pass name='...' to keep this as a further sweep beside the old one."
    if few:
        call = exclude_call(stale.position.to_numpy())
        remedy += f" Or, if the stored returns were mistakes, call {call} and sweep again."
    raise SweepError(
        f"The backtest no longer gives the returns that {swept.store} holds for {sweep} = "
        f"{stale.point.iloc[0]}: the data or the function has changed, or it draws random numbers without a "
        f"seed. Nothing was written. {remedy}"
    )


def check_as_one_call(
    swept: Swept, backend: Backend, sweep: str, seeds_each_call: bool, also: Iterable[str]
) -> None:
    """Refuse results that depend on the worker, or on the other points of their call.

    The leaders, a sample and the points `also` are simulated in this process, beside other points.
    `seeds_each_call` lets pass what random numbers that are seeded once for each call would explain.
    """
    alone = swept.rows.run.nunique() == 1
    if swept.rows.empty or (alone and backend.workers == 1):
        return
    points = list(dict.fromkeys([*swept.leaders(), *swept.sample(FRESH_POINTS), *also]))
    suspects = _suspects(swept, map(backend.here, _regrouped(swept, backend, points, swept.largest_call())))
    calls = list(swept.calls(suspects).items())[:EXAMINED_CALLS]
    for turn, (run, call) in enumerate(calls):
        if not (revived := _revived(backend, call)):
            continue
        again = backend.here(revived)
        if not (differing := swept.differing(again, run)).empty:
            if _is_random(again, backend.here(revived)):
                return  # With no seed, nothing can be compared, and one draw is as good as another.
            raise WorkersDifferError(
                f"The sweep got other returns for {sweep} = {differing.point.iloc[0]} than a plain call "
                "gives here. Workers import modules from their files, and do not see what you assigned to "
                "them, as in strategy.fee = 0.004. Pass such values with functools.partial, or use n_jobs=1."
            )
        if alone:
            continue
        pools = points, calls[turn - 1][1]
        if not seeds_each_call or any(_depends_on_others(swept, backend, run, call, pool) for pool in pools):
            point = next(point for point in suspects if point in call)
            raise SweepError(
                f"The returns for {sweep} = {point} depend on the other points of the same call, so a sweep "
                "would not give the answer of one call. Make each column stand alone: init_cash='autoalign' "
                "does not, and 'auto' does. If the backtest seeds random numbers once for each call, set "
                "chunk_size."
            )


def _depends_on_others(swept: Swept, backend: Backend, run: int, call: list[str], pool: list[str]) -> bool:
    """Whether the first point of a call has other returns beside those of `pool`, and no seed explains it.

    It keeps its place and the call keeps its size, so a seed gives it the same draws, or else unrelated ones.
    """
    first, *rest = call
    others = [point for point in pool if point not in call]
    if not rest or not others:
        return False
    chunk = backend.here(_revived(backend, [first, *others, *rest])[: len(call)])
    for row in swept.differing(chunk, run).itertuples():
        if row.point == first:
            before = swept.snapshot.trials.take(np.array([row.position]))[0]
            now = chunk.run.returns[chunk.points.index(first)]
            if len(before) != len(now):
                return True
            with np.errstate(all="ignore"):
                return not abs(np.corrcoef(np.nan_to_num([before, now]))[0, 1]) < UNRELATED
    return False


def _is_random(once: Chunk, twice: Chunk) -> bool:
    left, right = once.run.returns, twice.run.returns
    return left.shape != right.shape or not agree(left, right).all()


def _first_stale(swept: Swept, backend: Backend, suspects: list[str]) -> pd.DataFrame:
    """Seeded draws depend on the other points of a call, so repeat the very calls before refusing."""
    for run, call in list(swept.calls(suspects).items())[:REPEATED_CALLS]:
        if not (stale := swept.differing(backend.here(_revived(backend, call)), run)).empty:
            return stale
    return swept.rows[:0]


def _all_stale(swept: Swept, backend: Backend, advance: Callable[[int], object]) -> Iterator[pd.DataFrame]:
    calls = {run: points for run, call in swept.calls().items() if (points := _revived(backend, call))}
    for (run, points), chunk in zip(calls.items(), backend.simulate(calls.values()), strict=True):
        yield swept.differing(chunk, run)
        advance(len(points))


def _suspects(swept: Swept, chunks: Iterable[Chunk]) -> list[str]:
    return [point for chunk in chunks for point in swept.differing(chunk).point]


def _revived(backend: Backend, texts: Iterable[str]) -> list[Point]:
    return [point for point in map(backend.grid.revive, texts) if point is not None]


def _regrouped(swept: Swept, backend: Backend, texts: Iterable[str], size: int) -> list[Sequence[Point]]:
    """Calls of up to `size` points, dealt out in turn so that those of one stored call part."""
    points = _revived(backend, swept.of(texts).sort_index().point.unique())
    count = math.ceil(len(points) / size)
    return [points[first::count] for first in range(count)]
