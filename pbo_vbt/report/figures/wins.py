"""Where in the parameter space the splits were won."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pbo_vbt.report.figures.picture import Picture, ticks
from pbo_vbt.report.figures.style import colour, literal, swatch

if TYPE_CHECKING:
    from pbo_vbt.report.result import PBOResult

MOST_BARS = 100
MOST_LEADERS = 15
MOST_CELLS = 60
TICK_LENGTH = 18
SHARE_AXIS = {"title_text": "Splits won", "tickformat": ".1~%"}


@dataclass(frozen=True)
class Parameter:
    """A level of the labels: its values in order, and the position among them of each trial's value."""

    name: str
    values: pd.Index
    codes: np.ndarray

    @property
    def ordered(self) -> bool:
        return self.values.dropna().infer_objects().dtype.kind in "iufmM"

    def bins(self, most: int) -> tuple[np.ndarray, list[str]]:
        """Join neighbouring values into at most `most` bins. Gives each trial's bin, and the bins' names."""
        step = math.ceil(len(self.values) / most)
        runs = (self.values[start : start + step] for start in range(0, len(self.values), step))
        names = [_text(run[0]) if len(run) == 1 else f"{_text(run[0])} to {_text(run[-1])}" for run in runs]
        return self.codes // step, names


def wins(result: PBOResult) -> Picture:
    """Bars over one parameter, a heat map over two, or the leading trials where there is no parameter."""
    shares, best = result.wins.to_numpy(), result.labels.get_indexer_for([result.best])[0]
    parameters = _varying(result.labels)
    if len(parameters) > 1:
        return _heat_map(parameters, shares, best)
    [only] = parameters or [Parameter("", pd.RangeIndex(len(shares)), np.arange(len(shares)))]
    if only.ordered and (only.name or len(only.values) <= MOST_BARS):
        codes, names = only.bins(MOST_BARS)
        return _bars(np.bincount(codes, shares), names, codes[best], only.name or "Trial", _room(names))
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


def _text(value: Any) -> str:
    return literal(f"{value:.6g}" if isinstance(value, float | np.floating) else value, TICK_LENGTH)


def _leaders(label: Parameter, shares: np.ndarray, best: int) -> Picture:
    totals = np.bincount(label.codes, shares)
    ranking = np.argsort(-totals, kind="stable")
    shown = ranking[(np.arange(len(ranking)) < MOST_LEADERS) | (ranking == label.codes[best])]
    title = label.name or "Trial"
    if len(shown) < len(totals):
        title += f" (the leaders among {len(totals):,}, with {totals[shown].sum():.0%} of the wins)"
    names = [_text(value) for value in label.values[shown]]
    return _bars(totals[shown], names, np.argmax(shown == label.codes[best]), title, most_ticks=len(shown))


def _bars(heights: np.ndarray, names: list[str], best: Any, title: str, most_ticks: int) -> Picture:
    bars = {
        "type": "bar",
        "name": "Splits won",
        "x": np.arange(len(heights)),
        "y": heights,
        "marker_color": colour("holds", 0.8),
        "hovertext": names,
        "hovertemplate": "%{hovertext}: %{y:.1%} of splits<extra></extra>",
    }
    star, key = _star(best, heights[best])
    return Picture([bars, star], [[key]], {"title_text": title, **ticks(names, most_ticks)}, SHARE_AXIS)


def _heat_map(parameters: list[Parameter], shares: np.ndarray, best: int) -> Picture:
    telling = np.argsort([-_sway(parameter, shares) for parameter in parameters], kind="stable")[:2]
    down, across = (parameters[position] for position in sorted(telling))
    # A random search fills few cells of a fine grid, so the cells grow until most hold a trial.
    fills_a_grid = len(down.values) * len(across.values) <= 4 * len(shares)
    most = MOST_CELLS if fills_a_grid else min(max(math.isqrt(len(shares)), 10), MOST_CELLS)
    (rows, row_names), (columns, column_names) = down.bins(most), across.bins(most)
    totals = np.full((len(row_names), len(column_names)), np.nan)
    totals[rows, columns] = 0
    np.add.at(totals, (rows, columns), shares)

    cells = {
        "type": "heatmap",
        "name": "Splits won",
        "z": totals,
        "zmin": 0,
        "zmax": np.nanmax(totals),
        "xgap": 1,
        "ygap": 1,
        "colorscale": [(0, colour("field", 0.12)), (0.02, colour("holds", 0.2)), (1, colour("holds"))],
        "colorbar": {"thickness": 10, "tickformat": SHARE_AXIS["tickformat"], "outlinewidth": 0},
        "hoverongaps": False,
        "hovertext": [[f"{row}, {column}" for column in column_names] for row in row_names],
        "hovertemplate": "%{hovertext}: %{z:.1%} of splits<extra></extra>",
    }
    star, key = _star(columns[best], rows[best])
    rest = [parameter.name for parameter in parameters if parameter is not down and parameter is not across]
    summed = rest[0] if len(rest) == 1 else f"{len(rest)} other parameters"

    def axis(parameter: Parameter, names: list[str]) -> dict[str, Any]:
        extent = {"range": (-0.5, len(names) - 0.5), "showgrid": False}
        return {"title_text": parameter.name, **extent, **ticks(names, _room(names))}

    return Picture(
        [cells, star],
        [[key, swatch("■", "holds", "Splits won" + (f", summed over {summed}" if rest else ""))]],
        axis(across, column_names),
        axis(down, row_names) | ticks(row_names, 12),
    )


def _room(names: list[str]) -> int:
    """How many of these names fit side by side under a picture."""
    return max(48 // (max(map(len, names)) + 2), 3)


def _sway(parameter: Parameter, shares: np.ndarray) -> float:
    """How far the wins are from an even spread over a parameter. Few bins, or many values would win."""
    codes, _ = parameter.bins(4)
    return np.abs(np.bincount(codes, shares - 1 / len(shares))).sum()


def _star(x: float, y: float) -> tuple[dict[str, Any], str]:
    name = "Best over all rows"
    marker = {
        "symbol": "star",
        "size": 13,
        "color": colour("winner"),
        "line": {"color": "white", "width": 0.7},
    }
    trace = {"type": "scatter", "mode": "markers", "name": name, "x": [x], "y": [y], "marker": marker}
    return {**trace, "hoverinfo": "skip", "cliponaxis": False}, swatch("★", "winner", name)
