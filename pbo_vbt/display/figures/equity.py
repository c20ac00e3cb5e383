"""The equity curves of the trials, with the winner and the benchmark marked."""

from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.display.figures.picture import Picture, curve
from pbo_vbt.display.figures.style import colour, literal, surface, swatch
from pbo_vbt.inputs.model import in_parts
from pbo_vbt.inputs.recovery import SCALED
from pbo_vbt.results.result import Result

MOST_CURVES = 40
RIVALS = 10
FIELD_POINTS = 300
WINNER_STRETCHES = 500
LOG_SCALE_RATIO = 20
_COPIES = 2
"""Trials are read in parts this many times smaller than usual, since each is copied as it accumulates."""


def equity(result: Result) -> Picture:
    n = result.n_trials
    sample = _sample(result.wins.to_numpy(), result.options.seed)
    rows = np.linspace(0, result.n_obs - 1, min(result.n_obs, FIELD_POINTS)).round().astype(int)
    parts = (result.returns(part).to_numpy() for part in in_parts(sample, _COPIES * result.n_obs))
    field = np.hstack([accumulate(returns, result.compounds)[rows] for returns in parts])
    time, xaxis = time_axis(result.best_returns.index)

    # One trace, with a gap after each trial, draws far faster than a trace for each.
    others = curve(
        np.tile(np.append(time[rows], np.nan), len(sample)),
        np.vstack([field, np.full(len(sample), np.nan)]).ravel(order="F"),
        "field",
        "Trials",
        line={"color": colour("field", 0.4 if n > RIVALS else 0.9), "width": 0.8},
    )

    def marked(returns: pd.Series, role: str, name: str, **line: Any) -> dict[str, Any]:
        values = accumulate(returns.fillna(0).to_numpy(), result.compounds)
        turns = turning_points(values)
        return curve(time[turns], values[turns], role, name, line=line, hovertemplate="%{x}: %{y:.4g}")

    curves = [marked(result.best_returns, "winner", "Best")]
    # A benchmark's returns do not add up in the units of P&L.
    market = result.benchmark_returns if result.compounds and result.benchmark != SCALED else None
    if market is not None:
        curves.insert(0, marked(market, "field", "Benchmark", color=surface()[1], width=1.2))

    yaxis: dict[str, Any] = {
        "title_text": "Value of 1 invested" if result.compounds else "Cumulative P&amp;L"
    }
    values = np.concatenate([trace["y"] for trace in (others, *curves)])
    alive = values[values > 0]
    if result.compounds and alive.size and alive.max() / LOG_SCALE_RATIO > alive.min():
        yaxis = log_axis(alive)
    key = [swatch("━", "field", f"All {n} trials" if len(sample) == n else f"{len(sample)} of {n:,} trials")]
    if market is not None:
        key.insert(0, f"━ Benchmark: {result.benchmark.partition(',')[0]}")
    return Picture(
        [others, *curves],
        key=[[swatch("━", "winner", f"Best: {literal(result.best_name)}")], key],
        xaxis=xaxis,
        yaxis=yaxis,
    )


def _sample(wins: np.ndarray, seed: int) -> np.ndarray:
    """The trials that won most, without which the best would seem to have no rivals, and others at random."""
    ranking = np.argsort(-wins, kind="stable")
    rivals = min(RIVALS, np.count_nonzero(wins))
    np.random.default_rng(seed).shuffle(ranking[rivals:])
    return np.sort(ranking[:MOST_CURVES])


def log_axis(values: np.ndarray) -> dict[str, Any]:
    """Ticks at 1, 2 and 5, where they fit. Without a format, plotly labels 0.2 and 20 both as 2."""
    ticks = {"dtick": "D2"} if values.max() / 1e4 < values.min() else {}
    return {"title_text": "Value of 1 invested (log scale)", "type": "log", "tickformat": ",~g", **ticks}


def accumulate(returns: np.ndarray, compounds: bool) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):  # Plotly leaves a gap where a curve overflows.
        return np.cumprod(1 + returns, axis=0) if compounds else np.cumsum(returns, axis=0)


def turning_points(values: np.ndarray) -> np.ndarray:
    """The ends, and the high and low of each short stretch, so that thinning hides no drawdown."""
    stretches = np.array_split(np.arange(len(values)), min(len(values), WINNER_STRETCHES))
    turns = [rows[pick(values[rows])] for rows in stretches for pick in (np.argmin, np.argmax)]
    return np.unique([0, *turns, len(values) - 1])


def time_axis(index: pd.Index) -> tuple[np.ndarray, dict[str, Any]]:
    """The rows as numbers, which plotly stores compactly, and an axis that reads them."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        milliseconds = index.tz_localize(None).as_unit("ms").asi8
        return milliseconds.astype(float), {"type": "date", "title_text": "Date"}
    rows = index if pd.api.types.is_numeric_dtype(index) else range(len(index))
    return np.asarray(rows, dtype=float), {"title_text": "Row"}
