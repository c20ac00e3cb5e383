"""A result's figures as rows, in order of importance, and as text, HTML and JSON."""

import html
import math
import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.inputs import labels
from pbo_vbt.results.result import Result
from pbo_vbt.results.scope import history, in_years, row_label

SCALE = "Lower PBO is better. Luck scores about 0.5, not 0."
LINE = 88
_NAMED = 3


class Row(NamedTuple):
    key: str
    """In `to_dict()`."""
    title: str
    """In `stats()`."""
    value: Any


def rows(result: Result) -> list[Row]:
    """None of them reads `result.winner`, which may have to match up trades."""
    return [row for section in sections(result).values() for row in section]


def sections(result: Result) -> dict[str, list[Row]]:
    return {
        "The choice": _choice(result),
        "The edge": _edge(result),
        "What to expect": _expectation(result),
        "The holdout": _holdout(result),
        "The winner, deflated": _deflation(result),
        "The winners of the splits": _splits(result),
        "The search": _search(result),
    }


def _choice(result: Result) -> list[Row]:
    (low, high), error = result.null_band, result.sampling_error
    return [
        Row("pbo", "PBO", result.pbo),
        *[Row("sampling_error", "PBO Sampling Error", error)] * bool(error),
        Row("luck", "PBO by Luck", math.nan if result.adaptive else result.luck),
        Row("null_low", "PBO by Luck, 5%", low),
        Row("null_high", "PBO by Luck, 95%", high),
        Row("p_value", "P-Value", result.p_value),
        Row("verdict", "Verdict", result.verdict.code),
        Row("prob_loss", "Probability of Loss", result.prob_loss),
    ]


def _edge(result: Result) -> list[Row]:
    return [
        Row("edge_p_value", "Edge P-Value", result.edge_p_value),
        Row("benchmark", "Benchmark", result.benchmark),
        Row("benchmark_sharpe", "Benchmark's Sharpe Ratio", result.benchmark_sharpe),
    ]


def _expectation(result: Result) -> list[Row]:
    (low, high), sharpe, year = result.sharpe_interval, result.deflation.sharpe, result.annualising
    found = [
        Row("best_name", "Best Trial", result.best_name),
        Row("best_sharpe", "Best Trial's Sharpe Ratio", sharpe),
    ]
    if year.vectorbt_periods is not None:
        shown = sharpe * math.sqrt(year.vectorbt_periods / year.periods)
        found.append(Row("vectorbt_sharpe", "Best Trial's Sharpe Ratio in vectorbt", shown))
    return [
        *found,
        Row("expected_sharpe", "Expected Sharpe Ratio", result.expected_sharpe),
        Row("sharpe_low", "Expected Sharpe Ratio, 5%", low),
        Row("sharpe_high", "Expected Sharpe Ratio, 95%", high),
        Row("n_contenders", "Contenders", math.nan if result.adaptive else result.n_contenders),
    ]


def _holdout(result: Result) -> list[Row]:
    if (holdout := result.holdout) is None:
        return []
    return [
        Row("holdout_score", f"Holdout {result.metric_title}", holdout.score),
        Row("holdout_rank", "Holdout Rank", holdout.rank),
        Row("holdout_benchmark_sharpe", "Holdout Benchmark's Sharpe Ratio", holdout.benchmark_sharpe),
        Row("holdout_start", "Holdout Start", row_label(pd.Index([holdout.start]), 0)),
        Row("holdout_n_obs", "Holdout Observations", holdout.n_obs),
    ]


def _deflation(result: Result) -> list[Row]:
    deflation = result.deflation
    record, length = deflation.min_track_record, deflation.min_backtest_length
    years = [
        Row("min_track_record_years", "Min Track Record [years]", in_years(result, record)),
        Row("min_backtest_years", "Min Backtest Length [years]", in_years(result, length)),
    ]
    return [
        Row("dsr", "Deflated Sharpe Ratio", deflation.dsr),
        Row("expected_max_sharpe", "Best Sharpe Ratio by Luck", deflation.expected_max_sharpe),
        Row("psr", "Probabilistic Sharpe Ratio", deflation.psr),
        Row("haircut_percent", "Sharpe Haircut [%]", 100 * deflation.haircut),
        *years * result.annualising.known,
        Row("min_track_record", "Min Track Record [rows]", record),
        Row("min_backtest_length", "Min Backtest Length [rows]", length),
    ]


def _splits(result: Result) -> list[Row]:
    metric, unqualified = result.metric_title, result.unqualified
    first, second = (math.nan,) * 2 if result.adaptive else _orders(result)
    bounded = bool(result.options.require)
    return [
        Row("is_score", f"In-Sample {metric}", result.is_score),
        Row("oos_score", f"Out-of-Sample {metric}", result.oos_score),
        *[Row("unqualified", "Splits Without a Winner", unqualified)] * (bounded or unqualified > 0),
        *[Row("broke_bound", "Splits That Broke a Bound", result.broke_bound)] * bounded,
        Row("slope", "Degradation Slope", result.slope),
        Row("intercept", "Degradation Intercept", result.intercept),
        Row("first_order_dominance", "First-Order Dominance", first),
        Row("second_order_dominance", "Second-Order Dominance", second),
    ]


def _orders(result: Result) -> tuple[bool, bool]:
    dominance = result.dominance
    return dominance.first_order, dominance.second_order


def _search(result: Result) -> list[Row]:
    (dates, years), deflation, missing = history(result), result.deflation, left_out(result)
    return [
        Row("rule", "Rule", result.rule),
        Row("n_trials", "Trials", result.n_trials),
        *[Row("declared_trials", "Trials Declared", deflation.n_trials)] * bool(result.options.n_trials),
        Row("effective_trials", "Effective Trials", deflation.effective_trials),
        *[Row("dates", "Dates", dates)] * bool(dates),
        *[Row("years", "Years", years)] * (not math.isnan(years)),
        Row("n_obs", "Observations", result.n_obs),
        Row("S", "Blocks", result.options.S),
        Row("n_splits", "Splits", result.n_splits),
        Row("annualising", "Annualising", str(result.annualising)),
        Row("screening_summary", "Screening", str(result.screening)),
        *[Row("left_out_summary", "Left Out", missing)] * bool(missing),
    ]


def left_out(result: Result) -> str:
    """Such as "4 excluded: [a=1], [a=2], [a=3] and 1 more"."""
    return "; ".join(
        f"{len(names):,} {reason}: {first_of([f'[{name}]' for name in names[:_NAMED]], len(names))}"
        for reason, names in result.left_out.items()
        if names
    )


def first_of(names: Sequence[str], total: int) -> str:
    return ", ".join(names) + f" and {total - len(names):,} more" * (total > len(names))


def as_series(figures: list[Row]) -> pd.Series:
    _, titles, values = zip(*figures, strict=True)
    return pd.Series(np.array(values, object), _titles(titles).view(), dtype=object, copy=False)


@lru_cache
def _titles(titles: tuple[str, ...]) -> pd.Index:
    return pd.Index(titles)


def formatted(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return labels.as_text(value)
    if math.isnan(value):
        return "n/a"
    if 0 < abs(value) < 0.001 or abs(value) >= 1e9:
        return f"{value:.2g}"
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 3}f}"


def as_text(pairs: Iterable[tuple[str, str]], *paragraphs: str) -> str:
    pairs = list(pairs)
    width = max(len(title) for title, _ in pairs) + 2
    lines = [
        as_paragraph(line or '""', (title * (not i)).ljust(width))
        for title, text in pairs
        for i, line in enumerate(text.split("\n"))
    ]
    return "\n\n".join(["\n".join(lines), *map(as_paragraph, paragraphs)])


def as_paragraph(text: str, start: str = "") -> str:
    """Wrapped for a terminal, to the right of `start`."""
    text, indent = labels.as_text(text), " " * len(start)
    return textwrap.fill(text, LINE, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False)


def as_html(pairs: Iterable[tuple[str, str]], *paragraphs: str) -> str:
    style = "text-align:left;vertical-align:top;white-space"
    body = "".join(
        f'<tr><th style="{style}:nowrap">{html.escape(title)}</th>'
        f'<td style="{style}:pre-line">{html.escape(text)}</td></tr>'
        for title, text in pairs
    )
    return in_notebook(f'<table style="table-layout:auto">{body}</table>', *paragraphs)


def in_notebook(table: str, *paragraphs: str) -> str:
    """The classes keep a notebook from reading dollar signs in labels as mathematics."""
    text = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)
    return f'<div class="tex2jax_ignore mathjax_ignore">{text}{table}</div>'


def plain(value: Any) -> Any:
    """A value that strict JSON can hold. NaN and infinities become None."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, bool | int | str) else str(value)


def pairs(figures: list[Row]) -> list[tuple[str, str]]:
    """Rows as text."""
    return [(labels.as_text(title), formatted(value)) for _, title, value in figures]
