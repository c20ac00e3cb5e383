"""The summaries and the benchmark of one search, each read once."""

from dataclasses import dataclass, field

import numpy as np

from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.metric import Metric
from pbo_vbt.core.metrics import moments
from pbo_vbt.core.summaries import centre
from pbo_vbt.core.survey import ACTIVE, SQUARES, SURVEY, TOTAL, flipped_moments
from pbo_vbt.errors import OptionError
from pbo_vbt.inputs.model import Benchmark
from pbo_vbt.inputs.pooled import recover_each, sets_on_one_asset
from pbo_vbt.inputs.recovery import SCALED, recover_benchmark, sign_is_lost
from pbo_vbt.inputs.screening import Search
from pbo_vbt.selection.criteria import Criteria
from pbo_vbt.selection.reader import Reader


@dataclass(frozen=True, eq=False)
class Summarized:
    search: Search
    """With `across=`, its trials are the parameter sets."""
    reader: Reader
    table: np.ndarray | None
    """With `across=`, assets x trials of the search: the reader's trial. Else the two are the same."""
    criteria: Criteria
    periods: float
    recover: bool
    """Look for a benchmark in the returns, where the source has none."""
    _summaries: dict[tuple[Metric, bool], np.ndarray] = field(default_factory=dict)

    def summaries(self, metric: Metric, flipped: bool = False) -> np.ndarray:
        """Of all pieces of the blocks' `bounds`. With `flipped`, of the scored ones, with both signs."""
        if (metric, flipped) not in self._summaries:
            self._summaries[metric, flipped] = (self._flipped if flipped else self._given)(metric)
        return self._summaries[metric, flipped]

    @lazy
    def survey(self) -> np.ndarray:
        return (
            self.search.survey if self.table is None else self.reader.bars(SURVEY, self.search.blocks.bounds)
        )

    @lazy
    def benchmark(self) -> Benchmark | None:
        """For the reader's matrix. None is cash."""
        matrix, positions = self.reader.matrix, self.reader.positions
        stated = matrix.benchmark
        # A store may know the benchmark of some of its assets only.
        if stated is not None and not np.isnan(stated.returns[:, stated.columns[positions[0]]]).all():
            return stated
        if not self.recover:
            return None
        if self.table is not None:
            return recover_each(matrix, positions[self.table])
        return recover_benchmark(matrix, positions) or recover_each(
            matrix, sets_on_one_asset(matrix, positions)
        )

    def assets(self, trials: np.ndarray) -> np.ndarray:
        """Assets x some trials of the search: the reader's trials."""
        return trials[None] if self.table is None else self.table[:, trials]

    def positions_of(self, trial: int) -> np.ndarray:
        """The columns of the reader's matrix that make up one trial of the search, in ascending order."""
        return np.sort(self.reader.positions[self.assets(np.array([trial]))[:, 0]])

    def _read(self, metric: Metric, bounds: np.ndarray) -> np.ndarray:
        if metric.of_trades:
            return self.reader.trades(metric, bounds)
        return self.reader.bars(
            metric, bounds, self._benchmark_for(metric) if metric.needs_benchmark else None
        )

    def _given(self, metric: Metric) -> np.ndarray:
        if metric.summary is moments and not self.reader.risk_free:  # Screening has summed these already.
            return self.survey[:, TOTAL : SQUARES + 1]
        return self._read(metric, self.search.blocks.bounds)

    def _flipped(self, metric: Metric) -> np.ndarray:
        blocks = self.search.blocks
        if metric.summary is moments:
            return flipped_moments(blocks.scored(self.survey))
        if metric.of_trades:
            both = self.reader.trades(metric, blocks.bounds, blocks.pieces.ravel())
        else:
            centres, benchmark = np.array([self._centres] * 2), None
            if metric.needs_benchmark:
                benchmark = self._benchmark_for(metric)
                market = np.nan_to_num(benchmark.returns[blocks.rows.ravel()])
                each = centre(market.sum(axis=0), (market != 0).sum(axis=0))
                centres[1] = each[benchmark.columns[self.reader.positions]]
            both = self.reader.bars(metric, blocks.bounds, benchmark, centres)
        return blocks.scored(both.reshape(-1, 2, *both.shape[1:])).reshape(-1, *both.shape[1:])

    @property
    def _centres(self) -> np.ndarray:
        sums = self.search.blocks.totals(self.survey)[0]
        return centre(sums[TOTAL], sums[ACTIVE])

    def _benchmark_for(self, metric: Metric) -> Benchmark:
        # Of the metrics, only alpha is the same for a benchmark of any sign and size.
        needs_sign = metric.name != "alpha" or sign_is_lost(self.benchmark)
        if self.benchmark is None or (self.benchmark.name == SCALED and needs_sign):
            raise OptionError(
                "This metric needs a benchmark. Pass benchmark=its_returns, or audit the Portfolio."
            )
        return self.benchmark
