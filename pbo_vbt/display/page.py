"""A result as one HTML file that opens offline and can be filed."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from pbo_vbt.display import answers, figures, overview, record, table, validation
from pbo_vbt.display.figures import odds
from pbo_vbt.display.figures.picture import Picture, grid
from pbo_vbt.display.figures.style import surface
from pbo_vbt.display.figures.validation import PANELS as WALK_PANELS
from pbo_vbt.errors import OptionError, PBOError
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result
from pbo_vbt.results.scope import history
from pbo_vbt.results.validation.validated import Validated
from pbo_vbt.results.validation.validator import Validator
from pbo_vbt.version import __version__

TITLE = "Backtest overfitting audit"
_FEWEST_ROWS = 120
_FEWEST_YEARS = 5
"""A shorter history is cut by rows, into ten windows."""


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
        version=__version__,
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
        f"<div><h3>{question}</h3><p>{_lead_in_bold(answer)}</p></div>"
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
{_pictures(result) + _walk_forward(result) if pictured else ""}
<h2>All figures</h2><div class="figures">{sections}</div>"""


def _lead_in_bold(answer: str) -> str:
    """The lead ends at the first colon, bracket or full stop."""
    lead, *rest = re.split(r"(:|\s\(|\.\s)", answer, maxsplit=1)
    return f"<b>{escape(lead)}</b>{escape(''.join(rest))}"


def _list(pairs: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f"<div><dt>{escape(title)}</dt><dd>{escape(text)}</dd></div>" for title, text in pairs)
    return f"<dl>{rows}</dl>"


def _pictures(result: Result) -> str:
    pictures, reasons = figures.available(result)
    cards = "".join(
        _card(figures.PANELS[name].title, figures.PANELS[name].reading, picture)
        for name, picture in pictures.items()
    )
    missing = ""
    for reason in dict.fromkeys(reasons.values()):
        titles = ", ".join(f"“{figures.PANELS[name].title}”" for name in reasons if reasons[name] == reason)
        missing += _quiet(f"Not shown: {titles}. {reason}")
    return f'<h2>Pictures</h2>{missing}<div class="pictures">{cards}</div>'


def _walk_forward(result: Result) -> str:
    rows, heading = result.n_obs, "<h2>Walk-forward</h2>"
    if rows < _FEWEST_ROWS:
        return heading + _quiet(f"Not shown, as the history has under {_FEWEST_ROWS} rows.")
    dates, years = history(result)
    train, test = ("3Y", "6M") if dates and years >= _FEWEST_YEARS else (rows // 3, rows // 15)
    try:
        found = Validator(Validated, result, 1, None).walk_forward(train, test, False)
    except PBOError as error:
        return heading + _quiet(f"Not shown. {error}")
    compared = validation.comparison(found)
    cells = [["", *compared.columns], *map(list, compared.itertuples())]
    cards = "".join(_card(panel.title, panel.reading, panel.make(found)) for panel in WALK_PANELS.values())
    return f"""<section class="walk">{heading}
{_quiet(f"{validation.heading(found)} From walk_forward({train=}, {test=}).")}
<p>{escape(" ".join(validation.sentences(found)))}</p>
<div class="overview">{overview.as_table(cells)}</div>
<div class="pictures">{cards}</div></section>"""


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
<div class="overview groups">{overview.as_table(overview.cells(grouped, list(grouped)))}</div>
{"".join(map(_quiet, remarks))}{unscored}{notes}{card}
<h2>Each group</h2>{_quiet(f"Each has its own answers and figures. {note}")}{sections}"""
