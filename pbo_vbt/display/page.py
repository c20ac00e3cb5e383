"""A result as one HTML file that opens offline and can be filed."""

import os
import shutil
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from pbo_vbt.display import answers, figures, overview, record, table
from pbo_vbt.display.figures import odds
from pbo_vbt.display.figures.picture import Picture, grid
from pbo_vbt.display.figures.style import surface
from pbo_vbt.errors import OptionError
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result

TITLE = "Backtest overfitting audit"


def write(
    result: Result | Grouped, path: str | os.PathLike[str], title: str | None, notes: str | None, made: float
) -> None:
    """Write the page in vectorbt's current theme. `made` is the time of the audit, as from `time.time()`."""
    from plotly.offline import get_plotlyjs

    if not all(isinstance(text, str | None) for text in (title, notes)):
        raise OptionError("title and notes are plain text. Pass one string for each.")
    noted = f'<h2>Notes</h2><p class="notes">{escape(notes)}</p>' if notes else ""
    body = _groups(result, noted) if isinstance(result, Grouped) else _search(result, notes=noted)
    paper, ink = surface()
    page = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8")).substitute(
        title=escape(title or TITLE),
        made=f"{datetime.fromtimestamp(made, UTC):%Y-%m-%d at %H:%M} UTC",
        version=version("pbo-vbt"),
        body=body,
        paper=paper,
        ink=ink,
        plotly=get_plotlyjs(),
    )
    _save(page.encode(errors="backslashreplace"), Path(path))


def _save(page: bytes, path: Path) -> None:
    """An earlier page is replaced only by a whole one."""
    if path.exists() and not path.is_file():  # Such as a pipe, which must not be replaced.
        path.write_bytes(page)
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.html")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(page)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _search(result: Result, group: str = "", notes: str = "", pictured: bool = True) -> str:
    cards = "".join(
        f"<div><h3>{question}</h3><p>{escape(answer)}</p></div>"
        for question, answer in answers.answers(result)
    )
    cautions = "".join(
        f'<p class="caution"><b>{title}.</b> {escape(text)}</p>' for title, text in answers.cautions(result)
    )
    sections = "".join(
        f"<section><h3>{title}</h3>{_list(table.pairs(rows))}</section>"
        for title, rows in table.sections(result).items()
        if rows
    )
    return f"""
<p class="verdict"><code>{result.verdict.code}</code> {escape(result.verdict.text)}</p>
<div class="answers">{cards}</div>{cautions}{notes}
<div class="record">
<section><h2>What was audited</h2>{_list(record.search(result, group))}</section>
<section><h2>The best trial, in the backtest</h2>{_list(record.winner(result))}</section>
</div>
{_pictures(result) if pictured else ""}
<h2>All figures</h2><div class="figures">{sections}</div>"""


def _list(pairs: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f"<div><dt>{escape(title)}</dt><dd>{escape(text)}</dd></div>" for title, text in pairs)
    return f"<dl>{rows}</dl>"


def _pictures(result: Result) -> str:
    pictures, reasons = figures.available(result)
    cards = "".join(
        _card(figures.PANELS[name].title, figures.PANELS[name].reading, picture)
        for name, picture in pictures.items()
    )
    missing = "".join(
        _quiet(f"“{figures.PANELS[name].title}” is not shown. {reason}") for name, reason in reasons.items()
    )
    return f'<h2>Pictures</h2>{missing}<div class="pictures">{cards}</div>'


def _card(title: str, reading: str, picture: Picture, **layout: Any) -> str:
    fig = grid([("", picture)], width=None, modebar_orientation="v", **layout)
    return f"""
<figure>
<figcaption><h3>{title}</h3>{_quiet(reading)}</figcaption>
<div class="plot" data-figure="{escape(fig.to_json())}"></div>
</figure>"""


def _quiet(text: str) -> str:
    return f'<p class="quiet">{escape(text)}</p>'


def _groups(grouped: Grouped, notes: str) -> str:
    verdict = escape(" ".join(overview.tally(grouped)))
    pictured, note = figures.pictured_groups(grouped)
    sections = "".join(
        f"""
<details><summary><b>{escape(grouped.name(group))}</b> <code>{result.verdict.code}</code></summary>
{_search(result, grouped.name(group), pictured=group in pictured)}
</details>"""
        for group, result in grouped.items()
    )
    unscored = "".join(f'<p class="caution">{escape(grouped.failure(group))}</p>' for group in grouped.errors)
    remarks = overview.legend(grouped), overview.separation(grouped), *overview.set_aside(grouped)
    card, size = "", figures.overview_size(grouped)
    if not grouped[pictured[0]].adaptive:
        card = _card(figures.OVERVIEW_TITLE, figures.OVERVIEW_READING, odds.overview(grouped), **size)
    return f"""
<p class="verdict">{verdict}</p>
<div class="overview">{overview.as_table(overview.cells(grouped, list(grouped)))}</div>
{"".join(map(_quiet, remarks))}{unscored}{notes}{card}
<h2>Each group</h2>{_quiet(f"Open one for its answers and figures. {note}")}{sections}"""
