"""The built-in metrics, each as a summary of a stretch of bars that composes with the next stretch's.

Every formula here runs on NumPy arrays and, inside the kernels, on SIMD lanes. To add a metric, write
its formulas and list it in `METRICS`. A summary of NaN, which pads the lanes, must have a NaN key.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core.lanes import add, maximum, minimum, where
from pbo_vbt.core.runtime import helper as formula
from pbo_vbt.errors import OptionError

FLAT = 1e-12
"""A stretch is flat when its variance is at most this share of its mean square."""

Fields = Any
"""A tuple of arrays or of lanes, with one element per trial."""


class Bar(NamedTuple):
    benchmark: Any
    risk_free: float


@dataclass(frozen=True)
class Summary:
    """A few numbers that stand for a stretch of returns."""

    of_bar: Callable[[Any, Bar], Fields]
    empty: tuple[float, ...]
    join: Callable[[Fields, Fields], Fields] = add
    """From the summaries of an earlier and a later stretch, that of both."""

    def fold(self, stretches: Any) -> Fields:
        if self.join is add and isinstance(stretches, np.ndarray):  # The same, in one call.
            return stretches.sum(axis=0)
        return reduce(self.join, stretches)


@dataclass(frozen=True)
class Metric:
    title: str
    summary: Summary
    key: Callable[[Fields, Any], Any]
    """From a summary and its number of bars, a cheap number that orders trials as the score does."""
    score: Callable[[Any, Any, float], Any] | None = None
    """From the key, the number of bars and the bars in a year, the figure shown. By default, the key."""
    break_even: float | None = 0.0
    profit: Callable[[Fields, Any], Any] | None = None
    """Negative where the trial lost. By default, the key."""
    compounds: bool = False
    needs_benchmark: bool = False
    annual_growth: int | None = None
    """A field that holds growth, to be restated per year before `key` reads it."""
    benchmark_fields: tuple[int, ...] = ()
    """The fields that depend on the benchmark alone."""

    def restate(self, summaries: np.ndarray, years: Any) -> np.ndarray:
        """Ready summaries (... x fields x trials), in place, to be joined into stretches of `years`."""
        if self.annual_growth is not None:
            with np.errstate(over="ignore"):
                summaries[..., self.annual_growth, :] **= 1 / years
        return summaries

    def figure(self, fields: Fields, n: Any, periods: float) -> np.ndarray:
        """The score of stretches of `n` bars, annualised where vectorbt annualises it."""
        with np.errstate(all="ignore"):
            key = self.key(fields, n)
            return key if self.score is None else self.score(key, n, periods)

    def gain(self, fields: Fields, n: Any) -> np.ndarray:
        """Above zero for a profit, and under it for a loss."""
        with np.errstate(all="ignore"):
            return (self.profit or self.key)(fields, n)


@formula
def is_flat(total: Any, squares: Any, n: Any) -> Any:
    return squares * (n * (1 - FLAT)) <= total * total


@formula
def _moments(r: Any, bar: Bar) -> Fields:
    excess = r - bar.risk_free
    return excess, excess * excess


@formula
def _sharpe(fields: Fields, n: Any) -> Any:
    total, squares = fields
    return where(is_flat(total, squares, n), 0.0, total * abs(total) / squares)


def _sharpe_score(key: Any, n: Any, periods: float) -> Any:
    return np.sign(key) * np.sqrt(abs(key) * (n - 1) / (n * (n - abs(key))) * periods)


@formula
def _mean(fields: Fields, n: Any) -> Any:
    return fields[0]


def _mean_score(key: Any, n: Any, periods: float) -> Any:
    return key / n * periods


@formula
def _squared_losses(r: Any, bar: Bar) -> Fields:
    excess, square = _moments(r, bar)
    return excess, square, where(excess < 0, square, 0.0)


@formula
def _sortino(fields: Fields, n: Any) -> Any:
    total, squares, squared_losses = fields
    return where(is_flat(total, squares, n), 0.0, total * abs(total) / squared_losses)


def _sortino_score(key: Any, n: Any, periods: float) -> Any:
    return np.sign(key) * np.sqrt(abs(key) / n * periods)


@formula
def _losses(r: Any, bar: Bar) -> Fields:
    excess, square = _moments(r, bar)
    return excess, square, abs(minimum(excess, 0.0))


@formula
def _omega(fields: Fields, n: Any) -> Any:
    total, squares, losses = fields
    return where(is_flat(total, squares, n), 0.0, total / losses)


def _omega_score(key: Any, n: Any, periods: float) -> Any:
    return key + 1


@formula
def _four_moments(r: Any, bar: Bar) -> Fields:
    excess, square = _moments(r, bar)
    return excess, square, square * excess, square * square


@formula
def _psr(fields: Fields, n: Any) -> Any:
    """The signed square of the Sharpe ratio's z-score, from moments in units of the mean square."""
    total, squares, cubes, fourths = fields
    unit, unbias = 1 / squares, (n - 1) / n
    drift = total * total * unit * (1 / n)
    variance = 1 - drift
    lean = total * unit * (cubes * unit)
    third = lean - drift * (3 - 2 * drift)  # The third central moment, times the mean.
    fourth = fourths * unit * unit * n - 4 * lean + drift * (6 - 3 * drift)
    # The Sharpe ratio's sampling variance, times variance**3, which leaves one division.
    spread = variance * (variance * variance - third * unbias**0.5)
    spread = spread + (fourth - variance * variance) * drift * (unbias / 4)
    z_squared = drift * variance * variance * (unbias * (n - 1)) / maximum(1e-300, spread)
    return where(is_flat(total, squares, n), 0.0, where(total < 0, 0 - z_squared, z_squared))


def _psr_score(key: Any, n: Any, periods: float) -> Any:
    from scipy.special import ndtr

    return ndtr(np.sign(key) * np.sqrt(abs(key)))


@formula
def _active_moments(r: Any, bar: Bar) -> Fields:
    active = r - bar.benchmark
    return active, active * active, r * r


@formula
def _information(fields: Fields, n: Any) -> Any:
    total, squares, own_squares = fields
    # Holding the benchmark leaves rounding noise, which has a ratio of its own.
    return where(squares <= own_squares * FLAT, 0.0, _sharpe((total, squares), n))


def _information_score(key: Any, n: Any, periods: float) -> Any:
    return _sharpe_score(key, n, 1)


@formula
def _comoments(r: Any, bar: Bar) -> Fields:
    excess, market = r - bar.risk_free, bar.benchmark - bar.risk_free
    return excess, market, excess * market, market * market


@formula
def _alpha(fields: Fields, n: Any) -> Any:
    total, market, products, squares = fields
    # The regression's intercept, times n. In this form trials on one benchmark share the division,
    # and one that holds the benchmark scores exactly 0. A flat benchmark hedges nothing.
    flat = is_flat(market, squares, n)
    market, squares = where(flat, 0.0, market), where(flat, 1.0, squares)
    return (total * squares - products * market) * (1 / (squares - market * market * (1 / n)))


def _alpha_score(key: Any, n: Any, periods: float) -> Any:
    return np.maximum(1 + key / n, 0) ** periods - 1


@formula
def _growth(r: Any, bar: Bar) -> Fields:
    return (maximum(1 + r, 0.0),)


@formula
def _compound(a: Fields, b: Fields) -> Fields:
    return (a[0] * b[0],)


@formula
def _total_return(fields: Fields, n: Any) -> Any:
    return fields[0] - 1


@formula
def _path(r: Any, bar: Bar) -> Fields:
    """Growth; the end over the peak; the low over the start; the worst trough over its peak."""
    (growth,) = _growth(r, bar)
    fall = minimum(growth, 1.0)
    return growth, fall, fall, fall


@formula
def _join_paths(a: Fields, b: Fields) -> Fields:
    growth_a, end_a, low_a, worst_a = a
    growth_b, end_b, low_b, worst_b = b
    # Each product comes second, so that NaN on either side stays NaN.
    return (
        growth_a * growth_b,
        minimum(end_b, end_a * growth_b),
        minimum(low_a, growth_a * low_b),
        minimum(minimum(worst_a, worst_b), end_a * low_b),
    )


@formula
def _max_drawdown(fields: Fields, n: Any) -> Any:
    return fields[3] - 1


@formula
def _path_and_moments(r: Any, bar: Bar) -> Fields:
    growth, end, low, worst = _path(r, bar)
    return growth, end, low, worst, growth, r, r * r


@formula
def _join_paths_and_moments(a: Fields, b: Fields) -> Fields:
    growth, end, low, worst = _join_paths(a[:4], b[:4])
    return growth, end, low, worst, a[4] * b[4], a[5] + b[5], a[6] + b[6]


@formula
def _calmar(fields: Fields, n: Any) -> Any:
    _, _, _, worst, annual_growth, total, squares = fields
    # No drawdown and no gain, to the last bit, is break-even too.
    ratio = where(annual_growth == 1, 0.0, (annual_growth - 1) / (1 - worst))
    return where(is_flat(total, squares, n), 0.0, where(worst == 0, -1.0, ratio))


MOMENTS = Summary(_moments, (0.0, 0.0))
SHARPE = Metric("Sharpe Ratio", MOMENTS, _sharpe, _sharpe_score)

METRICS = {
    "sharpe": SHARPE,
    "sortino": Metric("Sortino Ratio", Summary(_squared_losses, (0.0,) * 3), _sortino, _sortino_score),
    "omega": Metric("Omega Ratio", Summary(_losses, (0.0,) * 3), _omega, _omega_score, break_even=1.0),
    "mean": Metric("Mean Return", MOMENTS, _mean, _mean_score),
    "total_return": Metric(
        "Total Return", Summary(_growth, (1.0,), _compound), _total_return, compounds=True
    ),
    "psr": Metric(
        "Probabilistic Sharpe Ratio", Summary(_four_moments, (0.0,) * 4), _psr, _psr_score, break_even=0.5
    ),
    "information_ratio": Metric(
        "Information Ratio",
        Summary(_active_moments, (0.0,) * 3),
        _information,
        _information_score,
        needs_benchmark=True,
    ),
    "alpha": Metric(
        "Alpha",
        Summary(_comoments, (0.0,) * 4),
        _alpha,
        _alpha_score,
        needs_benchmark=True,
        benchmark_fields=(1, 3),
    ),
    "max_drawdown": Metric(
        "Max Drawdown",
        Summary(_path, (1.0,) * 4, _join_paths),
        _max_drawdown,
        break_even=None,
        profit=_total_return,
        compounds=True,
    ),
    "calmar": Metric(
        "Calmar Ratio",
        Summary(_path_and_moments, (1.0,) * 5 + (0.0,) * 2, _join_paths_and_moments),
        _calmar,
        compounds=True,
        annual_growth=4,
    ),
}


def find_metric(name: object) -> Metric:
    """Look a metric up by its own name or by vectorbt's, such as `sharpe_ratio`."""
    spelled = str(name).lower().replace(" ", "_")
    aliases = {"max_dd": "max_drawdown", "total": "total_return"}
    for candidate in (spelled, spelled.removesuffix("_ratio"), aliases.get(spelled)):
        if candidate in METRICS:
            return METRICS[candidate]
    known = ", ".join(METRICS)
    raise OptionError(f"Unknown metric {name!r}. Choose one of {known}, or pass a function of the returns.")
