"""The passes over the returns themselves. They read in place, in either memory order, to the same bits."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.cscv import runtime
from pbo_vbt.cscv.lanes import WIDTH, choose, fill, gather, load, multiply_add, run_of, store, where
from pbo_vbt.cscv.metrics import FLAT, Bar, Fields, Summary

Chunks = Iterable[tuple[np.ndarray, np.ndarray]]
"""Pairs `(values, columns)`, such that `values[:, columns]` are the next trials."""

TOTAL, SQUARES, PRINT, ACTIVE, VALID = range(5)
STEADY = 0.9
"""A trial that earns one fixed return in more than this share of its rows is constant."""
_ROW_RUN = 8
_NO_BENCHMARK, _NO_CENTRES = np.zeros((1, 1)), np.zeros((0, 2, 0))


@runtime.helper
def _survey_bar(r: Any, bar: Bar) -> Fields:
    return r, where(r == 0, 0.0, 1.0)


@runtime.helper
def _survey_next(so_far: Fields, bar: Fields) -> Fields:
    total, squares, print_, active, valid = so_far
    r, is_active = bar
    # The print weighs each bar differently, so it tells apart trials that earn the same on other days.
    return (
        total + r,
        multiply_add(r, r, squares),
        multiply_add(print_, -0.9997, r),
        active + is_active,
        valid + 1,
    )


SURVEY = Summary(_survey_bar, (0.0,) * 5, _survey_next)
"""What screening needs, and with it all that Sharpe needs."""


class Reading(NamedTuple):
    """How to read the returns."""

    gaps: bool = False
    """Skip NaN."""
    risk_free: float = 0.0
    benchmark: np.ndarray = _NO_BENCHMARK
    benchmark_columns: np.ndarray | None = None
    """The benchmark's column for each trial."""
    centres: np.ndarray | None = None
    """2 x trials: what to take from every active bar of the trial, and of its benchmark."""
    sign: float = 1.0


class _Source(NamedTuple):
    values: np.ndarray
    columns: np.ndarray
    benchmark: np.ndarray
    benchmark_columns: np.ndarray
    centres: np.ndarray
    sign: float
    risk_free: float


def summarize(
    summary: Summary, chunks: Chunks, n_trials: int, bounds: np.ndarray, reading: Reading
) -> np.ndarray:
    """The summary of every piece of every trial: pieces x fields x trials."""
    summaries = np.empty((len(bounds) - 1, len(summary.empty), n_trials + WIDTH))
    done = 0
    for values, columns in chunks:
        _summarize_chunk(summary, values, columns, bounds, reading, summaries, done)
        done += len(columns)
    return summaries[:, :, :n_trials]


def _summarize_chunk(
    summary: Summary,
    values: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    reading: Reading,
    out: np.ndarray,
    done: int,
) -> None:
    # Whole lanes repeat the last trial. What they write past it is overwritten or cut off.
    width = runtime.whole_lanes(len(columns))
    trials = np.arange(width)
    own = (
        None
        if reading.benchmark_columns is None
        else reading.benchmark_columns.take(done + trials, mode="clip")
    )
    source = _Source(
        runtime.any_layout(values),
        columns.take(trials, mode="clip"),
        runtime.any_layout(reading.benchmark),
        trials if own is None else own,
        _NO_CENTRES
        if reading.centres is None
        else reading.centres.take(done + trials, axis=1, mode="clip")[None],
        reading.sign,
        reading.risk_free,
    )
    threads = runtime.threads_for(len(values) * width)
    if abs(values.strides[0]) <= abs(values.strides[1]):  # Walk down the columns.
        jobs = [((0, len(out)), span) for span in runtime.spans(width, threads, WIDTH)]
        strip, run = WIDTH, len(values)
    else:  # Walk along the rows.
        jobs = [(span, (0, width)) for span in runtime.spans(len(out), threads)]
        strip, run = 1024, _ROW_RUN
    # Each metric has one loop for all cases. The survey, which every audit pays for, has a leaner one too.
    loop = _summary_loop(summary, lean=summary is SURVEY and not reading.gaps)
    runtime.run(lambda job: loop(source, bounds, *job, strip, run, out, done), jobs, threads)


@runtime.helper
def _mirrored(r: Any, centre: Any, sign: float) -> Any:
    return where(r == 0, 0.0, (r - centre) * sign)


@runtime.helper
def _adjacent(values: Any, columns: Any, j: int) -> bool:
    adjacent = values.strides[1] == values.itemsize
    for lane in range(1, WIDTH):
        adjacent &= columns[j + lane] == columns[j] + lane
    return adjacent


@cache
def _summary_loop(summary: Summary, lean: bool) -> Any:
    of_bar, join, empty = summary.of_bar, summary.join, summary.empty

    @runtime.kernel(of_bar.__name__ + "_lean" * lean)
    def summary_loop(
        source: _Source, bounds: Any, pieces: Any, trials: Any, strip: int, run: int, out: Any, offset: int
    ) -> None:
        for left in range(trials[0], trials[1], strip):
            for piece in range(pieces[0], pieces[1]):
                begin, end = bounds[piece], bounds[piece + 1]
                for top in range(begin, max(end, begin + 1), run):
                    for j in range(left, min(left + strip, trials[1]), WIDTH):
                        fields = fill(empty, out) if top == begin else load(out, piece, offset + j, empty)
                        in_a_row = lean and _adjacent(source.values, source.columns, j)
                        for row in range(top, min(top + run, end)):
                            r = (
                                run_of(source.values, row, source.columns[j])
                                if in_a_row
                                else gather(source.values, row, source.columns, j)
                            )
                            market = gather(source.benchmark, row, source.benchmark_columns, j)
                            if not lean and len(source.centres):
                                centre, market_centre = load(source.centres, 0, j, (0.0, 0.0))
                                r = _mirrored(r, centre, source.sign)
                                market = _mirrored(market, market_centre, source.sign)
                            longer = join(fields, of_bar(r, Bar(market, source.risk_free)))
                            fields = longer if lean else choose(r == r, longer, fields)
                        store(out, piece, offset + j, fields)

    return summary_loop


class Edges(NamedTuple):
    """For each trial, the span of its rows that are not NaN, and a span that covers those not zero either.

    Most trials are not read further than it takes to see that they widen no span of those before them.
    """

    first: np.ndarray
    end: np.ndarray
    first_active: np.ndarray
    end_active: np.ndarray
    constant: np.ndarray
    """Flags the constant trials among those that were read further."""


def find_edges(chunks: Chunks) -> Edges:
    parts = []
    for values, columns in chunks:
        parts.append(np.empty((5, len(columns)), np.intp))
        _edges(runtime.any_layout(values), columns, parts[-1])
    first, end, first_active, end_active, constant = parts[0] if len(parts) == 1 else np.hstack(parts)
    return Edges(first, end, first_active, end_active, constant > 0)


@runtime.kernel()
def _edges(values: Any, columns: Any, out: Any) -> None:
    earliest, latest = len(values), 0
    for j in range(len(columns)):
        column, first, end = columns[j], 0, len(values)
        while first < end and values[first, column] != values[first, column]:
            first += 1
        while first < end and values[end - 1, column] != values[end - 1, column]:
            end -= 1
        start, stop, constant = first, end, False
        while start < min(stop, earliest) and not abs(values[start, column]) > 0:
            start += 1
        while stop > max(start, latest) and not abs(values[stop - 1, column]) > 0:
            stop -= 1
        if start < earliest or stop > latest or end - first < len(values):
            level, repeats = 0.0, 0
            for row in range(start, stop):
                if abs(values[row, column]) > 0:
                    level = level or values[row, column]
                    if abs(values[row, column] - level) > FLAT**0.5 * abs(level):
                        break
                    repeats += 1
            else:
                constant = repeats == 0 or repeats > STEADY * (end - first)
        if not constant:
            earliest, latest = min(earliest, start), max(latest, stop)
        out[0, j], out[1, j], out[2, j], out[3, j], out[4, j] = first, end, start, stop, constant
