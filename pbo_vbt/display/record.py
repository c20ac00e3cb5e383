"""What the page puts on record: what was audited, and what holding the winner was like."""

import math

import pandas as pd

from pbo_vbt.display.answers import counted, length, number, ratio, sentence
from pbo_vbt.display.table import first_of, left_out
from pbo_vbt.inputs.groups import ASSET_LEVELS
from pbo_vbt.inputs.labels import as_text
from pbo_vbt.results.result import Result
from pbo_vbt.results.scope import history, tried
from pbo_vbt.results.verdict import percent

UNKNOWN = "Not known from the source"
_LISTED_VALUES, _LISTED_ASSETS = 6, 50


def search(result: Result, group: str = "") -> list[tuple[str, str]]:
    """`group` is the name of the search, where it is one of several."""
    (dates, years), options, labels = history(result), result.options, tried(result)[1]
    levels = [labels.get_level_values(level).unique() for level in range(labels.nlevels)]
    named = [values for values in levels if _names_assets(values)]
    assets = result.winner.assets or [str(value) for values in named for value in values]
    grid = [_values(values) for values in levels if not _names_assets(values)]
    bars = counted(result.n_obs, "row")
    extent = bars if math.isnan(years) else ", ".join(dict.fromkeys([length(years, result.n_obs), bars]))
    cost, rate = result.winner.cost, options.risk_free
    found = {
        "Group": group,
        "Assets": first_of(assets[:_LISTED_ASSETS], len(assets)) or "Not named by the source" * (not group),
        "Dates": f"{dates or 'None'} ({extent})",
        "Costs": UNKNOWN if math.isnan(cost) else _costs(cost),
        "Grid": "\n".join([f"{len(labels):,} trials, of which {result.n_trials:,} were scored", *grid]),
        "Rule": sentence(result.rule),
        "Benchmark": result.benchmark + f", with a risk-free return of {rate:g} a row" * bool(rate),
        "Method": f"{result.n_splits:,} splits of {options.S} blocks into halves, with seed {options.seed}",
        "Set aside": str(result.screening),
        "Left out": left_out(result),
    }
    return [(title, "\n".join(map(as_text, text.split("\n")))) for title, text in found.items() if text]


def winner(result: Result) -> list[tuple[str, str]]:
    found, each = result.winner, " on each asset, on average" * bool(result.winner.assets)
    knows_trades, sharpe = not math.isnan(found.trades), ratio(result, result.deflation.sharpe)
    held = "position" if knows_trades else "return"
    return [
        ("Parameters", result.best_name),
        ("Sharpe ratio", sharpe + " per row" * (not result.annualising.known)),
        ("Max drawdown", f"{found.max_drawdown:.1%}" if result.compounds else number(found.max_drawdown)),
        ("Closed trades", f"{found.trades:,.0f}{each}" if knows_trades else UNKNOWN),
        ("Exposure", f"{percent(found.exposure)} of rows with a {held}{each}"),
        ("On the grid's edge", as_text(", ".join(found.on_edge)) or "no parameter"),
    ]


def _costs(cost: float) -> str:
    if not cost:
        return "None found in the winner's orders"
    return f"{100 * cost:.3g}% of the value traded, in fees and slippage, for the winner"


def _names_assets(values: pd.Index) -> bool:
    """vectorbt leaves the name of the prices as a level of its own, without a name."""
    return str(values.name).lower() in ASSET_LEVELS or (
        values.name is None and len(values) == 1 and isinstance(values[0], str)
    )


def _values(values: pd.Index) -> str:
    """Such as "fast: 10 values from 2 to 20"."""
    name, known = "Labels" if values.name is None else values.name, values.dropna().infer_objects()
    if len(values) > _LISTED_VALUES and known.dtype.kind in "iufmM":
        unset = ", or unset" * (len(known) < len(values))
        span = f"from {_value(known.min())} to {_value(known.max())}"
        return as_text(f"{name}: {len(known):,} values {span}{unset}")
    return as_text(f"{name}: {first_of([_value(value) for value in values[:_LISTED_VALUES]], len(values))}")


def _value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
