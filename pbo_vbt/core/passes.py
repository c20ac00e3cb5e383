"""The pass that summarises the returns. It reads in place, in either memory order, to the same bits."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import runtime
from pbo_vbt.core.lanes import WIDTH, choose, fill, gather, load, multiply_add, run_of, store, where
from pbo_vbt.core.metrics import Bar, Fields, Summary

Chunks = Iterable[tuple[np.ndarray, np.ndarray]]
"""Pairs `(values, columns)`, such that `values[:, columns]` are the next trials."""

TOTAL, SQUARES, PRINT, ACTIVE, VALID = range(5)
_STRIP, _ROW_RUN = 4096, 8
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
    """2 x trials: what to take from every active bar of the trial, and of its benchmark, for the mirrors."""


class _Source(NamedTuple):
    values: np.ndarray
    columns: np.ndarray
    n_adjacent: int
    """How many of the columns lie side by side in memory: all or none."""
    benchmark: np.ndarray
    benchmark_columns: np.ndarray
    centres: np.ndarray
    risk_free: float


def summarize(
    summary: Summary, chunks: Chunks, n_trials: int, bounds: np.ndarray, reading: Reading
) -> np.ndarray:
    """The summary of every piece of every trial: pieces x fields x trials.

    With centres, the mirrors follow: the pieces of the centred returns, then those of their negatives.
    """
    n_pieces = (len(bounds) - 1) * (1 if reading.centres is None else 3)
    summaries = np.empty((n_pieces, len(summary.empty), n_trials + WIDTH))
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
    benchmark_columns, centres = trials, _NO_CENTRES
    if reading.benchmark_columns is not None:
        benchmark_columns = reading.benchmark_columns.take(done + trials, mode="clip")
    if reading.centres is not None:
        centres = reading.centres.take(done + trials, axis=1, mode="clip")[None]
    adjacent = values.strides[1] == values.itemsize and (columns[1:] - columns[:-1] == 1).all()
    source = _Source(
        runtime.any_layout(values),
        columns.take(trials, mode="clip"),
        len(columns) if adjacent else 0,
        runtime.any_layout(reading.benchmark),
        benchmark_columns,
        centres,
        reading.risk_free,
    )
    threads = runtime.threads_for(len(values) * width)
    if abs(values.strides[0]) <= abs(values.strides[1]):  # Walk down the columns.
        jobs = [((0, len(bounds) - 1), span) for span in runtime.spans(width, threads, WIDTH)]
        strip, run = WIDTH, len(values)
    else:  # Walk along the rows.
        jobs = [(span, (0, width)) for span in runtime.spans(len(bounds) - 1, threads)]
        strip, run = _STRIP, _ROW_RUN
    loop = _summary_loop(summary, reading.gaps, reading.centres is not None)
    runtime.run(lambda job: loop(source, bounds, *job, strip, run, out, done), jobs, threads)


@runtime.helper
def _mirrored(r: Any, centre: Any, sign: float) -> Any:
    return where(r == 0, 0.0, (r - centre) * sign)


@cache
def _summary_loop(summary: Summary, gaps: bool, mirrored: bool) -> Any:
    of_bar, join, empty = summary.of_bar, summary.join, summary.empty

    @runtime.kernel(of_bar.__name__ + "_gaps" * gaps + "_mirrored" * mirrored)
    def summary_loop(
        source: _Source, bounds: Any, pieces: Any, trials: Any, strip: int, run: int, out: Any, offset: int
    ) -> None:
        values, columns, n_adjacent, benchmark, benchmark_columns, centres, risk_free = source
        for left in range(trials[0], trials[1], strip):
            for piece in range(pieces[0], pieces[1]):
                begin, end = bounds[piece], bounds[piece + 1]
                for top in range(begin, max(end, begin + 1), run):
                    for j in range(left, min(left + strip, trials[1]), WIDTH):
                        for view in range(3 if mirrored else 1):  # As given, centred, and negated too.
                            layer, sign = piece + view * (len(bounds) - 1), 1.0 if view < 2 else -1.0
                            fields = fill(empty, out) if top == begin else load(out, layer, offset + j, empty)
                            for row in range(top, min(top + run, end)):
                                if j + WIDTH <= n_adjacent:
                                    r = run_of(values, row, columns[j])
                                else:
                                    r = gather(values, row, columns, j)
                                if benchmark.shape[1] == 1:
                                    bar = Bar(fill(benchmark[row, 0], out), risk_free)
                                else:
                                    bar = Bar(gather(benchmark, row, benchmark_columns, j), risk_free)
                                if mirrored and view:
                                    centre, market_centre = load(centres, 0, j, (0.0, 0.0))
                                    r = _mirrored(r, centre, sign)
                                    bar = Bar(_mirrored(bar.benchmark, market_centre, sign), 0.0)
                                longer = join(fields, of_bar(r, bar))
                                fields = choose(r == r, longer, fields) if gaps else longer
                            store(out, layer, offset + j, fields)

    return summary_loop
