"""The two layouts of a table: wide, with a column for each trial, and long, with a row for each return."""

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.columns import Columns, Note, is_ordered
from pbo_vbt.files.dates import TIME_HEADINGS
from pbo_vbt.files.numbers import TEXT
from pbo_vbt.files.table import Table

RETURN_HEADINGS = {"return", "returns", "ret"}
CALENDAR_HEADINGS = {"year", "month", "week", "day"}
RATE_HEADINGS = {"rf", "tbill", "t-bill", "t_bill", "riskfree", "risk-free", "risk_free"}


def to_frame(
    table: Table, equity: bool, date_format: str | None, benchmarks: set[str], note: Note
) -> pd.DataFrame:
    """Rows x trials, oldest row first. Its labels are the headings, as text."""
    columns = Columns(table, equity, date_format)
    if columns.index.nunique() <= 0.75 * len(columns.index):
        return _from_long(columns, benchmarks, note)
    frame = _from_wide(columns, equity, note)
    return frame if frame.index.is_monotonic_increasing else frame.sort_index(kind="stable")


def _from_wide(columns: Columns, equity: bool, note: Note) -> pd.DataFrame:
    table, numbers = columns.table, columns.numbers
    # A trial may have such a name too, as rf for a random forest. Its numbers tell it apart.
    unscored = {
        at: "is a rate"
        for at in table.headed(RATE_HEADINGS)
        if at in numbers and not equity and numbers[at].min() >= 0
    }
    dated = [
        at
        for at in table.headed(CALENDAR_HEADINGS)
        if at in numbers and numbers[at].isin(range(1, 3000)).all()
    ]
    unscored |= dict.fromkeys(dated + columns.counters, "counts or numbers the rows")
    for at in numbers.columns[np.isnan(numbers.to_numpy()).all(axis=0)]:
        if not any(table.headings[at]) or columns.is_text[at].any():
            misspelt = table.body[at].astype(TEXT).str.contains(r"\d[.,]\d").any()
            unscored |= {} if misspelt else {at: "holds no numbers"}
    has_keys = not all(is_ordered(numbers[at].to_numpy()) for at in unscored)
    if has_keys and table.headed(RETURN_HEADINGS) and not isinstance(columns.index, pd.DatetimeIndex):
        raise DataError("rows that hold one trial's return each need a date, or a bar headed 'time'.")
    numbers = columns.without(unscored, note)
    columns.refuse_text(list(numbers))
    return numbers.set_axis(_headings(table, list(numbers)), axis=1).set_axis(columns.index)


def _headings(table: Table, trials: list[int]) -> pd.MultiIndex:
    """The header rows, each named by its cell above the labels of the rows, as pandas writes them."""
    rows = list(zip(*(table.headings[at] for at in trials), strict=True))
    corner = table.headings[0] if trials[0] > 0 and len(rows) > 1 else [""] * len(rows)
    names = table.levels or [cell if cell.lower() not in {"", *TIME_HEADINGS} else None for cell in corner]
    # pandas gives the name of the index a row of its own, and people add a row of units.
    kept = [level for level, row in enumerate(rows) if _has_words("".join(row))] or [0]
    return pd.MultiIndex.from_arrays([rows[at] for at in kept], names=[names[at] for at in kept])


def _from_long(columns: Columns, benchmarks: set[str], note: Note) -> pd.DataFrame:
    """From a row for each date and trial. The returns vary most, and the other columns name the trial."""
    table, apart = columns.table, columns.table.headed(benchmarks)
    counters = [at for at in columns.counters if is_ordered(columns.numbers[at].to_numpy())]
    numbers = columns.without(dict.fromkeys(counters, "counts the rows"), note)
    names = {at: " ".join(filter(_has_words, table.headings[at])) for at in numbers}
    candidates = table.headed(RETURN_HEADINGS) or [at for at in numbers if at not in apart] or apart
    returns = candidates[0] if len(candidates) == 1 else numbers[candidates].nunique().idxmax()
    columns.refuse_text([returns, *apart])
    body, keys = table.body.reindex(numbers.index), []
    rows, times = columns.index.factorize(sort=True)
    firsts = np.unique(rows, return_index=True)[1]
    for at in numbers.columns.drop(returns):
        codes = body[at].factorize()[0]
        if (codes != codes[firsts][rows]).any():
            keys.append(at)
        elif at not in apart and (names[at] or codes.max() >= 0):
            note(f"{table.title(at)} is the same for all trials, so it is not scored.")
    if not keys or set(keys) & set(apart):
        raise DataError("the dates repeat, but no column names a trial, or a date has several benchmarks.")

    trials = body.groupby(keys, sort=False, dropna=False, observed=True).ngroup()
    labels = body[keys][~trials.duplicated()].convert_dtypes().astype(TEXT).fillna("nan")
    headings = [tuple(map(str.strip, label)) for label in labels.to_numpy()]
    repeats = (trials * len(times) + rows).duplicated()
    if repeats.any() or len(headings) > np.bincount(rows).max():
        row = repeats.idxmax() if repeats.any() else labels.index[np.bincount(trials).argmin()]
        raise DataError(
            f"the dates repeat, so each row should hold one trial's return, here in {table.title(returns)}. "
            f"But the trial with {[names[at] for at in keys]} = {list(headings[trials[row]])} in data row "
            f"{row + 1} has {'that date twice' if repeats.any() else 'few of the dates'}. Mend that row, or "
            "leave out a column that names no trial with drop=NAME."
        )
    values = np.full((len(headings) + len(apart), len(times)), np.nan)
    values[trials, rows] = numbers[returns]
    values[len(headings) :] = numbers[apart].to_numpy()[firsts].T
    headings += [(names[at],) + ("",) * (len(keys) - 1) for at in apart]
    levels = [names[at] or None for at in keys]
    return pd.DataFrame(values.T, times, pd.MultiIndex.from_tuples(headings, names=levels), copy=False)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
