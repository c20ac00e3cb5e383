"""Pictures of a validation: the stitched equity, the picks, the paths, and a table of settings."""

from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.display import validation as words
from pbo_vbt.display.figures import MOST_GROUPS, Panel, as_figure
from pbo_vbt.display.figures.equity import LOG_SCALE_RATIO, accumulate, log_axis, time_axis, turning_points
from pbo_vbt.display.figures.picture import Picture, curve, ticks
from pbo_vbt.display.figures.style import colour, literal, surface, swatch
from pbo_vbt.errors import OptionError
from pbo_vbt.inputs.labels import name_trial
from pbo_vbt.inputs.recovery import SCALED
from pbo_vbt.results.validation.several import ByGroup, Settings
from pbo_vbt.results.validation.validated import Validated

MOST_PATHS = 40
PATH_POINTS = 300
MOST_PICKS = 16


def equity(found: Validated) -> Picture:
    """One path as a line, or several as a fan."""
    time, xaxis = time_axis(found.paths.index)
    compounds, ink = found.scale.compounds, surface()[1]

    def line(returns: pd.Series, role: str, name: str, **style: Any) -> dict[str, Any]:
        values = accumulate(np.nan_to_num(returns.to_numpy()), compounds)
        turns, hover = turning_points(values), f"{name}<br>%{{x}}: %{{y:.4g}}<extra></extra>"
        return curve(time[turns], values[turns], role, name, line={"width": 1.2} | style, hovertemplate=hover)

    yardsticks = found.yardsticks
    traces = [
        line(yardsticks["average_trial"], "field", "Average trial"),
        line(yardsticks["hindsight_winner"], "winner", "Hindsight winner"),
    ]
    key = [swatch("━", "winner", "Hindsight winner"), swatch("━", "field", "Average trial")]
    if "benchmark" in yardsticks and found.benchmark != SCALED:
        traces.append(line(yardsticks["benchmark"], "field", "Benchmark", color=ink))
        key.append("━ Benchmark")

    # The paths are listed from the worst to the best, so that an even sample spans them.
    paths = found.path_stats["annual_return"].sort_values().index
    if len(paths) > 1:
        shown = paths[np.unique(np.linspace(0, len(paths) - 1, MOST_PATHS).round().astype(int))]
        rows = np.unique(np.linspace(0, len(time) - 1, PATH_POINTS).round().astype(int))
        values = accumulate(found.paths[shown].to_numpy(), compounds)[rows]
        x, y = np.tile(np.append(time[rows], np.nan), len(shown)), np.vstack([values, values[0] * np.nan])
        traces.insert(
            0, curve(x, y.ravel("F"), "holds", "Paths", line={"color": colour("holds", 0.3), "width": 0.8})
        )
        own = (
            f"{len(shown)} of {found.n_paths:,} paths"
            if len(shown) < found.n_paths
            else f"All {len(shown)} paths"
        )
        own += ", with the middle one in bold"
    else:
        own = "The picks, out of sample" + f" (path 0 of {found.n_paths:,})" * (found.n_paths > 1)
    traces.append(line(found.paths[paths[(len(paths) - 1) // 2]], "holds", "Out of sample", width=2.2))
    return Picture(traces, [[swatch("━", "holds", own)], key], xaxis, _value_axis(traces, compounds))


def _value_axis(traces: list[dict[str, Any]], compounds: bool) -> dict[str, Any]:
    if not compounds:
        return {"title_text": "Cumulative P&amp;L"}
    values = np.concatenate([trace["y"] for trace in traces])
    values = values[np.isfinite(values)]
    # A log scale would hide an account that goes bust.
    if values.size and 0 < values.min() < values.max() / LOG_SCALE_RATIO:
        return log_axis(values)
    return {"title_text": "Value of 1 invested"}


def picks(found: Validated) -> Picture:
    """A row for each of the trials that led most often, and a bar for each split that it led."""
    leaders = np.array([trials[0] if len(trials) else -1 for trials in found._picked])
    trials, counts = np.unique(leaders[leaders >= 0], return_counts=True)
    named = np.sort(trials[np.argsort(-counts, kind="stable")[:MOST_PICKS]])
    names, levels = _short_names(found._labels, named)
    place = np.where(np.isin(leaders, named), named.searchsorted(leaders), len(named))
    names += [f"{len(trials) - len(named):,} others"] * (len(trials) > len(named))
    place[leaders < 0] = len(names)
    names += ["cash"] * bool(found.n_in_cash)

    begins, ends, xaxis = _extents(found)
    ranks, traces = found.picks["rank"].to_numpy(), []
    for role, chosen in (("holds", ranks > 0.5), ("fails", ranks < 0.5), ("field", ~(abs(ranks - 0.5) > 0))):
        x = np.column_stack([begins, ends, ends * np.nan])[chosen].ravel()
        traces.append(
            curve(x, place[chosen].repeat(3), role, "Picks", line={"width": min(160 / len(names), 12)})
        )
    key = [swatch("■", "holds", "Above the median trial out of sample"), swatch("■", "fails", "Below")]
    key += [swatch("■", "field", "Neither")] * bool(len(traces[-1]["x"]))
    yaxis = ticks(names, len(names)) | {
        "title_text": levels,
        "range": [-0.7, len(names) - 0.3],
        "tickfont_size": 10,
    }
    led = [["The leader of each pick"]] * (found.top != 1)
    return Picture(traces, [*led, key], xaxis, yaxis)


def _short_names(labels: pd.Index, trials: np.ndarray) -> tuple[list[str], str]:
    """The values of the parameters that vary, and the names of those parameters."""
    varying = [at for at in range(labels.nlevels) if len(labels.unique(at)) > 1]
    if not varying or not labels.is_unique:
        return [literal(name_trial(labels, trial), 24) for trial in trials], "Trial"
    values = zip(*(labels.get_level_values(at)[trials] for at in varying), strict=True)
    levels = ", ".join(str(labels.names[at] or "Trial") for at in varying)
    return [literal(", ".join(map(str, each)), 24) for each in values], literal(levels, 44)


def _extents(found: Validated) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Where the bar of each split begins and ends: in time if the tests follow each other, else by number."""
    time, xaxis = time_axis(found.paths.index)
    first, last = found._tested.T
    if (first[1:] > last[:-1]).all():
        time = np.append(time, 2 * time[-1] - time[-2] if len(time) > 1 else time[0] + 1)
        return time[first], time[last + 1], xaxis
    splits = np.arange(found.n_splits)
    return splits - 0.5, splits + 0.5, {"title_text": "Split"}


def heat_map(table: Settings) -> Picture:
    sharpe = table.sharpe
    benchmark = table.shortest.performance_of("benchmark").sharpe
    middle, what = (0.0, "0") if np.isnan(benchmark) else (benchmark, f"the benchmark's {benchmark:z.2f}")
    # A scale that fitted the cells would paint small differences as large ones.
    reach = max(1.0, float(np.abs(sharpe.to_numpy() - middle).max()))
    cells = {
        "type": "heatmap",
        "z": sharpe.to_numpy(),
        "zmin": middle - reach,
        "zmax": middle + reach,
        "colorscale": [[0, colour("fails")], [0.5, "rgb(240,240,240)"], [1, colour("holds")]],
        "showscale": False,
        "texttemplate": "%{z:.2f}",
        "hoverinfo": "skip",
        "xgap": 2,
        "ygap": 2,
    }
    xaxis, yaxis = (
        ticks(list(map(literal, lengths)), 12) | {"title_text": title, "showgrid": False}
        for lengths, title in ((sharpe.columns, "Test"), (sharpe.index, "Train"))
    )
    key = [[swatch("■", "holds", f"Above {what}"), swatch("■", "fails", "Below it")], [words.A_SEARCH_TOO]]
    return Picture([cells], key, xaxis, yaxis)


PANELS = {
    "equity": Panel(
        "Out of sample",
        "Blue is what the picks earned on rows they had not seen. The hindsight winner saw them all.",
        equity,
    ),
    "picks": Panel(
        "What was picked",
        "Picking adds nothing where about half the bars are red. Picks that jump about are chasing noise.",
        picks,
    ),
}
SETTINGS = Panel("Sharpe ratio of each setting", words.A_SEARCH_TOO, heat_map)


def plot(found: Validated | Settings, *panels: str, **layout: Any) -> Any:
    cells = [(panel.title, panel.make(found)) for panel in _chosen(found, panels or tuple(PANELS), panels)]
    return as_figure(cells, 2, layout)


def plot_groups(grouped: ByGroup, *panels: str, **layout: Any) -> Any:
    """The first 12 groups."""
    groups = list(grouped)[:MOST_GROUPS]
    chosen = _chosen(grouped[groups[0]], panels or ("equity",), panels)
    cells = [
        (f"{literal(grouped.name(group), 30)}: {panel.title}", panel.make(grouped[group]))
        for group in groups
        for panel in chosen
    ]
    note = (
        {"title": f"The first {len(groups)} of {len(grouped):,} groups"} if len(groups) < len(grouped) else {}
    )
    return as_figure(cells, 2, note | layout)


def _chosen(found: Validated | Settings, names: tuple[str, ...], asked: tuple[str, ...]) -> list[Panel]:
    if isinstance(found, Settings):
        if asked:
            raise OptionError(
                "A table of settings has one picture. For others, use table[train, test].plot()."
            )
        return [SETTINGS]
    if unknown := [name for name in names if not isinstance(name, str) or name not in PANELS]:
        raise OptionError(
            f"There is no panel {unknown[0]!r}. Choose from {', '.join(PANELS)}, one to an argument."
        )
    return [PANELS[name] for name in names]
