"""A validation's figures as rows, and its short printout."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.display.table import Row, as_paragraph, in_notebook
from pbo_vbt.inputs.labels import name_row, name_trial
from pbo_vbt.results.validation.several import Settings
from pbo_vbt.results.validation.validated import Validated
from pbo_vbt.results.validation.yardsticks import Performance
from pbo_vbt.results.verdict import NEEDS_BENCHMARK

YARDSTICKS = {
    "benchmark": "Benchmark",
    "average_trial": "Average Trial",
    "hindsight_winner": "Hindsight Winner",
}
A_SEARCH_TOO = "Picking the best cell is a search too, so judge the table as a whole."
_FIGURES = {"sharpe": "Sharpe Ratio", "annual_return": "Annual Return", "max_drawdown": "Max Drawdown"}
_CHARGED = {
    "positions": "charged from the Portfolio's positions and costs",
    "switch_cost": "charged by switch_cost=",
    "none": "none charged, as the positions are unknown: pass switch_cost=",
}
_SURVIVORS = (
    "Many of the trials that were tried are not at hand. If these were kept for their scores, the picks "
    "have seen the test rows, and their figures are too good. Audit all the trials."
)
_SIGNIFICANT = 0.05
_NAMED = 3


def rows(found: Validated) -> list[Row]:
    metric, index = found.metric_title, found.paths.index
    listed = [
        Row("method", "Method", found.method),
        Row("rule", "Rule", found.rule),
        Row("top", "Top", found.top),
    ]
    if found._latest is not None:
        listed.append(Row("current_name", "Current Pick", pick_name(found, found._latest)))
    listed += [Row(key, title, getattr(found.performance, key)) for key, title in _FIGURES.items()]
    if found.n_paths > 1:
        low, high = sharpe_range(found)
        listed += [
            Row("sharpe_low", "Sharpe Ratio, Worst Path", low),
            Row("sharpe_high", "Sharpe Ratio, Best Path", high),
        ]
    listed += [
        Row("edge_p_value", "Edge P-Value", found.edge_p_value),
        Row("benchmark", "Benchmark", found.benchmark),
    ]
    for name, whose in YARDSTICKS.items():
        figures = zip(_FIGURES.items(), found.performance_of(name), strict=True)
        listed += [Row(f"{name}_{key}", f"{whose}'s {title}", value) for (key, title), value in figures]
    return [
        *listed,
        Row("mean_rank", "Mean Rank Out of Sample", found.mean_rank),
        Row("is_score", f"Mean In-Sample {metric}", float(found.picks["is_score"].mean())),
        Row("oos_score", f"Mean Out-of-Sample {metric}", float(found.picks["oos_score"].mean())),
        Row("in_sample_return", "In-Sample Annual Return", found.in_sample_return),
        Row("efficiency", "Efficiency", found.efficiency),
        Row("n_changes", "Changes", found.n_changes if found.n_paths > 1 else int(found.n_changes)),
        Row("switching_summary", "Switching Costs", _CHARGED[found.switching]),
        Row("switching_cost", "Switching Costs in All", found.switching_cost),
        Row("n_splits", "Splits", found.n_splits),
        Row("n_in_cash", "Splits in Cash", found.n_in_cash),
        Row("n_paths", "Paths", found.n_paths),
        Row("n_obs", "Observations", len(index)),
        Row("start", "Start", index[0]),
        Row("end", "End", index[-1]),
    ]


def pick_name(found: Validated, trials: np.ndarray) -> str:
    more = f"; and {len(trials) - _NAMED:,} more" * (len(trials) > _NAMED)
    return "; ".join(name_trial(found._labels, trial) for trial in trials[:_NAMED]) + more or "cash"


def sharpe_range(found: Validated) -> tuple[float, float]:
    return float(found.path_stats["sharpe"].min()), float(found.path_stats["sharpe"].max())


def heading(found: Validated) -> str:
    splits = _counted(found.n_splits, "split" if found._latest is None else "window")
    paths = f" in {found.n_paths:,} paths" * (found.n_paths > 1)
    return f"{found.method}: {splits}{paths}, {_dates(found.paths.index)}."


def comparison(found: Validated) -> pd.DataFrame:
    """The picks beside the yardsticks, as text."""
    own = "Out of Sample" if len(found.path_stats) == 1 else "Mean of the Paths"
    each = {own: found.performance} | {title: found.performance_of(key) for key, title in YARDSTICKS.items()}
    cells = [_as_cells(figures, found) for figures in each.values()]
    titles = [
        _FIGURES["sharpe"],
        "Annual Return" if found.scale.periods != 1 else "Return per Row",
        "Max Drawdown",
    ]
    return pd.DataFrame(cells, list(each), titles)


def sentences(found: Validated) -> list[str]:
    """What the figures mean, the most important first."""
    cost = f"{_amount(found)(found.switching_cost, 2)} in all, " * (found.switching != "none")
    changes = _counted(round(found.n_changes), "change") + " of pick" + " on a path" * (found.n_paths > 1)
    said = [_edge(found), *_picks(found), f"{changes}. Switching costs: {cost}{_CHARGED[found.switching]}."]
    if found._latest is not None:
        when = "Pick at the start of the holdout" if found.held_out else "Current pick"
        why = ", as no trial qualifies" * (not len(found._latest))
        said.append(f"{when}: {pick_name(found, found._latest)}{why}.")
    return said


def has_edge(found: Validated) -> bool:
    return found.edge_p_value <= _SIGNIFICANT


def _edge(found: Validated) -> str:
    p_value, over = found.edge_p_value, found.benchmark.partition(",")[0].replace("given", "the benchmark")
    if found.n_in_cash == found.n_splits:
        return "No trial qualified in any training window, so cash was held throughout."
    if found.may_be_survivors:
        return _SURVIVORS
    if has_edge(found):
        lost = ", but they lost money" * (found.performance.annual_return <= 0)
        return f"Out of sample, the picks show an edge over {over} (p = {p_value:.3f}){lost}."
    if not math.isnan(p_value):
        return f"Out of sample, the picks show no edge over {over} beyond luck (p = {p_value:.2f})."
    said = (
        []
        if found.forward
        else ["Some splits train on later rows, so these picks could not have been traded."]
    )
    if found.n_paths > 1:
        said.append("The paths share one history, so they often agree by luck.")
    if not said and "benchmark" in found.yardsticks and found.yardsticks["benchmark"].isna().all():
        return NEEDS_BENCHMARK
    if not said:
        return f"Too few rows were tested to tell an edge over {over} from luck."
    return " ".join([*said, f"For an edge over {over}, read the audit's edge_p_value."])


def _picks(found: Validated) -> list[str]:
    said = []
    if not math.isnan(found.mean_rank):
        rank = f"The picks' mean rank is {found.mean_rank:.2f}, against 0.50 for a random one"
        said.append(f"{rank}, and their efficiency is {_number(found.efficiency)}.")
        if not has_edge(found) and (found.mean_rank > 0.5 or found.efficiency > 0):
            said.append("Neither proves skill: luck or a rising market can lift both.")
    if 0 < found.n_in_cash < found.n_splits:
        said.append(
            f"No trial qualified in {found.n_in_cash:,} of {found.n_splits:,} splits, which held cash."
        )
    return [" ".join(said)] if said else []


def headlines(found: Validated | Settings) -> dict[str, str]:
    """One line of a table of groups."""
    if isinstance(found, Settings):
        sharpes = found.sharpe.to_numpy()
        figures = {
            "Median Sharpe": np.median(sharpes),
            "Worst": sharpes.min(),
            "Best": sharpes.max(),
            "Benchmark": found.shortest.performance_of("benchmark").sharpe,
        }
        return {title: _number(value) for title, value in figures.items()}
    figures = {
        "Sharpe Ratio": found.sharpe,
        "Benchmark": found.performance_of("benchmark").sharpe,
        "Edge P-Value": found.edge_p_value,
        "Mean Rank": found.mean_rank,
    }
    current = {} if found._latest is None else {"Current Pick": pick_name(found, found._latest)}
    return {title: _number(value) for title, value in figures.items()} | current


def group_sentences(each: list[Any]) -> list[str]:
    """`each` holds the validation, or the table of settings, of every group."""
    if isinstance(each[0], Settings):
        return [A_SEARCH_TOO, *_caveats([table.shortest for table in each])]
    tested = sum(not math.isnan(found.edge_p_value) for found in each)
    edges = (
        f"{sum(map(has_edge, each)):,} of {_counted(tested, 'group')} show an edge out of sample. Luck gives "
        "about 1 in 20."
        if tested
        else "These splits give no test of an edge: read the audit's edge_p_value."
    )
    return [edges, *_caveats(each)]


def settings_heading(table: Settings) -> str:
    kind, index = table.shortest.method.partition(",")[0], table.shortest.paths.index
    return f"{kind}: Sharpe ratios on the rows that every setting tests, {_dates(index)}."


def settings_cells(table: Settings) -> pd.DataFrame:
    return table.sharpe.map(_number)


def settings_sentences(table: Settings) -> list[str]:
    beside = ", ".join(
        f"{title.lower()} {_number(table.shortest.performance_of(key).sharpe)}"
        for key, title in YARDSTICKS.items()
    )
    return [
        f"On the same rows: the median setting {_number(np.median(table.sharpe))}, {beside}.",
        *_caveats([table.shortest]),
        f"{A_SEARCH_TOO} The settings share one history, so they often agree by luck.",
    ]


def as_text(title: str, cells: pd.DataFrame, said: list[str]) -> str:
    return "\n\n".join([as_paragraph(title), cells.to_string(), "\n".join(map(as_paragraph, said))])


def as_html(title: str, cells: pd.DataFrame, said: list[str]) -> str:
    return in_notebook(cells.to_html(), title, *said)


def _caveats(each: list[Validated]) -> list[str]:
    survivors = [_SURVIVORS] * any(found.may_be_survivors for found in each)
    return [*survivors, f"Switching costs: {_CHARGED[each[0].switching]}."]


def _as_cells(figures: Performance, found: Validated) -> list[str]:
    amount = _amount(found)
    return [
        _number(figures.sharpe),
        amount(figures.annual_return, 1 if found.scale.periods != 1 else 3),
        amount(figures.max_drawdown, 1),
    ]


def _amount(found: Validated) -> Callable[[float, int], str]:
    """Returns show as percentages, and P&L as it is."""
    kind = "%" if found.scale.compounds else "f"
    return lambda value, digits: "n/a" if math.isnan(value) else f"{value:z,.{digits}{kind}}"


def _number(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.2f}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _dates(index: pd.Index) -> str:
    return f"{name_row(index, 0)} to {name_row(index, -1)}"
