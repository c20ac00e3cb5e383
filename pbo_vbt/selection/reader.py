"""Reading the returns and trades of one search into summaries."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pbo_vbt.core.dispatch import summarize
from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.metric import Metric, Summary
from pbo_vbt.core.metrics import SHARPE
from pbo_vbt.core.summaries import Returns, centre, centred
from pbo_vbt.errors import OptionError
from pbo_vbt.inputs.model import Benchmark, ClosedTrades, Matrix, in_parts

BOTH_SIGNS = 1.0, -1.0


@dataclass(frozen=True, eq=False)
class Reader:
    """Trials are numbered by their place in `positions`. Piece p ends before row `bounds[p + 1]`."""

    matrix: Matrix
    positions: np.ndarray
    """Ascending."""
    risk_free: float
    gaps: bool
    """There is NaN to skip."""
    skipped: np.ndarray | None = None
    """Rows to treat as NaN in every trial."""

    def bars(
        self,
        summary: Summary,
        bounds: np.ndarray,
        benchmark: Benchmark | None = None,
        centres: np.ndarray | None = None,
    ) -> np.ndarray:
        """Pieces x fields x trials. With `centres`, 2 x trials, each piece comes centred and then negated."""
        settings = Returns(
            np.empty(0),
            self.positions,
            risk_free=self.risk_free * (summary.excess and centres is None),
            gaps=self.gaps,
        )
        if benchmark is not None:
            settings = settings._replace(benchmark=np.nan_to_num(benchmark.returns, posinf=0, neginf=0))

        def parts() -> Iterator[Returns]:
            done = 0
            for values, columns in self._read():
                some, done = slice(done, done + len(columns)), done + len(columns)
                yield settings._replace(
                    values=values,
                    columns=columns,
                    benchmark_columns=None if benchmark is None else benchmark.columns[self.positions[some]],
                    centres=None if centres is None else centres[:, some],
                )

        return summarize(
            summary, parts(), len(self.positions), bounds, (0.0,) if centres is None else BOTH_SIGNS
        )

    def totals(self, bounds: np.ndarray) -> np.ndarray:
        """Pieces x trials: the sums of the excess returns."""
        return self.bars(SHARPE, bounds)[:, 0]

    def trades(self, metric: Metric, bounds: np.ndarray, centred_on: np.ndarray | None = None) -> np.ndarray:
        """The same for closed trades, each in the piece of its exit. They are centred over some pieces."""
        trial, row, pnl = self.closed_trades
        n_trials, n_pieces = len(self.positions), len(bounds) - 1
        piece = np.searchsorted(bounds, row, side="right") - 1
        inside = (piece >= 0) & (piece < n_pieces) if centred_on is None else np.isin(piece, centred_on)
        trial, piece, pnl = trial[inside], piece[inside], pnl[inside]
        if centred_on is not None:
            centres = centre(np.bincount(trial, pnl, n_trials), np.bincount(trial, pnl != 0, n_trials))
            pnl = np.concatenate([centred(pnl, centres[trial], sign) for sign in BOTH_SIGNS])
            trial, piece, n_pieces = np.tile(trial, 2), np.r_[2 * piece, 2 * piece + 1], 2 * n_pieces
        sums = [
            np.bincount(piece * n_trials + trial, field, n_pieces * n_trials) for field in metric.of_bars(pnl)
        ]
        return np.array(sums, np.float64).reshape(-1, n_pieces, n_trials).swapaxes(0, 1)

    @lazy
    def closed_trades(self) -> ClosedTrades:
        if self.matrix.accounts is None:
            raise OptionError(
                "Trades are known for a Portfolio or its returns() only, and these returns have none. Call "
                "pf.pbo(), or select on a metric of returns, such as 'omega' for the profit factor."
            )
        return self.matrix.accounts.closed_trades(self.positions)

    def _read(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if self.skipped is None:
            yield from self.matrix.read(self.positions)
            return
        for part in in_parts(self.positions, len(self.matrix.index)):
            values = self.matrix.take(part)
            values[self.skipped] = np.nan
            yield values, np.arange(len(part))
