"""Pictures of PBO itself: the ranks that it counts, and where it stands against luck."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from pbo_vbt.display.figures.picture import Picture, curve, ticks
from pbo_vbt.display.figures.style import colour, literal, swatch
from pbo_vbt.errors import OptionError
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result
from pbo_vbt.results.verdict import percent

BINS = 24
NAMED_GROUPS = 60
PBO_AXIS = {"title_text": "PBO", "range": (-0.02, 1.02), "zeroline": False}


def logits(result: Result) -> Picture:
    """Histogram of the logits. Its bars end between whole ranks, as equal widths would look like a comb."""
    n = result.n_trials
    reach = math.log(2 * n + 1)
    cuts = (n + 1) / (1 + np.exp(-reach * np.arange(1 - BINS // 2, BINS // 2) / (BINS // 2)))
    last_ranks = np.unique(np.r_[0, cuts.astype(int), n])
    edges = np.log((last_ranks + 0.5) / (n + 0.5 - last_ranks))
    widths = np.diff(edges)
    names = [
        f"Rank {high:,}" if high == low + 1 else f"Ranks {low + 1:,} to {high:,}"
        for low, high in pairwise(last_ranks)
    ]

    traces, base = [], np.zeros(len(widths))
    overfit = result.logits <= 0
    for role, name, side in (("fails", "Overfit", overfit), ("holds", "Above the median", ~overfit)):
        # A tied rank lies on an edge, and goes to the bar below it.
        shares = np.histogram(result.logits[side], edges + 1e-9)[0] / len(overfit)
        traces.append(
            {
                "type": "bar",
                "name": name,
                "x": edges[:-1],
                "y": shares / widths,
                "width": widths,
                "offset": 0,
                "base": base,
                "marker_color": colour(role, 0.8),
                "customdata": shares,
                "hovertext": names,
                "hovertemplate": f"%{{hovertext}} of {n:,}: %{{customdata:.1%}} of splits<extra></extra>",
            }
        )
        base = base + shares / widths
    blind = np.diff(last_ranks) / n / widths
    steps = np.repeat(edges, 2), np.r_[0, np.repeat(blind, 2), 0]
    traces.append(curve(*steps, "field", "Random pick", line={"width": 1.5}))
    key = [
        swatch("■", "fails", f"At or below the median: {percent(result.pbo)}"),
        swatch("■", "holds", "Above"),
        swatch("━", "field", "Random pick"),
    ]
    unqualified = f"{percent(result.unqualified)} of splits had no winner, and rank last"
    return Picture(
        traces,
        key=[key, *[[unqualified]] * bool(result.unqualified)],
        xaxis={
            "title_text": "Logit of the winner's out-of-sample rank (higher is better)",
            "range": (-reach, reach),
        },
        yaxis={"title_text": "Density of splits"},
    )


def luck(result: Result) -> Picture:
    """Histogram of PBO under luck, with the PBO that was observed."""
    if result.null is None:
        raise OptionError("PBO under luck is slow for a custom metric. Ask for it with result.with_null().")
    counts, edges = np.histogram(result.null, 20, (0, 1))
    shares = counts / counts.sum()
    low, high = result.null_band
    top = 1.1 * shares.max()
    bars = {
        "type": "bar",
        "name": "Luck",
        "x": (edges[:-1] + edges[1:]) / 2,
        "y": shares,
        "width": np.diff(edges),
        "marker_color": colour("field", 0.6),
        "hovertemplate": "PBO near %{x:.3f}: %{y:.1%} of searches without skill<extra></extra>",
    }
    observed = curve([result.pbo] * 2, [0, top], "winner", "This search", line={"width": 3})
    band = {"type": "rect", "xref": "x", "yref": "y domain", "x0": low, "x1": high, "y0": 0, "y1": 1}
    return Picture(
        [bars, observed],
        key=[
            [
                swatch("━", "winner", f"This search: {result.pbo:.3f} (p = {result.p_value:.3f})"),
                swatch("■", "field", f"Luck: {low:.2f} to {high:.2f}, 9 times in 10"),
            ]
        ],
        xaxis=PBO_AXIS,
        yaxis={"title_text": "Searches without skill", "tickformat": ".0%", "range": (0, top)},
        shapes=[{**band, "fillcolor": colour("field", 0.13), "line_width": 0, "layer": "below"}],
    )


def overview(grouped: Grouped) -> Picture:
    """One row for each group: its PBO, on the band that luck would give it."""
    groups = [*grouped, *grouped.errors]
    scored = list(grouped.values())
    rows = list(range(len(scored)))
    names = [literal(grouped.name(group), 36) for group in groups]
    bands = np.array([*grouped.each(lambda result: result.null_band).values()])
    traces: list[dict[str, Any]] = [
        {
            "type": "bar",
            "name": "Luck",
            "orientation": "h",
            "y": rows,
            "base": bands[:, 0],
            "x": bands[:, 1] - bands[:, 0],
            "width": 0.55,
            "marker": {"color": colour("field", 0.35), "line_width": 0},
            "hoverinfo": "skip",
        },
        {
            "type": "scatter",
            "name": "PBO",
            "mode": "markers",
            "x": [result.pbo for result in scored],
            "y": rows,
            "marker": {"color": colour("winner"), "size": 11 if len(groups) <= NAMED_GROUPS else 5},
            "hovertext": names[: len(scored)],
            "hovertemplate": "%{hovertext}: PBO %{x:.3f}<extra></extra>",
        },
        {
            "type": "scatter",
            "name": "Not scored",
            "mode": "text",
            "x": [0.5] * len(grouped.errors),
            "y": list(range(len(scored), len(groups))),
            "text": "not scored",
            "hoverinfo": "text",
            "hovertext": [literal(why, 120) for why in grouped.errors.values()],
        },
    ]
    key = [swatch("●", "winner", "PBO")]
    if np.isfinite(bands).any():
        key.append(swatch("■", "field", "Luck, 9 times in 10"))
    return Picture(
        traces,
        [key],
        xaxis=PBO_AXIS,
        yaxis={**ticks(names, NAMED_GROUPS), "range": (len(groups) - 0.5, -0.5), "showgrid": False},
    )
