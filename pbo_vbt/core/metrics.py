"""The built-in metrics. Each formula runs on NumPy arrays and, compiled, on eight trials at a time."""

from typing import Any

import numpy as np

from pbo_vbt.core.jit import inlined
from pbo_vbt.core.metric import Fields, Metric
from pbo_vbt.errors import OptionError

FLAT = 1e-12
"""A stretch is flat when its variance is at most this share of its mean square."""


@inlined
def is_flat(n: Any, total: Any, squares: Any) -> Any:
    return squares * (n * (1 - FLAT)) <= total * total


@inlined
def moments(r: Any) -> Fields:
    return r, r * r


@inlined
def _sharpe(n: Any, total: Any, squares: Any) -> Any:
    return np.where(is_flat(n, total, squares), 0.0, total * abs(total) / squares)


@inlined
def _annual_sharpe(score: Any, n: Any, periods: float) -> Any:
    size = np.abs(score)
    return np.copysign(np.sqrt(size / (n - size) * ((n - 1) / n * periods)), score)


@inlined
def _signed_root(score: Any) -> Any:
    return np.copysign(np.sqrt(np.abs(score)), score)


@inlined
def _total(n: Any, total: Any, squares: Any) -> Any:
    return total


@inlined
def _squared_losses(r: Any) -> Fields:
    return r, r * r, np.where(r < 0, r * r, 0.0)


@inlined
def _sortino(n: Any, total: Any, squares: Any, squared_losses: Any) -> Any:
    return np.where(is_flat(n, total, squares), 0.0, total * abs(total) / squared_losses)


@inlined
def _annual_sortino(score: Any, n: Any, periods: float) -> Any:
    return _signed_root(score * (periods / n))


@inlined
def _losses(r: Any) -> Fields:
    return r, r * r, abs(np.minimum(r, 0.0))


@inlined
def _omega(n: Any, total: Any, squares: Any, losses: Any) -> Any:
    return np.where(is_flat(n, total, squares), 0.0, total / losses)


@inlined
def _four_moments(r: Any) -> Fields:
    square = r * r
    return r, square, square * r, square * square


@inlined
def _psr(n: Any, total: Any, squares: Any, cubes: Any, fourths: Any) -> Any:
    """The signed square of the Sharpe ratio's z-score, from moments in units of the mean square."""
    unit, unbias = 1 / squares, (n - 1) / n
    drift = total * total * unit * (1 / n)
    variance = 1 - drift
    lean = total * unit * (cubes * unit)
    third = lean - drift * (3 - 2 * drift)  # The third central moment, times the mean.
    fourth = fourths * unit * unit * n - 4 * lean + drift * (6 - 3 * drift)
    # The Sharpe ratio's sampling variance, times variance**3, which leaves one division.
    spread = variance * (variance * variance - third * unbias**0.5)
    spread = spread + (fourth - variance * variance) * drift * (unbias / 4)
    z_squared = drift * variance * variance * (unbias * (n - 1)) / np.maximum(1e-300, spread)
    return np.where(is_flat(n, total, squares), 0.0, np.where(total < 0, -z_squared, z_squared))


def _probability(score: Any, n: Any, periods: float) -> Any:
    from scipy.special import ndtr

    return ndtr(_signed_root(score))


@inlined
def _active_moments(r: Any, market: Any) -> Fields:
    return r - market, (r - market) * (r - market), r * r


@inlined
def _information(n: Any, total: Any, squares: Any, own_squares: Any) -> Any:
    # Holding the benchmark leaves rounding noise, which has a ratio of its own.
    return np.where(squares <= own_squares * FLAT, 0.0, _sharpe(n, total, squares))


@inlined
def _per_bar_sharpe(score: Any, n: Any, periods: float) -> Any:
    return _annual_sharpe(score, n, 1.0)


@inlined
def _comoments(r: Any, market: Any) -> Fields:
    return r, market, r * market, market * market


@inlined
def _alpha(n: Any, total: Any, market: Any, products: Any, squares: Any) -> Any:
    """The regression's intercept, times n. In this form a trial that holds the benchmark scores exactly 0."""
    flat = is_flat(n, market, squares)  # A flat benchmark hedges nothing.
    market, squares = np.where(flat, 0.0, market), np.where(flat, 1.0, squares)
    return (total * squares - products * market) * (1 / (squares - market * market * (1 / n)))


@inlined
def _growth(r: Any) -> Fields:
    return (np.maximum(1 + r, 0.0),)


@inlined
def _compound(earlier: Fields, later: Fields) -> Fields:
    return (earlier[0] * later[0],)


@inlined
def _total_return(n: Any, growth: Any) -> Any:
    return growth - 1


@inlined
def _path(r: Any) -> Fields:
    """Growth; the end over the peak; the low over the start; the worst trough over its peak."""
    (growth,) = _growth(r)
    fall = np.minimum(growth, 1.0)
    return growth, fall, fall, fall


@inlined
def _join_paths(earlier: Fields, later: Fields) -> Fields:
    growth_a, end_a, low_a, worst_a = earlier
    growth_b, end_b, low_b, worst_b = later
    return (
        growth_a * growth_b,
        np.minimum(end_b, end_a * growth_b),
        np.minimum(low_a, growth_a * low_b),
        np.minimum(np.minimum(worst_a, worst_b), end_a * low_b),
    )


@inlined
def _max_drawdown(n: Any, growth: Any, end: Any, low: Any, worst: Any) -> Any:
    return worst - 1


@inlined
def _path_and_moments(r: Any) -> Fields:
    growth, end, low, worst = _path(r)
    return growth, end, low, worst, growth, r, r * r


@inlined
def _join_paths_and_moments(a: Fields, b: Fields) -> Fields:
    growth, end, low, worst = _join_paths(a[:4], b[:4])
    return growth, end, low, worst, a[4] * b[4], a[5] + b[5], a[6] + b[6]


@inlined
def _calmar(
    n: Any, growth: Any, end: Any, low: Any, worst: Any, annual: Any, total: Any, squares: Any
) -> Any:
    # No drawdown and no gain, to the last bit, is break-even too.
    ratio = np.where(annual == 1, 0.0, (annual - 1) / (1 - worst))
    return np.where(is_flat(n, total, squares), 0.0, np.where(worst == 0, -1.0, ratio))


def _outcomes(pnl: np.ndarray) -> Fields:
    return np.ones_like(pnl), pnl > 0, pnl < 0, np.maximum(pnl, 0), np.maximum(-pnl, 0)


@inlined
def _expectancy(n: Any, trades: Any, wins: Any, losses: Any, won: Any, lost: Any) -> Any:
    """As in vectorbt, a trade that broke even weighs as an average loss."""
    return (won - (trades - wins) * lost / np.maximum(losses, 1.0)) / trades


@inlined
def _sqn(n: Any, trades: Any, total: Any, squares: Any) -> Any:
    return total / np.sqrt(trades * np.maximum(squares - total * total / trades, 0.0) / (trades - 1))


@inlined
def _quotient(n: Any, above: Any, below: Any) -> Any:
    return above / below


@inlined
def _per_bar(n: Any, count: Any) -> Any:
    return count / n


# fmt: off
_RATIO: dict[str, Any] = {"excess": True, "ratio": True}
_GROWTH: dict[str, Any] = {"join": _compound, "start": (1.0,), "compounds": True}

METRICS = {metric.name: metric for metric in [
    Metric(moments, _sharpe, "Sharpe Ratio", 0.0, name="sharpe", shown=_annual_sharpe, **_RATIO),
    Metric(_squared_losses, _sortino, "Sortino Ratio", 0.0, name="sortino", **_RATIO,
           shown=_annual_sortino),
    Metric(_losses, _omega, "Omega Ratio", 1.0, name="omega", **_RATIO,
           shown=lambda score, n, periods: score + 1),
    Metric(moments, _total, "Mean Return", 0.0, name="mean", excess=True,
           shown=lambda score, n, periods: score / n * periods),
    Metric(_growth, _total_return, "Total Return", 0.0, name="total_return", **_GROWTH),
    Metric(_growth, _total_return, "Total Profit", 0.0, name="total_profit", **_GROWTH),
    Metric(_growth, _total_return, "Annualized Return", 0.0, name="annualized_return", **_GROWTH,
           shown=lambda score, n, periods: (1 + score) ** (periods / n) - 1),
    Metric(_four_moments, _psr, "Probabilistic Sharpe Ratio", 0.5, name="psr", shown=_probability, **_RATIO),
    Metric(_active_moments, _information, "Information Ratio", 0.0, name="information_ratio",
           needs_benchmark=True, shown=_per_bar_sharpe),
    Metric(_comoments, _alpha, "Alpha", 0.0, name="alpha", needs_benchmark=True, excess=True,
           shown=lambda score, n, periods: np.maximum(1 + score / n, 0) ** periods - 1),
    Metric(_path, _max_drawdown, "Max Drawdown", name="max_drawdown",
           join=_join_paths, start=(1.0,) * 4, compounds=True),
    Metric(_path_and_moments, _calmar, "Calmar Ratio", 0.0, name="calmar", ratio=True,
           join=_join_paths_and_moments, start=(1.0,) * 5 + (0.0,) * 2, compounds=True, annual_growth=4),
    Metric(lambda pnl: (pnl > 0, np.ones_like(pnl)), _quotient, "Win Rate", name="win_rate", of_trades=True),
    Metric(lambda pnl: _outcomes(pnl)[3:], _quotient, "Profit Factor", 1.0, name="profit_factor",
           of_trades=True),
    Metric(_outcomes, _expectancy, "Expectancy", 0.0, name="expectancy", of_trades=True),
    Metric(lambda pnl: (np.ones_like(pnl), pnl, pnl * pnl), _sqn, "SQN", 0.0, name="sqn", of_trades=True),
]}
# fmt: on
SHOWN_IN_KERNELS = {_annual_sharpe, _annual_sortino, _per_bar_sharpe}
"""These are slow in NumPy, and can be compiled."""
SHARPE = METRICS["sharpe"]
TRADES_PER_BAR = Metric(np.ones_like, _per_bar, "Closed Trades", name="trades", of_trades=True)
_ALIASES = {"max_dd": "max_drawdown", "total": "total_return"}


def find_metric(name: object) -> Metric:
    """Look a metric up by its own name or by vectorbt's, such as `sharpe_ratio`."""
    spelled = str(name).lower().replace(" ", "_")
    for candidate in (spelled, spelled.removesuffix("_ratio"), _ALIASES.get(spelled)):
        if candidate in METRICS:
            return METRICS[candidate]
    raise OptionError(f"Unknown metric {name!r}. Choose one of {', '.join(METRICS)}, or pass a Metric.")
