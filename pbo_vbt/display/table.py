"""A result's figures as rows, in order of importance, and as text, HTML and JSON."""

import html
import math
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.results.result import Result

SCALE = "Lower PBO is better. Luck scores about 0.5, not 0."
_LINE = 88


class Row(NamedTuple):
    key: str
    title: str
    value: Any


def rows(result: Result) -> list[Row]:
    deflation, dominance, metric = result.deflation, result.dominance, result.metric_title
    sampled = (
        [Row("sampling_error", "PBO Sampling Error", result.sampling_error)] if result.sampling_error else []
    )
    return [
        Row("pbo", "PBO", result.pbo),
        *sampled,
        Row("luck", "PBO by Luck", result.luck),
        Row("null_low", "PBO by Luck, 5%", result.null_band[0]),
        Row("null_high", "PBO by Luck, 95%", result.null_band[1]),
        Row("p_value", "P-Value", result.p_value),
        Row("verdict", "Verdict", result.verdict.code),
        Row("edge_p_value", "Edge P-Value", result.edge_p_value),
        Row("benchmark", "Benchmark", result.benchmark),
        Row("benchmark_sharpe", "Benchmark's Sharpe Ratio", result.benchmark_sharpe),
        Row("expected_sharpe", "Expected Sharpe Ratio", result.expected_sharpe),
        Row("sharpe_low", "Expected Sharpe Ratio, 5%", result.sharpe_interval[0]),
        Row("sharpe_high", "Expected Sharpe Ratio, 95%", result.sharpe_interval[1]),
        Row("n_contenders", "Contenders", result.n_contenders),
        Row("rule", "Rule", result.rule),
        Row("prob_loss", "Probability of Loss", result.prob_loss),
        Row("dsr", "Deflated Sharpe Ratio", result.dsr),
        Row("best_name", "Best Trial", result.best_name),
        Row("best_sharpe", "Best Trial's Sharpe Ratio", deflation.sharpe),
        Row("expected_max_sharpe", "Best Sharpe Ratio by Luck", deflation.expected_max_sharpe),
        Row("is_score", f"In-Sample {metric}", result.is_score),
        Row("oos_score", f"Out-of-Sample {metric}", result.oos_score),
        Row("slope", "Degradation Slope", result.slope),
        Row("intercept", "Degradation Intercept", result.intercept),
        Row("first_order_dominance", "First-Order Dominance", dominance.first_order),
        Row("second_order_dominance", "Second-Order Dominance", dominance.second_order),
        Row("psr", "Probabilistic Sharpe Ratio", deflation.psr),
        Row("haircut_percent", "Sharpe Haircut [%]", 100 * deflation.haircut),
        Row("min_track_record", "Min Track Record [rows]", deflation.min_track_record),
        Row("min_backtest_length", "Min Backtest Length [rows]", deflation.min_backtest_length),
        Row("n_trials", "Trials", result.n_trials),
        *([Row("declared_trials", "Trials Declared", deflation.n_trials)] if result.options.n_trials else []),
        Row("effective_trials", "Effective Trials", deflation.effective_trials),
        Row("n_obs", "Observations", result.n_obs),
        Row("S", "Blocks", result.options.S),
        Row("n_splits", "Splits", result.n_splits),
        Row("annualising", "Annualising", str(result.annualising)),
        Row("screening_summary", "Screening", str(result.screening)),
    ]


def formatted(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return "n/a"
    if 0 < abs(value) < 0.001 or abs(value) >= 1e9:
        return f"{value:.2g}"
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 3}f}"


def as_text(pairs: Iterable[tuple[str, str]], *paragraphs: str) -> str:
    pairs = list(pairs)
    width = max(len(title) for title, _ in pairs) + 2
    lines = [
        textwrap.fill(text or '""', _LINE, initial_indent=title.ljust(width), subsequent_indent=" " * width)
        for title, text in pairs
    ]
    return "\n\n".join(["\n".join(lines), *map(as_paragraph, paragraphs)])


def as_paragraph(text: str) -> str:
    return textwrap.fill(text, _LINE)


def as_html(pairs: Iterable[tuple[str, str]], *paragraphs: str) -> str:
    cell = '<{0} style="text-align:left">{1}</{0}>'.format
    body = "".join(f"<tr>{cell('th', html.escape(a))}{cell('td', html.escape(b))}</tr>" for a, b in pairs)
    return in_notebook(f"<table>{body}</table>", *paragraphs)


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


def pairs(result: Result) -> list[tuple[str, str]]:
    """The rows as text."""
    return [(row.title, formatted(row.value)) for row in rows(result)]
