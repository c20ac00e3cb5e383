"""One search: screened, cross-validated, and with its winner over all rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pbo_vbt.core import dispatch
from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.metric import Metric
from pbo_vbt.core.metrics import METRICS
from pbo_vbt.core.null import Draws
from pbo_vbt.core.outcome import Outcome
from pbo_vbt.core.scorers import Function
from pbo_vbt.core.splits import Splits
from pbo_vbt.core.survey import TOTAL
from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.benchmark import check_benchmark
from pbo_vbt.inputs.levels import looks_like_money
from pbo_vbt.inputs.model import scattered
from pbo_vbt.inputs.screening import SAME, Search
from pbo_vbt.options import Options
from pbo_vbt.selection.across import Across
from pbo_vbt.selection.criteria import Criteria
from pbo_vbt.selection.reader import Reader
from pbo_vbt.selection.scoring import Scoring

_SAMPLE_TRIALS, _SAMPLE_ROWS = 48, 512
_ALL_ROWS = np.ones((1, 1), bool)


@dataclass(frozen=True, eq=False)
class Selection:
    scoring: Scoring
    outcome: Outcome
    sample: np.ndarray
    """Some of the scored rows of some of the trials."""
    seed: int

    @lazy
    def best(self) -> int:
        """The trial that the rule chooses over every row given."""
        scorer, rule = self.scoring.on_whole()
        # Only figures compare across histories of different lengths.
        scores = scorer.figures(_ALL_ROWS) if self.scoring.reader.gaps else scorer.score(_ALL_ROWS)
        merits, criteria = rule.merits(scores, rule.qualifies(_ALL_ROWS))[0], self.scoring.criteria
        if (top := merits.max()) == -np.inf:
            raise DataError(
                f"No trial has {criteria.bounds_in_words} over the whole history. Loosen require=."
                if criteria.bounds and scores.max() > -np.inf
                else f"No trial has a {criteria.title} over the whole history. Check that the trials close "
                "trades, or select on another metric."
            )
        first = (merits >= just_under(top)).argmax()
        return int(self.scoring.search.live.nonzero()[0][first])

    @lazy
    def gains(self) -> np.ndarray:
        """For each split: positive where the winner earned out of sample, and negative where it lost."""
        search, break_even = self.scoring.search, self.scoring.criteria.break_even
        if break_even is not None:
            return self.outcome.figures.out_of_sample - break_even
        pieces = search.survey[:, TOTAL]
        if not looks_like_money(self.sample):
            reader = Reader(search.matrix, search.positions, 0.0, search.gaps)
            with np.errstate(divide="ignore"):
                pieces = np.log(reader.bars(METRICS["total_return"], search.blocks.bounds)[:, 0])
        return self.outcome.sum_over_test(pieces[search.blocks.pieces].sum(axis=1)[:, search.kept])

    def null(self) -> np.ndarray:
        scorer, rule = self.scoring.on_blocks(flipped=True)
        few = scorer.n_trials > 5_000 or callable(self.scoring.criteria.metric)
        draws = Draws.choose(self.outcome.splits, self.scoring.search.blocks.pieces.size, few, self.seed)
        return dispatch.luck(scorer, draws, rule, self.outcome.unqualified)


def select(
    search: Search, assets: Across | None, criteria: Criteria, options: Options, periods: float
) -> Selection:
    reader, table = Reader(search.matrix, search.positions, options.risk_free, search.gaps), None
    if assets is not None:
        positions, table = np.unique(assets.table[:, search.positions], return_inverse=True)
        # Where there is NaN, the assets are scored on their common rows.
        skipped = np.setdiff1d(np.arange(len(search.matrix.index)), search.usable) if search.gaps else None
        reader = Reader(assets.source, positions, options.risk_free, search.gaps, skipped)
        table = table.reshape(len(assets.table), -1)
    scoring = Scoring(search, reader, table, criteria, periods, recover=options.benchmark is None)
    if not isinstance(criteria.metric, Metric):
        scoring = _without_unscorable(scoring, criteria.metric, options.screen)
    sample = take_sample(scoring.search)
    _check(scoring, sample, options)
    scorer, rule = scoring.on_blocks()
    splits = Splits.choose(options.S, options.max_splits, options.seed)
    outcome = dispatch.cscv(scorer, splits, rule, search.blocks.pieces.shape[1])
    if callable(criteria.metric) and not criteria.bounds and outcome.unqualified:
        raise DataError(
            "The metric is NaN for every trial on some half of the rows, so that half has no winner. "
            "Make it return a number there."
        )
    selection = Selection(scoring, outcome, sample, options.seed)
    if criteria.bounds or outcome.unqualified:
        selection.best  # noqa: B018  Raises now, where no trial qualifies.
    return selection


def just_under(merit: Any) -> Any:
    """The least that ties with a merit, since copies differ by rounding."""
    return merit * (1 - np.copysign(SAME, merit))


def take_sample(search: Search) -> np.ndarray:
    trials, rows = search.kept, search.blocks.rows.ravel()
    if len(trials) > _SAMPLE_TRIALS:
        trials = trials[np.sort(scattered(len(trials), _SAMPLE_TRIALS))]
    step = -(-len(rows) // _SAMPLE_ROWS)
    return search.take(trials, rows[::step] if search.gaps else slice(rows[0], rows[-1] + 1, step))


def _check(scoring: Scoring, sample: np.ndarray, options: Options) -> None:
    for metric in scoring.criteria.metrics:
        if metric.compounds and looks_like_money(sample):
            raise DataError(
                f"{metric.title} compounds returns, but these values look like P&L or percentages: losses "
                "over 100% are common. Pass fractions (0.01 for 1%), or use metric='sharpe' or 'mean'."
            )
    matrix, rows = scoring.reader.matrix, scoring.search.blocks.rows.ravel()
    if options.benchmark is not None and matrix.benchmark is not None:
        columns = np.unique(matrix.benchmark.columns[scoring.reader.positions])
        market = matrix.benchmark.returns[rows[:, None], columns]
        check_benchmark(market, matrix.index, rows, options.embargo if options.screen else None)


def _without_unscorable(scoring: Scoring, function: Function, screen: bool) -> Scoring:
    """A trial that a function cannot score over the whole history would only pad the ranks."""
    search = scoring.search
    first = search.take(search.kept[:1])[:, 0]
    if np.ptp(first := first[~np.isnan(first)]):
        with np.errstate(all="ignore"):
            value = function(first)
        if np.ndim(value) or np.asarray(value).dtype.kind not in "fiub":
            raise OptionError(
                f"The metric returned a {type(value).__name__}. "
                "It must take one trial's returns, as a 1-D array, and return one number."
            )
    live = search.live.copy()
    live[search.live] = scoring.on_whole()[0].score(_ALL_ROWS)[0] > -np.inf
    kept = search.kept[live[search.kept]]
    if len(kept) < 2:
        raise DataError(
            f"The metric is NaN for {len(search.kept) - len(kept):,} of {len(search.kept):,} trials. "
            "PBO needs at least 2 that have a score."
        )
    screening = replace(search.screening, unscorable=len(search.kept) - len(kept))
    return (
        replace(scoring, search=replace(search, live=live, kept=kept, screening=screening))
        if screen
        else scoring
    )
