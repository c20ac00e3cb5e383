"""Running cross-validation on a screened search, and finding its winner over all rows."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pbo_vbt.core import custom
from pbo_vbt.core.builtin import BuiltinOutcome, padded
from pbo_vbt.core.metrics import MOMENTS, Metric
from pbo_vbt.core.outcome import Outcome, active_mean
from pbo_vbt.core.passes import ACTIVE, SQUARES, TOTAL, VALID, Reading, summarize
from pbo_vbt.core.splits import Splits
from pbo_vbt.errors import DataError
from pbo_vbt.inputs.benchmark import check_benchmark
from pbo_vbt.inputs.levels import looks_like_money
from pbo_vbt.inputs.model import in_parts
from pbo_vbt.inputs.screening import SAME, Search
from pbo_vbt.options import Options

_SAMPLE_TRIALS, _SAMPLE_ROWS = 48, 512


class Scored(NamedTuple):
    search: Search
    outcome: Outcome
    best: int
    """The winner over every row given."""
    sample: np.ndarray
    """Some of the scored rows of some of the trials."""


def score_builtin(
    search: Search, metric: Metric, options: Options, periods: float, benchmark: np.ndarray | None
) -> Scored:
    blocks, kept, sample = search.blocks, search.kept, _sample(search)
    if metric.compounds and looks_like_money(sample):
        raise DataError(
            f"{metric.title} compounds returns, but these values look like P&L or percentages: losses "
            "over 100% are common. Pass fractions (0.01 for 1%), or use metric='sharpe' or 'mean'."
        )
    mirrors = active = None
    if metric.summary is MOMENTS and not options.risk_free:  # Screening has summed these already.
        summaries, whole = search.survey[:, TOTAL : SQUARES + 1], search.whole[TOTAL : SQUARES + 1]
        active = padded(kept, blocks.scored(search.survey[:, ACTIVE : ACTIVE + 1]))
    else:
        summaries, mirrors = _summarize(search, metric, options, benchmark)
        with np.errstate(all="ignore"):
            whole = np.array(metric.summary.fold(summaries))
        metric.restate(mirrors, blocks.half_length / periods)
    outcome = BuiltinOutcome(
        metric,
        metric.restate(padded(kept, blocks.scored(summaries)), blocks.half_length / periods),
        len(kept),
        blocks.half_length,
        periods,
        Splits.choose(options.S, options.max_splits, options.seed),
        options.seed,
        mirrors=mirrors,
        active=active,
    )
    return Scored(search, outcome, _best(search, metric, whole, periods), sample)


def score_custom(search: Search, function: custom.Function, options: Options) -> Scored:
    whole = np.full(len(search.positions), np.nan)
    for part in in_parts(search.live.nonzero()[0], len(search.matrix.index)):
        whole[part] = [custom.score_whole(function, trial[~np.isnan(trial)]) for trial in search.take(part).T]
    kept = search.kept[~np.isnan(whole[search.kept])]
    if len(kept) < 2:
        raise DataError(
            f"The metric is NaN for {len(search.kept) - len(kept):,} of {len(search.kept):,} trials. "
            "PBO needs at least 2 that have a score."
        )
    if options.screen:  # Trials that can never be chosen would only pad the ranks.
        screening = replace(search.screening, unscorable=len(search.kept) - len(kept))
        search = replace(search, kept=kept, screening=screening)
    sample = _sample(search)
    blocks = as_blocks(search.take(search.kept, search.blocks.rows.ravel()), options.S)
    splits = Splits.choose(options.S, options.max_splits, options.seed)
    outcome = custom.CustomOutcome(function, blocks, not looks_like_money(sample), splits, options.seed)
    return Scored(search, outcome, int(np.argmax(whole == np.nanmax(whole))), sample)


def as_blocks(returns: np.ndarray, S: int) -> np.ndarray:
    """From scored rows x trials to trials x blocks x rows."""
    return np.ascontiguousarray(returns.T).reshape(returns.shape[1], S, -1)


@lru_cache
def _scatter(n: int) -> np.ndarray:
    """Positions by the golden ratio, which are evenly spread and in step with no grid."""
    return np.unique((np.arange(_SAMPLE_TRIALS) * (5**0.5 - 1) / 2 % 1 * n).astype(int))


def _sample(search: Search) -> np.ndarray:
    trials, rows = search.kept, search.blocks.rows.ravel()
    if len(trials) > _SAMPLE_TRIALS:
        trials = trials[_scatter(len(trials))]
    step = -(-len(rows) // _SAMPLE_ROWS)
    return search.take(trials, rows[::step] if search.gaps else slice(rows[0], rows[-1] + 1, step))


def _summarize(
    search: Search, metric: Metric, options: Options, benchmark: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The metric's summaries of all trials, and the mirrors of the kept ones.

    The null needs the mirrors only later, but by then the caller may have edited the returns.
    """
    blocks, kept, rows = search.blocks, search.kept, search.blocks.rows.ravel()
    centres = np.zeros((2, len(search.positions)))
    centres[0] = active_mean(search.sums[TOTAL], search.sums[ACTIVE])
    reading = Reading(search.gaps, options.risk_free, centres=centres)
    if benchmark is not None:
        own = benchmark.shape[1] > 1
        columns = np.arange(len(search.positions)) * own
        benchmark = benchmark[:, search.positions] if own and len(columns) < benchmark.shape[1] else benchmark
        market = benchmark[rows]
        check_benchmark(market, search.matrix.index, rows, options.embargo if options.screen else None)
        centres[1] = active_mean(market.sum(axis=0), (market != 0).sum(axis=0))
        benchmark = np.where(np.isfinite(benchmark), benchmark, 0)
        reading = reading._replace(benchmark=benchmark, benchmark_columns=columns)
    chunks = search.matrix.read(search.positions)
    summaries = summarize(metric.summary, chunks, len(search.positions), blocks.bounds, reading)
    given, *mirrors = summaries.reshape(3, -1, *summaries.shape[1:])
    return given, padded(kept, *map(blocks.scored, mirrors))


def _best(search: Search, metric: Metric, whole: np.ndarray, periods: float) -> int:
    n, leaders = np.maximum(search.whole[VALID], 2), search.live
    with np.errstate(all="ignore"):
        keys = metric.key(metric.restate(whole, n / periods), n)
    if search.gaps:  # Only scores compare across histories of different lengths.
        figures = metric.figure(whole, n, periods)
        leaders = leaders & (figures == np.fmax.reduce(figures[leaders]))
    keys = keys[leaders]
    top = keys.max()
    tied = keys >= top * (1 - math.copysign(SAME, top))  # Copies differ by rounding, and the first wins.
    return int(leaders.nonzero()[0][tied.argmax()])
