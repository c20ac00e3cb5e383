"""From returns to the summary of every piece."""

from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core.jit import inlined
from pbo_vbt.core.metric import Summary, add


class Returns(NamedTuple):
    """The returns of some trials, read in place, and what goes with them."""

    values: np.ndarray
    """Rows x anything."""
    columns: np.ndarray
    """The column of each trial."""
    benchmark: np.ndarray = np.zeros((1, 1))
    """Rows x benchmarks."""
    benchmark_columns: np.ndarray | None = None
    risk_free: float = 0.0
    gaps: bool = False
    """Skip NaN."""
    sign: float = 0.0
    """0 for the returns as they are. With 1 or -1 they are `centred`, for the null."""
    centres: np.ndarray | None = None
    """2 x trials: the centre of each trial, and that of its benchmark."""


def centre(total: np.ndarray, n_active: np.ndarray) -> np.ndarray:
    """The mean of the active bars."""
    return total / np.maximum(n_active, 1)


@inlined
def centred(r: Any, centre: Any, sign: float) -> Any:
    """Returns without their edge, times a sign. Idle bars stay zero, so a trial keeps its time in cash."""
    return np.where(r == 0, 0.0, (r - centre) * sign)


def summarize(summary: Summary, returns: Returns, bounds: np.ndarray, out: np.ndarray, at: int) -> None:
    """Fill `out`, pieces x fields x trials, from trial `at`. Piece p ends before row `bounds[p + 1]`."""
    step = max(1, 2**18 // len(returns.values))  # So that the fields of all bars stay small.
    for start in range(0, len(returns.columns), step):
        some = slice(start, min(start + step, len(returns.columns)))
        r = returns.values[:, returns.columns[some]].astype(np.float64)
        market = np.zeros(1)
        if returns.benchmark_columns is not None:
            market = returns.benchmark[:, returns.benchmark_columns[some]]
        if returns.centres is not None:
            r, market = (
                centred(x, c[some], returns.sign) for x, c in zip((r, market), returns.centres, strict=True)
            )
        with np.errstate(all="ignore"):
            bars = np.array(summary.of_bars(r - returns.risk_free, market - returns.risk_free))
            skipped = np.isnan(r) & returns.gaps
            for piece, rows in enumerate(map(slice, bounds[:-1], bounds[1:])):
                out[piece, :, at:][:, some] = _joined(summary, bars[:, rows], skipped[rows])


def _joined(summary: Summary, bars: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """From fields x rows x trials to fields x trials."""
    if summary.join is add:
        return np.where(skipped, 0, bars).sum(axis=1)
    fields = np.multiply.outer(summary.empty, np.ones(bars.shape[2]))
    for row in range(bars.shape[1]):
        fields = np.where(skipped[row], fields, summary.join(fields, bars[:, row]))
    return fields
