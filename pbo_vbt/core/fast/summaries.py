"""Summarising the returns in place, in either memory order, to the same bits."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core import jit, threads
from pbo_vbt.core.fast.simd import WIDTH, adjacent, choose, fill, gather, load, store, whole_vectors
from pbo_vbt.core.metric import Metric, Summary
from pbo_vbt.core.summaries import Returns, centred

_STRIP, _ROW_RUN = 4096, 8


class _Source(NamedTuple):
    """`Returns`, filled up to whole vectors by repeating the last trial."""

    values: np.ndarray
    columns: np.ndarray
    n_adjacent: int
    """How many of the columns lie side by side in memory: all or none."""
    benchmark: np.ndarray
    benchmark_columns: np.ndarray
    centres: np.ndarray
    risk_free: float
    sign: float


def summarize(summary: Summary, returns: Returns, bounds: np.ndarray, out: np.ndarray, at: int) -> None:
    values, columns, benchmark, benchmark_columns, risk_free, gaps, sign, centres = returns
    trials = np.arange(whole_vectors(len(columns)))
    side_by_side = values.strides[1] == values.itemsize and (columns[1:] - columns[:-1] == 1).all()
    source = _Source(
        jit.any_layout(values),
        columns.take(trials, mode="clip"),
        len(columns) if side_by_side else 0,
        jit.any_layout(benchmark),
        trials if benchmark_columns is None else benchmark_columns.take(trials, mode="clip"),
        np.zeros((0, 2, 0)) if centres is None else centres.take(trials, axis=1, mode="clip")[None],
        risk_free,
        sign,
    )
    n_threads = threads.threads_for(len(values) * len(trials))
    if abs(values.strides[0]) <= abs(values.strides[1]):  # Walk down the columns.
        jobs = [((0, len(bounds) - 1), span) for span in threads.spans(len(trials), n_threads, WIDTH)]
        strip, run = WIDTH, len(values)
    else:  # Walk along the rows.
        jobs = [(span, (0, len(trials))) for span in threads.spans(len(bounds) - 1, n_threads)]
        strip, run = _STRIP, _ROW_RUN
    loop = _summary_loop(summary, gaps)
    threads.run(lambda job: loop(source, bounds, *job, strip, run, out, at), jobs, n_threads)


@cache
def _summary_loop(summary: Summary, gaps: bool) -> Any:
    of_bar, join, empty, needs_benchmark = (
        summary.summary,
        summary.join,
        summary.empty,
        summary.needs_benchmark,
    )
    has_null = isinstance(summary, Metric)

    @jit.kernel(summary.name + "_gaps" * gaps)
    def summary_loop(
        source: _Source, bounds: Any, pieces: Any, trials: Any, strip: int, run: int, out: Any, at: int
    ) -> None:
        """Takes `strip` trials and `run` rows at a time, which keeps either memory order in the cache."""
        values, columns, n_adjacent, benchmark, benchmark_columns, centres, risk_free, sign = source
        for left in range(trials[0], trials[1], strip):
            for piece in range(pieces[0], pieces[1]):
                begin, end = bounds[piece], bounds[piece + 1]
                for top in range(begin, max(end, begin + 1), run):
                    for j in range(left, min(left + strip, trials[1]), WIDTH):
                        fields = fill(empty, out) if top == begin else load(out, piece, at + j, empty)
                        for row in range(top, min(top + run, end)):
                            if j + WIDTH <= n_adjacent:
                                r = adjacent(values, row, columns[j])
                            else:
                                r = gather(values, row, columns, j)
                            market = r
                            if needs_benchmark:
                                if benchmark.shape[1] == 1:
                                    market = fill(benchmark[row, 0], out)
                                else:
                                    market = gather(benchmark, row, benchmark_columns, j)
                            if has_null and sign:
                                centre, market_centre = load(centres, 0, j, (0.0, 0.0))
                                r, market = centred(r, centre, sign), centred(market, market_centre, sign)
                            if needs_benchmark:
                                longer = join(fields, of_bar(r - risk_free, market - risk_free))
                            else:
                                longer = join(fields, of_bar(r - risk_free))
                            fields = choose(r == r, longer, fields) if gaps else longer
                        store(out, piece, at + j, fields)

    return summary_loop
