"""Pictures of what the winners scored out of sample."""

import numpy as np

from pbo_vbt.display.figures.picture import Picture, curve
from pbo_vbt.display.figures.style import colour, literal, swatch
from pbo_vbt.results.result import Result
from pbo_vbt.results.verdict import percent

MOST_DOTS = 2000


def degradation(result: Result) -> Picture:
    """The winner's score out of sample against its score in sample, for a sample of the splits."""
    inside, outside, lost, _ = result.scores
    finite = np.flatnonzero(np.isfinite(inside) & np.isfinite(outside))
    # At random, since the order of the splits has patterns that a stride would pick up.
    shown = np.random.default_rng(result.options.seed).choice(finite, min(len(finite), MOST_DOTS), False)
    few = len(shown) < 300
    traces = [
        {
            "type": "scatter",
            "name": name,
            "mode": "markers",
            "x": inside[splits],
            "y": outside[splits],
            "marker": {"color": colour(role, 0.75 if few else 0.4), "size": 7 if few else 4},
            "hovertemplate": "%{x:.3g} in sample, %{y:.3g} out of sample<extra></extra>",
        }
        for role, name, splits in (
            ("holds", "No loss", shown[~lost[shown]]),
            ("fails", "Loss", shown[lost[shown]]),
        )
    ]
    key = [swatch("●", "fails", f"Loss: {percent(result.prob_loss)}"), swatch("●", "holds", "No loss")]
    if np.isfinite(result.slope):
        ends = np.array([inside[shown].min(), inside[shown].max()])
        traces.append(curve(ends, result.intercept + result.slope * ends, "winner", "Fit"))
        key.append(swatch("━", "winner", f"Slope: {result.slope:.2f}"))

    note = f"{len(shown):,} of {len(inside):,} splits shown"
    if unqualified := round(result.unqualified * len(inside)):
        note += f"; {unqualified:,} have no winner"
    if unscored := len(inside) - len(finite) - unqualified:
        note += f"; {unscored:,} have no finite score"
    metric = literal(result.metric_title, 30)
    even = {"type": "line", "xref": "x domain", "yref": "y", "x0": 0, "x1": 1}
    even |= {"y0": result.break_even, "y1": result.break_even}
    return Picture(
        traces,
        [key, [note]],
        xaxis={"title_text": f"{metric} in sample", "zeroline": False},
        yaxis={"title_text": f"{metric} out of sample", "zeroline": False},
        shapes=[]
        if result.break_even is None
        else [{**even, "line": {"color": colour("field"), "width": 1, "dash": "dash"}}],
    )


def dominance(result: Result) -> Picture:
    """The distribution functions of the winners' and of all trials' scores, and the area between them."""
    found = result.dominance
    grid, selected, field = found.grid, found.selected, found.field
    hover = "%{y:.1%} score %{x:.3g} or less"

    traces = []
    for role, bound in (("holds", np.minimum(selected, field)), ("fails", np.maximum(selected, field))):
        edge = {"width": 0}
        traces.append(curve(grid, field, role, "", line=edge))
        traces.append(curve(grid, bound, role, "", line=edge, fill="tonexty", fillcolor=colour(role, 0.25)))
    traces.append(curve(grid, field, "field", "All trials", hovertemplate=hover))
    traces.append(curve(grid, selected, "winner", "Winners", hovertemplate=hover))
    first, second = ("yes" if holds else "no" for holds in (found.first_order, found.second_order))
    return Picture(
        traces,
        key=[
            [
                swatch("━", "winner", "Winners"),
                swatch("━", "field", "All trials"),
                swatch("■", "holds", "Winners ahead"),
                swatch("■", "fails", "Behind"),
            ],
            [f"Dominance of the first order: {first}; of the second order: {second}"],
        ],
        xaxis={"title_text": f"{literal(result.metric_title, 30)} out of sample"},
        yaxis={"title_text": "Share at or below", "tickformat": ".0%", "range": (-0.02, 1.02)},
    )
