"""The passes over the returns themselves. They read in place, in either memory order, to the same bits."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.cscv import runtime
from pbo_vbt.cscv.lanes import WIDTH, choose, fill, gather, load, store, where
from pbo_vbt.cscv.metrics import Bar, Fields, Summary

Chunks = Iterable[tuple[np.ndarray, np.ndarray]]
"""Pairs `(values, columns)`, such that `values[:, columns]` are the next trials."""

TOTAL, SQUARES, PRINT, ACTIVE, VALID = range(5)
_ROW_RUN = 16
_NO_BENCHMARK = np.zeros((1, 1))


@runtime.helper
def _survey_bar(r: Any, bar: Bar) -> Fields:
    idle = r == 0
    return r, r * r, r, where(idle, 0.0, 1.0), where(idle, 1.0, 1.0)


@runtime.helper
def _survey_next(a: Fields, b: Fields) -> Fields:
    # The print weighs every bar differently, so it tells apart trials that earn the same on different days.
    return a[0] + b[0], a[1] + b[1], a[2] * -0.9997 + b[2], a[3] + b[3], a[4] + b[4]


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
    centred: bool
    sign: float
    gaps: bool
    risk_free: float


def summarize(
    summary: Summary, chunks: Chunks, n_trials: int, bounds: np.ndarray, reading: Reading
) -> np.ndarray:
    """The summary of every piece of every trial: pieces x fields x trials."""
    summaries = np.empty((len(bounds) - 1, len(summary.empty), n_trials + WIDTH))
    done = 0
    for values, columns in chunks:
        # Whole lanes repeat the last trial; what they write past it is overwritten or cut off.
        trials = np.minimum(np.arange(runtime.whole_lanes(len(columns))), len(columns) - 1)
        absent = np.zeros((2, len(trials)), np.intp)
        source = _Source(
            values,
            columns[trials],
            reading.benchmark,
            absent[0] if reading.benchmark_columns is None else reading.benchmark_columns[done + trials],
            absent[None] * 0.0
            if reading.centres is None
            else reading.centres.take(done + trials, axis=1)[None],
            reading.centres is not None,
            reading.sign,
            reading.gaps,
            reading.risk_free,
        )
        _summarize_chunk(summary, source, bounds, summaries, done)
        done += len(columns)
    return summaries[:, :, :n_trials]


def _summarize_chunk(
    summary: Summary, source: _Source, bounds: np.ndarray, out: np.ndarray, offset: int
) -> None:
    loop, (n_rows, _), width = _summary_loop(summary), source.values.shape, len(source.columns)
    threads = runtime.threads_for(n_rows * width)
    if abs(source.values.strides[0]) <= abs(source.values.strides[1]):  # Walk down the columns.
        jobs = [((0, len(out)), span) for span in runtime.spans(width, threads, WIDTH)]
        strip, run = WIDTH, n_rows
    else:  # Walk along the rows.
        jobs = [(span, (0, width)) for span in runtime.spans(len(out), threads)]
        strip, run = 512, _ROW_RUN
    source = source._replace(
        values=runtime.any_layout(source.values), benchmark=runtime.any_layout(source.benchmark)
    )
    runtime.run(lambda job: loop(source, bounds, *job, strip, run, out, offset), jobs, threads)


@runtime.helper
def _mirrored(r: Any, centre: Any, sign: float) -> Any:
    return where(r == 0, 0.0, (r - centre) * sign)


@cache
def _summary_loop(summary: Summary) -> Any:
    of_bar, join, empty = summary.of_bar, summary.join, summary.empty

    @runtime.kernel(of_bar.__name__)
    def summary_loop(
        source: _Source, bounds: Any, pieces: Any, trials: Any, strip: int, run: int, out: Any, offset: int
    ) -> None:
        for left in range(trials[0], trials[1], strip):
            for piece in range(pieces[0], pieces[1]):
                begin, end = bounds[piece], bounds[piece + 1]
                for top in range(begin, max(end, begin + 1), run):
                    for j in range(left, min(left + strip, trials[1]), WIDTH):
                        fields = fill(empty, out) if top == begin else load(out, piece, offset + j, empty)
                        for row in range(top, min(top + run, end)):
                            r = gather(source.values, row, source.columns, j)
                            market = gather(source.benchmark, row, source.benchmark_columns, j)
                            if source.centred:
                                centre, market_centre = load(source.centres, 0, j, (0.0, 0.0))
                                r = _mirrored(r, centre, source.sign)
                                market = _mirrored(market, market_centre, source.sign)
                            longer = join(fields, of_bar(r, Bar(market, source.risk_free)))
                            fields = choose(r == r, longer, fields) if source.gaps else longer
                        store(out, piece, offset + j, fields)

    return summary_loop


class Edges(NamedTuple):
    """For each trial, the span of rows that are not NaN, and of those that are not zero either."""

    first: np.ndarray
    end: np.ndarray
    first_active: np.ndarray
    end_active: np.ndarray
    constant: np.ndarray
    """It never trades, or earns one fixed return nearly throughout."""


def find_edges(chunks: Chunks) -> Edges:
    parts = []
    for values, columns in chunks:
        parts.append(np.empty((5, len(columns)), np.intp))
        _edges(runtime.any_layout(values), columns, parts[-1])
    first, end, first_active, end_active, constant = parts[0] if len(parts) == 1 else np.hstack(parts)
    return Edges(first, end, first_active, end_active, constant > 0)


@runtime.kernel()
def _edges(values: Any, columns: Any, out: Any) -> None:
    for j in range(len(columns)):
        column = columns[j]
        first, end = 0, len(values)
        while first < end and values[first, column] != values[first, column]:
            first += 1
        while first < end and values[end - 1, column] != values[end - 1, column]:
            end -= 1
        start, stop = first, end
        while start < stop and not abs(values[start, column]) > 0:
            start += 1
        while start < stop and not abs(values[stop - 1, column]) > 0:
            stop -= 1
        row = start
        while row < stop and not abs(values[row, column] - values[start, column]) > 1e-6 * abs(
            values[start, column]
        ):
            row += 1
        out[0, j], out[1, j], out[2, j], out[3, j] = first, end, start, stop
        out[4, j] = start == stop or (row == stop and stop - start > 0.9 * (end - first))
