"""The two layouts of a table: wide, with a column for each trial, and long, with a row for each return."""

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.columns import Columns
from pbo_vbt.files.dates import TIME_HEADINGS
from pbo_vbt.files.numbers import as_strings, to_floats
from pbo_vbt.files.table import Table
from pbo_vbt.inputs.groups import ASSET_LEVELS

RETURN_HEADINGS = {"return", "returns", "ret"}
RATE_HEADINGS = {"rf", "tbill", "t-bill", "t_bill", "riskfree", "risk-free", "risk_free"}


def to_frame(table: Table, equity: bool, date_format: str | None, benchmarks: set[str]) -> pd.DataFrame:
    """Rows x trials, oldest row first. Its labels are the headings, as text."""
    columns = Columns(table, equity, date_format)
    times, trials = columns.index, {*columns.numbers} - {*columns.counters, *table.headed(benchmarks)}
    if times.dtype.kind == "M" and len(trials) > 1 and not (times.is_unique or table.headed(RETURN_HEADINGS)):
        for at in table.headed(ASSET_LEVELS):  # Each asset may have rows of its own.
            assets = as_strings(table.body[at])[columns.numbers.index]
            if (rows := pd.MultiIndex.from_arrays([assets, times], names=[table.name(at), None])).is_unique:
                return _from_wide(columns, equity, [*columns.axis, at]).set_axis(rows).sort_index()
    if times.nunique() <= 0.75 * len(times):
        return _from_long(columns, benchmarks)
    frame = _from_wide(columns, equity, columns.axis).set_axis(times)
    return frame if times.is_monotonic_increasing else frame.sort_index(kind="stable")


def _from_wide(columns: Columns, equity: bool, labels: list[int]) -> pd.DataFrame:
    """The columns that are trials. `labels` are those that label the rows."""
    table, numbers = columns.table, columns.numbers
    texts, counters = ([at for at in kind if at not in labels] for kind in (columns.texts, columns.counters))
    for at in texts:  # Text among numbers, or a number that is misspelt, may be in a trial.
        cells = as_strings(table.body[at])
        if cells.str.contains(r"\d[.,]\d").any() or not np.isnan(to_floats(cells, table.decimal)[0]).all():
            table.refuse_text(at)
    has_keys = texts or columns.counters != columns.ordered
    if has_keys and table.headed(RETURN_HEADINGS) and not isinstance(columns.index, pd.DatetimeIndex):
        raise DataError("rows that hold one trial's return each need a date, or a bar headed 'time'.")
    # A trial may have a rate's name too, as rf for a random forest. Its numbers tell it apart.
    rates = [] if equity else table.headed(RATE_HEADINGS)
    rates = [at for at in rates if at in numbers and numbers[at].min() >= 0]
    blank = [at for at in numbers.columns[np.isnan(numbers.to_numpy()).all(axis=0)] if not table.name(at)]
    table.set_aside(texts, "holds no numbers")
    table.set_aside(counters, "counts or numbers the rows")
    table.set_aside(rates, "is a rate")
    numbers = numbers.drop(columns=labels + counters + rates + blank, errors="ignore")
    if numbers.columns.empty:
        raise DataError("no column holds returns. For account values, give equity=True.")
    return numbers.set_axis(_headings(table, list(numbers)), axis=1)


def _headings(table: Table, trials: list[int]) -> pd.MultiIndex:
    """The header rows, each named by its cell above the labels of the rows, as pandas writes them."""
    rows = list(zip(*(table.headings[at] for at in trials), strict=True))
    corner = table.headings[0] if trials[0] > 0 and len(rows) > 1 else [""] * len(rows)
    names = table.levels or [cell if cell.lower() not in {"", *TIME_HEADINGS} else None for cell in corner]
    # pandas gives the name of the index a row of its own, and people add a row of units.
    kept = [level for level, row in enumerate(rows) if any(map(str.isalnum, "".join(row)))] or [0]
    return pd.MultiIndex.from_arrays([rows[at] for at in kept], names=[names[at] for at in kept])


def _from_long(columns: Columns, benchmarks: set[str]) -> pd.DataFrame:
    """From a row for each date and trial. The returns vary most, and the other columns name the trial."""
    table, numbers, times = columns.table, columns.numbers, columns.index
    body = table.body.reindex(numbers.index).drop(columns=columns.axis + columns.ordered)
    named, apart = ([at for at in table.headed(each) if at in body] for each in (RETURN_HEADINGS, benchmarks))
    varies = body.drop(columns=named[:1]).groupby(times).nunique(dropna=False).max() > 1
    if varies.sum() + len(named[:1]) < 2 or varies.reindex(apart).any():
        raise DataError("the dates repeat, but no column names a trial, or a date has several benchmarks.")
    returns = named[0] if named else body.loc[:, varies].nunique().idxmax()
    keys = [at for at in varies.index[varies] if at != returns]
    for at in {returns, *apart} & {*columns.texts}:
        table.refuse_text(at)
    table.set_aside(sorted({*table.body} - {*keys, returns, *apart, *columns.axis}), "names no trial")

    trials = body.groupby(keys, sort=False, dropna=False, observed=True).ngroup()
    labels = body[keys][~trials.duplicated()].convert_dtypes().apply(as_strings)
    cells = numbers[returns].set_axis(pd.MultiIndex.from_arrays([times, trials]))
    twice = cells.index.duplicated()
    if twice.any() or len(labels) > times.value_counts().max():
        row = trials.index[twice.argmax()] if twice.any() else labels.index[trials.value_counts().idxmin()]
        raise DataError(
            f"the dates repeat, so each row should hold one trial's return, here in {table.title(returns)}. "
            f"But the trial with {[*map(table.name, keys)]} = {[*labels.iloc[trials[row]]]} in data row "
            f"{row + 1} has {'that date twice' if twice.any() else 'few of the dates'}. Mend that row, "
            "leave out a column that names no trial with drop=NAME, or head a column of assets 'symbol'."
        )
    frame = pd.concat([cells.unstack(), numbers[apart].groupby(times).first()], axis=1)
    headings = labels.replace("", "nan").to_numpy().tolist()
    headings += [[table.name(at)] + [""] * (len(keys) - 1) for at in apart]
    levels = [table.name(at) or None for at in keys]
    return frame.set_axis(pd.MultiIndex.from_tuples(headings, names=levels), axis=1)
