"""The layouts of a table: wide, with a column for each trial, and long, with a row for each return."""

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.columns import Columns
from pbo_vbt.files.labels import RETURN_HEADINGS, TIME_HEADINGS, Column
from pbo_vbt.files.values import as_strings, to_floats
from pbo_vbt.inputs.groups import ASSET_LEVELS

RATE_HEADINGS = {"rf", "tbill", "t-bill", "t_bill", "riskfree", "risk-free", "risk_free"}
MOST_DISTINCT = 0.75
"""A table whose dates are distinct in no more than this share of its rows is long."""


def to_frame(columns: Columns, equity: bool, benchmarks: set[str]) -> pd.DataFrame:
    """Rows x trials, oldest row first."""
    rows, named = columns.times, columns.headed(RETURN_HEADINGS)
    bars, times = rows.factorize(sort=True)
    trials = {*columns.numbers} - {*columns.counters, *columns.headed(benchmarks)}
    assets = [column for column in columns.headed(ASSET_LEVELS) if column not in trials][:1]
    if assets and len(trials) > 1 and not named and columns.cells[assets[0]].nunique() > 1:
        if times.dtype.kind != "M":
            raise DataError(f"{assets[0]} has several assets. Give the rows dates, or drop it: drop=NAME.")
        names = as_strings(columns.cells[assets[0]])
        by_asset = pd.MultiIndex.from_arrays([names, rows], names=[assets[0].name, None])
        if len(by_asset.unique()) > MOST_DISTINCT * len(rows):
            return _from_wide(columns, equity, columns.axis + assets).set_axis(by_asset).sort_index()
    if len(times) < len(rows) and (named or len(times) <= MOST_DISTINCT * len(rows)):
        return _from_long(columns, bars, times, benchmarks)
    if named and times.dtype.kind != "M" and (columns.texts or columns.counters != columns.ordered):
        raise DataError("rows that hold one trial's return each need a date, or a bar headed 'time'.")
    frame = _from_wide(columns, equity, columns.axis).set_axis(rows)
    return frame if rows.is_monotonic_increasing else frame.sort_index(kind="stable")


def _from_wide(columns: Columns, equity: bool, labels: list[Column]) -> pd.DataFrame:
    """The columns that are trials. `labels` are those that label the rows."""
    for column in (column for column in columns.texts if column not in labels):
        cells = as_strings(columns.cells[column])
        # Text among numbers, or a number that is misspelt, may be in a trial.
        values, _ = to_floats(cells, columns.decimal)
        if cells.str.contains(r"\d[.,]\d").any() or not np.isnan(values).all():
            columns.refuse_text(column)
        column.set_aside("holds no numbers")
    for column in columns.counters:
        if column not in labels or not (column.number == 1 or column.headed(TIME_HEADINGS | ASSET_LEVELS)):
            column.set_aside("counts or numbers the rows")
    # A trial may have a rate's name too, as rf for a random forest. Its numbers tell it apart.
    rates = [] if equity else columns.headed(RATE_HEADINGS)
    rates = [column for column in rates if column in columns.numbers and columns.numbers[column].min() >= 0]
    for column in rates:
        column.set_aside("is a rate")
    empty = columns.numbers.columns[np.isnan(columns.numbers.to_numpy()).all(axis=0)]
    others = labels + columns.counters + rates + [column for column in empty if not column.name]
    if (trials := columns.numbers.drop(columns=others, errors="ignore")).empty:
        raise DataError("no column holds returns. For account values, give equity=True.")
    return trials


def _from_long(columns: Columns, bars: np.ndarray, times: pd.Index, benchmarks: set[str]) -> pd.DataFrame:
    """Row r is at `times[bars[r]]`. Whatever differs within a date, but for the returns, names the trial."""
    cells, numbers = columns.cells.drop(columns=columns.axis + columns.ordered), columns.numbers
    held, named, counts = columns.headed(benchmarks), columns.headed(RETURN_HEADINGS), np.bincount(bars)
    # Some dates are enough to tell the columns apart. If they miss a key, a trial has a date twice.
    some = np.isin(bars, [*range(0, len(times), 1 + len(times) // 32), counts.argmax()])
    part = cells[some].drop(columns=[c for c in columns.counters if c in cells and cells[c][some].is_unique])
    in_a_date = part.groupby(bars[some]).nunique(dropna=False).max().loc[lambda count: count > 1]
    if not named:  # A key has all its values on one date. Returns have new ones on each.
        named = list((part[in_a_date.index].nunique() / in_a_date).nlargest(1).index)
    keys = [column for column in in_a_date.index if column not in named[:1]]
    if not keys or (held and numbers[held].groupby(bars).nunique().max(axis=None) > 1):
        raise DataError("the dates repeat, but no column names a trial, or a date has several benchmarks.")
    returns = named[0]
    for column in {returns, *held} & {*columns.texts}:
        columns.refuse_text(column)
    for column in cells.columns.drop([returns, *keys, *held]):
        column.set_aside("names no trial")

    rows = _rows_by_bar_and_trial(cells[keys], bars, counts)
    labels = cells[keys].iloc[rows.max(axis=0)].convert_dtypes().apply(as_strings).replace("", "nan")
    headings = [Column(tuple(label), [key.name for key in keys]) for label in labels.to_numpy()]
    frame = pd.DataFrame(np.append(numbers[returns], np.nan)[rows], times, headings, copy=False)
    return frame.join(numbers[held].groupby(columns.times).first()) if held else frame


def _rows_by_bar_and_trial(keys: pd.DataFrame, bars: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The row of the file for each return, or -1. `counts` has the number of rows at each bar."""
    trials = keys.groupby(list(keys), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    if trials.max() >= min(counts.max(), 20 * counts.mean()):
        row, fault = np.argmax(trials == np.bincount(trials).argmin()), "few of the dates"
    else:
        rows = np.full((len(counts), trials.max() + 1), -1, np.int32)
        rows[bars, trials] = np.arange(len(bars), dtype=np.int32)
        if np.count_nonzero(rows >= 0) == len(bars):
            return rows
        row, fault = pd.MultiIndex.from_arrays([bars, trials]).duplicated().argmax(), "that date twice"
    trial = ", ".join(f"{key.name!r} = {keys[key].iloc[row]}" for key in keys)
    raise DataError(
        f"the dates repeat, so each row should hold one trial's return. But the trial with {trial} in data "
        f"row {row + 1} has {fault}. Mend that row, leave out a column that names no trial with drop=NAME, "
        "or head a column of assets 'symbol'."
    )
