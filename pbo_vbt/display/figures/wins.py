"""Where in the parameter space the splits were won."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.display.figures.picture import Picture, ticks
from pbo_vbt.display.figures.style import colour, literal, swatch
from pbo_vbt.results.result import Result
from pbo_vbt.results.scope import tried
from pbo_vbt.results.verdict import percent

MOST_BARS = 100
MOST_LEADERS = 12
MOST_CELLS = 60
PERCENT = ".1~%"
SHARE_AXIS = {"title_text": "Splits won", "tickformat": PERCENT}
STAR = "Best over all rows"


@dataclass(frozen=True)
class Parameter:
    """A level of the labels: its values in order, and the position among them of each trial's value."""

    name: str
    values: pd.Index
    codes: np.ndarray

    @property
    def ordered(self) -> bool:
        return self.values.dropna().infer_objects().dtype.kind in "iufmM"


class Bins:
    """A parameter's values along an axis, with neighbours joined until there are at most `most`."""

    def __init__(self, parameter: Parameter, most: int) -> None:
        values = parameter.values
        step = math.ceil(len(values) / most)
        runs = [values[start : start + step] for start in range(0, len(values), step)]
        self.title = parameter.name or "Trial"
        self.codes = parameter.codes // step
        self.names = [" to ".join(map(_text, run[[0, -1]] if len(run) > 1 else run)) for run in runs]
        self.marks = [_text(run[len(run) // 2], longest=12, digits=6 if step == 1 else 3) for run in runs]

    def axis(self, upright: bool = False) -> dict[str, Any]:
        most = 12 if upright else 48 // (max(map(len, self.marks)) + 2)
        extent = {"range": (-0.5, len(self.marks) - 0.5), "showgrid": False}
        return {"title_text": self.title, **extent, **ticks(self.marks, max(most, 3))}


def wins(result: Result) -> Picture:
    """Bars over one parameter, a heat map over two, or the leading trials where there is no parameter."""
    # The best may be a copy of a scored trial, which has its wins.
    columns, (positions, labels) = np.union1d(result.positions, result.best_position), tried(result)
    shares, best = np.zeros(len(columns)), int(columns.searchsorted(result.best_position))
    shares[columns.searchsorted(result.positions)] = result.wins.to_numpy()
    picture = _picture(labels.take(positions.searchsorted(columns)), columns, shares, best)
    notes = {
        f"{percent(result.unqualified)} of splits had no winner": result.unqualified > 0,
        "The best is a copy: its wins count for the trial it equals": len(columns) > result.n_trials,
    }
    return replace(picture, key=picture.key + [[note] for note, applies in notes.items() if applies])


def _picture(labels: pd.Index, columns: np.ndarray, shares: np.ndarray, best: int) -> Picture:
    parameters = _varying(labels)
    if len(parameters) > 1:
        return _heat_map(parameters, shares, best)
    [only] = parameters or [Parameter("", pd.Index(columns), np.arange(len(shares)))]
    if only.ordered and (only.name or len(only.values) <= MOST_BARS):
        return _profile(Bins(only, MOST_BARS), shares, best)
    return _leaders(only, shares, best)


def _varying(labels: pd.Index) -> list[Parameter]:
    parameters = []
    for level, name in enumerate(labels.names):
        column = labels.get_level_values(level)
        try:
            codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
        except TypeError:  # Values such as functions have no order but the one they came in.
            codes, values = pd.factorize(column, use_na_sentinel=False)
        if len(values) > 1:
            unnamed = f"Level {level}" if labels.nlevels > 1 else ""
            title = unnamed if name is None else literal(name, 30)
            parameters.append(Parameter(title, values, codes))
    return parameters


def _profile(bins: Bins, shares: np.ndarray, best: int) -> Picture:
    totals = np.bincount(bins.codes, shares)
    bars = _bars(bins.names, totals, x=np.arange(len(totals)), y=totals)
    star = _star(bins.codes[best], totals[bins.codes[best]])
    return Picture([bars, star], [[swatch("★", "winner", STAR)]], bins.axis(), SHARE_AXIS)


def _leaders(label: Parameter, shares: np.ndarray, best: int) -> Picture:
    totals = np.bincount(label.codes, shares)
    ranking = np.argsort(-totals, kind="stable")
    shown = ranking[(np.arange(len(ranking)) < MOST_LEADERS) | (ranking == label.codes[best])]
    names = [_text(value) for value in label.values[shown]]
    # Names go on the bars: on the axis, long ones would run into the next picture.
    written = {"text": names, "insidetextanchor": "start", "textangle": 0, "textfont_size": 11}
    bars = _bars(names, totals[shown], x=totals[shown], y=np.arange(len(shown)), orientation="h", **written)
    star = _star(1.04 * totals.max(), np.argmax(shown == label.codes[best]))
    key = [swatch("★", "winner", STAR)]
    if len(shown) < len(totals):
        key.append(swatch("■", "holds", f"{len(shown)} of {len(totals):,}"))
    yaxis = {"title_text": label.name or "Trial", "tickvals": [], "autorange": "reversed", "zeroline": False}
    return Picture([bars, star], [key], SHARE_AXIS, yaxis)


def _heat_map(parameters: list[Parameter], shares: np.ndarray, best: int) -> Picture:
    telling = sorted(np.argsort([-_sway(parameter, shares) for parameter in parameters], kind="stable")[:2])
    down, across = (parameters[position] for position in telling)
    # A random search fills few cells of a fine grid, so the cells grow until most hold a trial.
    fills_a_grid = len(down.values) * len(across.values) <= 4 * len(shares)
    most = MOST_CELLS if fills_a_grid else min(max(math.isqrt(len(shares) // 2), 10), MOST_CELLS)
    rows, columns = Bins(down, most), Bins(across, most)
    totals = np.full((len(rows.names), len(columns.names)), np.nan)
    totals[rows.codes, columns.codes] = 0
    np.add.at(totals, (rows.codes, columns.codes), shares)

    cells = {
        "type": "heatmap",
        "name": "Splits won",
        "z": [[None if math.isnan(z) else z for z in row] for row in totals.tolist()],  # Widgets refuse NaN.
        "zmin": 0,
        "zmax": np.nanmax(totals),
        "xgap": 1,
        "ygap": 1,
        "colorscale": [(0, colour("field", 0.14)), (0.01, colour("holds", 0.25)), (1, colour("holds"))],
        "colorbar": {"thickness": 10, "tickformat": PERCENT, "outlinewidth": 0},
        "hoverongaps": False,
        "hovertext": [[f"{row}, {column}" for column in columns.names] for row in rows.names],
        "hovertemplate": "%{hovertext}: %{z:.1%} of splits<extra></extra>",
    }
    rest = [parameter.name for position, parameter in enumerate(parameters) if position not in telling]
    summed = rest[0] if len(rest) == 1 else f"{len(rest)} other parameters"
    caption = f"Splits won, summed over {summed}" if rest else "Splits won"
    return Picture(
        [cells, _star(columns.codes[best], rows.codes[best])],
        [[swatch("★", "winner", STAR), swatch("■", "holds", caption)]],
        columns.axis(),
        rows.axis(upright=True),
    )


def _sway(parameter: Parameter, shares: np.ndarray) -> float:
    """How far the wins are from an even spread over a parameter. Few bins, or many values would win."""
    return np.abs(np.bincount(Bins(parameter, 4).codes, shares - shares.mean())).sum()


def _bars(names: list[str], totals: np.ndarray, **trace: Any) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": "Splits won",
        "marker_color": colour("holds", 0.8),
        "hovertext": names,
        "customdata": totals,
        "hovertemplate": "%{hovertext}: %{customdata:.1%} of splits<extra></extra>",
        **trace,
    }


def _star(x: Any, y: Any) -> dict[str, Any]:
    marker = {
        "symbol": "star",
        "size": 13,
        "color": colour("winner"),
        "line_color": "white",
        "line_width": 0.7,
    }
    trace = {"type": "scatter", "mode": "markers", "name": STAR, "x": [x], "y": [y], "marker": marker}
    return {**trace, "hoverinfo": "skip", "cliponaxis": False}


def _text(value: Any, longest: int = 32, digits: int = 6) -> str:
    return literal(f"{value:.{digits}g}" if isinstance(value, float | np.floating) else value, longest)
