"""A result as one HTML file that opens offline."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from pbo_vbt.display import figures, table
from pbo_vbt.display.figures.odds import overview
from pbo_vbt.display.figures.picture import Picture, grid
from pbo_vbt.display.figures.style import surface

if TYPE_CHECKING:
    from pbo_vbt.results.grouped import Grouped
    from pbo_vbt.results.result import Result


def write(result: Result | Grouped, path: str | PathLike[str]) -> None:
    """Write the verdict, the table, the screening and the pictures to `path`, in vectorbt's current theme."""
    from plotly.offline import get_plotlyjs

    body = _groups(result) if isinstance(result, Mapping) else _findings(result) + _pictures(result)
    paper, ink = surface()
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    page = template.substitute(body=body, paper=paper, ink=ink, plotly=get_plotlyjs())
    # Encoded before the file is opened, so that a failure leaves an earlier page whole.
    Path(path).write_bytes(page.encode())


def _findings(result: Result) -> str:
    screening = str(result.screening)
    rows = "".join(
        f"<div><dt>{escape(title)}</dt><dd>{escape(text)}</dd></div>"
        for title, text in table.pairs(result)
        if text != screening
    )
    return f"""
<div class="verdict">
<div>PBO <strong>{result.pbo:.3f}</strong>
<span class="quiet">Luck scores about {result.luck:.2f}</span></div>
<p>{escape(result.verdict.text)}</p>
</div>
<h2>Statistics</h2>
<dl>{rows}</dl>
<h2>Screening</h2>
<p class="screening">{escape(screening)}</p>"""


def _pictures(result: Result) -> str:
    pictures, reasons = figures.available(result)
    cards = "".join(
        _card(panel.title, panel.reading, pictures[name])
        for name, panel in figures.PANELS.items()
        if name in pictures
    )
    missing = "".join(
        f'<p class="quiet">“{figures.PANELS[name].title}” is not shown. {escape(reason)}</p>'
        for name, reason in reasons.items()
    )
    return f'<h2>Pictures</h2>{missing}<div class="pictures">{cards}</div>'


def _card(title: str, reading: str, picture: Picture, **layout: Any) -> str:
    fig = grid([("", picture)], width=None, modebar_orientation="v", **layout)
    return f"""
<figure>
<figcaption><h3>{title}</h3><p class="quiet">{reading}</p></figcaption>
<div class="plot" style="height: {fig.layout.height}px" data-figure="{escape(fig.to_json())}"></div>
</figure>"""


def _groups(grouped: Grouped) -> str:
    pictured, note = figures.pictured_groups(grouped)
    sections = [
        f"""
<details><summary><b>{escape(grouped.name(group))}</b>
<span class="quiet">PBO {result.pbo:.3f}. {escape(result.verdict.text)}</span></summary>
{_findings(result)}{_pictures(result) if group in pictured else ""}
</details>"""
        for group, result in grouped.items()
    ] + [
        f'<p class="unscored"><b>{escape(grouped.name(group))}</b> Not scored. {escape(why)}</p>'
        for group, why in grouped.errors.items()
    ]
    card = _card(
        figures.OVERVIEW_TITLE, figures.OVERVIEW_READING, overview(grouped), **figures.overview_size(grouped)
    )
    hint = f"Each group is a search of its own. Open one for its statistics and pictures. {note}"
    return f'{card}<h2>Groups</h2><p class="quiet">{hint}</p>{"".join(sections)}'
