"""The groups of a result side by side, and what they show together."""

import html
import math
from collections import Counter
from itertools import islice
from typing import Any

import pandas as pd

from pbo_vbt.display import table
from pbo_vbt.display.answers import counted, number, ratio
from pbo_vbt.inputs.labels import as_text, describe
from pbo_vbt.inputs.screening import Screening
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result
from pbo_vbt.results.verdict import LEVEL

MOST_ROWS = 20
_MOST_ERRORS = 3
_NARROWEST = 16

Cells = list[list[str]]
"""The headings, then a row for each group."""


def cells(grouped: Grouped, groups: list[Any]) -> Cells:
    results = [grouped[group] for group in groups]
    columns = {
        "Group": [grouped.name(group) for group in groups],
        "Verdict": [result.verdict.code for result in results],
        "PBO": [f"{result.pbo:.3f}" for result in results],
        "Edge p": [f"{result.edge_p_value:.3f}".replace("nan", "n/a") for result in results],
        "Expect": [ratio(result, result.expected_sharpe) for result in results],
    }
    if all(result.adaptive for result in results):
        del columns["PBO"], columns["Edge p"], columns["Expect"]
    if results[0].holdout is not None:
        columns["Holdout"] = [number(result.holdout.score) for result in results]
    columns["Best trial"] = [_best(grouped, result) for result in results]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _best(grouped: Grouped, result: Result) -> str:
    """Without the levels that name the group."""
    labels, best = result.labels, result.best
    names = labels.names
    own = [at for at, name in enumerate(names) if name not in grouped.levels or len(labels.unique(at)) > 1]
    if not 0 < len(own) < len(names) or not result.best_name.endswith(describe(names, best)):
        return result.best_name
    values = [best[level] for level in own]
    return describe([names[level] for level in own], values if len(own) > 1 else values[0])


def shown(grouped: Grouped) -> list[Any]:
    """All scored groups or, of many, those with the lowest and the highest PBO."""
    if len(grouped) <= MOST_ROWS:
        return list(grouped)
    ranking = sorted(grouped, key=lambda group: grouped[group].pbo)
    return ranking[: MOST_ROWS // 4] + ranking[-MOST_ROWS // 4 :]


def tally(grouped: Grouped) -> list[str]:
    """The answers over all groups."""
    n, codes = len(grouped), Counter(grouped.each(lambda result: result.verdict.code).values())
    found = [f"Verdicts: {', '.join(f'{count:,} {code}' for code, count in codes.most_common())}."]
    if codes["adaptive"] == n:
        return [*found, next(iter(grouped.values())).verdict.text]
    choices = sum(result.p_value <= LEVEL for result in grouped.values())
    edges = sum(result.edge_p_value <= LEVEL for result in grouped.values())
    tested = "" if codes["untested"] else f"choosing beat luck in {choices:,} and "
    by_luck = LEVEL * n
    text = (
        f"Of {counted(n, 'group')}, {tested}an edge shows in {edges:,}. Luck alone would pass each test in "
        f"about {round(by_luck, 2 if by_luck < 1 else 0):g}, and picking the best group is one more search."
    )
    # Where groups are correlated, luck ranges wider still.
    if by_luck >= 1 and 0 < max(choices, edges) <= by_luck + 1.645 * math.sqrt(by_luck * (1 - LEVEL)):
        text += " So those that pass may all be luck."
    return [*found, text + " Call with_null() to compare each PBO with luck." * bool(codes["untested"])]


def legend(grouped: Grouped) -> str:
    first = next(iter(grouped.values()))
    unit = "" if first.annualising.known else " per row"
    text = f"The best trial has {first.rule}, in hindsight."
    if not first.adaptive:
        text += f" Expect is its expected Sharpe ratio{unit}. An edge needs p <= {LEVEL}."
        benchmarks = dict.fromkeys(result.benchmark for result in grouped.values())
        text += f" Benchmark: {' or '.join(benchmarks)}."
    return text + f" Holdout is its {first.metric_title} on the rows held out." * (first.holdout is not None)


def separation(grouped: Grouped) -> str:
    reasons = "; ".join(f"{level} separates them, as {why}" for level, why in grouped.reasons.items())
    assets = grouped.asset_levels
    across = f" across={assets[0] if len(assets) == 1 else assets!r} audits one choice for all assets."
    return f"Each group is its own search: {reasons}. by=False pools them.{across * bool(assets)}"


def set_aside(grouped: Grouped) -> list[str]:
    """What screening did and what was left out."""
    screenings = Counter(result.screening for result in grouped.values())
    if len(screenings) == 1:
        where, (screening,) = "In each group", screenings
    else:
        totals = pd.DataFrame(list(screenings.elements())).sum().to_dict()
        totals["reordered"] = totals["reordered"] > 0
        where, screening = "In all groups together", Screening(**totals)
    missing = table.left_out(next(iter(grouped.values())))
    return [f"{where}: {screening}."] * (screening != Screening()) + [f"Left out: {missing}."] * bool(missing)


def _notes(grouped: Grouped, groups: list[Any]) -> list[str]:
    n, errors = len(grouped), grouped.errors
    cut = f"The table has the {len(groups)} of {n:,} groups with the lowest and highest PBO; stats() has all."
    return [
        *[cut] * (len(groups) < n),
        *map(grouped.failure, islice(errors, _MOST_ERRORS)),
        *[f"In all, {len(errors):,} groups could not be scored: see errors."] * (len(errors) > _MOST_ERRORS),
        legend(grouped),
        *[table.SCALE] * (not grouped[groups[0]].adaptive),
        separation(grouped),
        *set_aside(grouped),
    ]


def as_printout(grouped: Grouped) -> str:
    head, groups = tally(grouped), shown(grouped)
    notes = map(table.as_paragraph, _notes(grouped, groups))
    return "\n".join([*map(table.as_paragraph, head), "", *_aligned(cells(grouped, groups)), "", *notes])


def _aligned(rows: Cells) -> list[str]:
    """The last column wraps. Names too long to leave it room get a line of their own."""
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)][:-1]
    crowded = sum(widths) > table.LINE - _NARROWEST
    widths[0], lines = 2 if crowded else widths[0], []
    for name, *figures, best in rows:
        lines += [table.as_paragraph(name)] * crowded
        start = "".join(map(str.ljust, ["" if crowded else name, *figures], widths))
        lines.append(table.as_paragraph(best or '""', start))
    return lines


def in_notebook(grouped: Grouped) -> str:
    head, groups = tally(grouped), shown(grouped)
    notes = "".join(f"<p>{html.escape(as_text(note))}</p>" for note in _notes(grouped, groups))
    return table.in_notebook(as_table(cells(grouped, groups)) + notes, *head)


def as_table(rows: Cells) -> str:
    def row(tag: str, texts: list[str]) -> str:
        inner = "".join(f'<{tag} style="text-align:left">{html.escape(text)}</{tag}>' for text in texts)
        return f"<tr>{inner}</tr>"

    body = "".join(row("td", texts) for texts in rows[1:])
    return f"<table><thead>{row('th', rows[0])}</thead><tbody>{body}</tbody></table>"
