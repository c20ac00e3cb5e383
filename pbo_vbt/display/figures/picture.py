"""A picture as plain data, and how it gets into a plotly figure."""

import math
from dataclasses import dataclass, field
from typing import Any

from pbo_vbt.display.figures.style import colour, plotting

# In pixels.
LINE_HEIGHT = 16
AXIS_HEIGHT = 45
TITLE_HEIGHT = 40
USUAL_HEIGHT = 350


@dataclass(frozen=True)
class Picture:
    """Traces, axes and shapes in plotly's own terms, and the lines of a key to stand above them."""

    traces: list[dict[str, Any]]
    key: list[list[str]]
    xaxis: dict[str, Any]
    yaxis: dict[str, Any]
    shapes: list[dict[str, Any]] = field(default_factory=list)


def curve(x: Any, y: Any, role: str, name: str, **trace: Any) -> dict[str, Any]:
    """A line trace, silent under the pointer unless it is given a `hovertemplate`."""
    line = {"color": colour(role), "width": 2, **trace.pop("line", {})}
    silent = {} if "hovertemplate" in trace else {"hoverinfo": "skip"}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "name": name, "line": line, **silent, **trace}


def ticks(texts: list[str], most: int) -> dict[str, Any]:
    """Axis settings that name the positions 0, 1, 2... A category axis would merge equal names."""
    step = math.ceil(len(texts) / most)
    return {"tickvals": list(range(0, len(texts), step)), "ticktext": texts[::step], "zeroline": False}


def grid(cells: list[tuple[str, Picture]], columns: int = 1, **layout: Any) -> Any:
    """A plain plotly figure of titled pictures, in vectorbt's theme and scaled from its figure size."""
    from plotly.subplots import make_subplots

    theme = plotting()["layout"]
    columns = min(columns, len(cells))
    rows = math.ceil(len(cells) / columns)
    titles = [title and f"<b>{title}</b>" for title, _ in cells]
    top = (TITLE_HEIGHT if any(titles) else 5) + (
        TITLE_HEIGHT if {"title", "title_text"} & set(layout) else 0
    )
    width = theme.get("width") and round(theme["width"] * max(1, 0.75 * columns))
    height = layout.get("height") or (theme.get("height") or USUAL_HEIGHT) * rows + top
    fig = make_subplots(
        rows,
        columns,
        subplot_titles=titles,
        vertical_spacing=min((AXIS_HEIGHT + TITLE_HEIGHT + 10) / height, 0.6 / rows),
        horizontal_spacing=0.2 / columns,
    )
    fig.update_annotations(font_size=14)
    fig.update_layout(theme, width=width, height=height, margin={"t": top, "b": 50, "l": 60, "r": 30})
    fig.update_layout(**layout)
    for position, (_, picture) in enumerate(cells):
        place(picture, fig, position // columns + 1, position % columns + 1)
    return fig


def place(picture: Picture, fig: Any, row: int, col: int) -> None:
    """Put a picture into one cell of a subplot figure."""
    xaxis, yaxis = fig.get_subplot(row, col)
    x, y = yaxis.anchor, xaxis.anchor
    pixel = 1 / (fig.layout.height or USUAL_HEIGHT)
    (left, right), (bottom, top) = xaxis.domain, yaxis.domain
    top -= min((LINE_HEIGHT * len(picture.key) + 10) * pixel, (top - bottom) / 4)  # Room for the key.
    for trace in picture.traces:
        if "colorbar" in trace:
            right -= 0.12 * (right - left)
            beside = {"x": right, "y": bottom, "yanchor": "bottom", "len": top - bottom, "ypad": 0}
            trace = {**trace, "colorbar": {**trace["colorbar"], **beside}}
        fig.add_trace({**trace, "showlegend": False}, row=row, col=col)

    labelled = {"automargin": True, "title": {"font": {"size": 12}, "standoff": 8}}
    xaxis.update(labelled, domain=(left, right)).update(picture.xaxis)
    yaxis.update(labelled, domain=(bottom, top)).update(picture.yaxis)
    for shape in picture.shapes:
        fig.add_shape({**shape, "xref": shape["xref"].replace("x", x), "yref": shape["yref"].replace("y", y)})
    fig.add_annotation(
        text="<br>".join("    ".join(line) for line in picture.key),
        xref=f"{x} domain",
        yref=f"{y} domain",
        x=0,
        y=1,
        xanchor="left",
        yanchor="bottom",
        yshift=2,
        align="left",
        showarrow=False,
        font_size=11,
    )
