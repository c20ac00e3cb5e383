"""Sort the columns of a table into a time axis, trials, and the rest."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files import dates
from pbo_vbt.files.numbers import TEXT, to_floats
from pbo_vbt.files.table import Table

RETURN_HEADINGS = {"return", "returns", "ret"}
NO_TRIAL_HEADINGS = {"year", "month", "week", "day"}
NO_TRIAL_HEADINGS |= {"rf", "tbill", "t-bill", "t_bill", "riskfree", "risk-free", "risk_free"}
Note = Callable[[str], None]


def to_frame(
    table: Table, equity: bool, date_format: str | None, benchmarks: set[str], note: Note
) -> pd.DataFrame:
    """Rows x trials, oldest row first. Its labels are the headings, as text."""
    timed = table.headed(dates.TIME_HEADINGS)
    spelt = [at for at, dtype in table.body.dtypes.items() if dtype.kind not in "iuf"]
    stamps = _date_columns(table, spelt, {*timed, *table.indexes})
    numbers, is_text = _numbers(table, [at for at in spelt if at not in stamps], stamps)
    counters = _counters(numbers, {*timed, *table.indexes}, equity)
    _refuse_text(table, is_text, counters)
    index, axis = _time_axis(table, numbers, stamps, counters, timed, date_format)

    if is_long := index.nunique() <= len(index) / 2:
        unscored = {at: "counts the rows" for at in counters if _is_ordered(numbers[at].to_numpy())}
    else:
        unscored = dict.fromkeys(table.headed(NO_TRIAL_HEADINGS), "is no trial")
        unscored |= dict.fromkeys(counters, "counts or numbers the rows")
        for at in numbers.columns[np.isnan(numbers.to_numpy()).all(axis=0)]:
            if not is_text[at].any():
                unscored |= {} if any(table.headings[at]) else {at: ""}
            elif not table.body[at].astype(TEXT).str.contains(r"\d[.,]\d").any():  # Else they are misspelt.
                unscored[at] = "holds no numbers"
        repeats = [at for at in unscored if at in numbers and not _is_ordered(numbers[at].to_numpy())]
        if repeats and table.headed(RETURN_HEADINGS) and not isinstance(index, pd.DatetimeIndex):
            raise DataError("rows that hold one trial's return each need a date, or a bar headed 'time'.")
    for at, reason in unscored.items():
        if reason and at not in (*table.indexes, *stamps) and not (at == axis and at in (0, *timed)):
            note(f"{table.title(at)} {reason}, so it is not scored.")
    numbers = numbers.drop(columns=[axis, *unscored], errors="ignore")
    if numbers.columns.empty:
        raise DataError("no column holds returns. For account values, give equity=True.")
    if is_long:
        return _from_long(table, numbers, is_text, index, table.headed(benchmarks), note)
    _refuse_text(table, is_text, list(numbers))
    frame = numbers.set_axis(_headings(table, list(numbers)), axis=1).set_axis(index)
    return frame if index.is_monotonic_increasing else frame.sort_index(kind="stable")


def _date_columns(table: Table, spelt: list[int], named: set[int]) -> list[int]:
    """Those that start with dates, or else with other text where the labels of the rows belong."""
    firsts = {at: table.body[at][:8].astype(TEXT).fillna("").str.strip() for at in spelt}
    dated = [
        at for at in spelt if sum(bool(dates.LOOKS_DATED.match(c)) for c in firsts[at]) > len(firsts[at]) / 3
    ]
    if not dated and all(dates.LOOKS_DATED.match(heading[0]) for heading in table.headings[1:3] or [("",)]):
        raise DataError("the columns are dates. Time must run down the rows: transpose the table.")
    return dated or [at for at in spelt if at in named and to_floats(firsts[at], table.decimal)[1].any()]


def _numbers(table: Table, spelt: list[int], stamps: list[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns other than `stamps` as floats, and where a cell is text. Blank rows are left out."""
    body = table.body.drop(columns=stamps)
    values, is_text = np.empty(body.shape, order="F"), np.zeros(body.shape, bool, order="F")
    if spelt:
        at = body.columns.isin(spelt)
        cells = pd.concat([body[column].astype(TEXT) for column in spelt])
        values[:, at], is_text[:, at] = (x.reshape(len(spelt), -1).T for x in to_floats(cells, table.decimal))
        values[:, ~at] = body.drop(columns=spelt)
    else:
        values = body.to_numpy(float)
    filled = (is_text | ~np.isnan(values)).any(axis=1)
    for column in [] if filled.all() else stamps:
        filled |= table.body[column].astype(TEXT).fillna("").str.strip().ne("").to_numpy(bool)
    if not filled.any() or np.isnan(values).all():
        raise DataError("no column holds numbers. If they have a decimal comma, give decimal=','.")
    frames = [pd.DataFrame(x, columns=body.columns, copy=False) for x in (values, is_text)]
    return (frames[0], frames[1]) if filled.all() else (frames[0][filled], frames[1][filled])


def _refuse_text(table: Table, is_text: pd.DataFrame, columns: list[int]) -> None:
    if (found := is_text[columns].to_numpy()).any():
        row, column = np.argwhere(found)[0]
        row, at = is_text.index[row], columns[column]
        raise DataError(
            f"{table.body[at][row]!r} in data row {row + 1}, {table.title(at)}, is not a number with the "
            f"decimal mark {table.decimal!r}. Mend it, or give decimal=MARK, drop=NAME or header_rows=N."
        )


def _counters(numbers: pd.DataFrame, named: set[int], equity: bool) -> list[int]:
    """The columns that hold a counter, a year or an id. Scored as a trial, one would win every split."""
    counters = []
    for at, values in zip(numbers.columns, numbers.to_numpy().T, strict=True):
        if at not in named and float(values[-1]) % 1 > 0:
            continue  # Most trials are cleared by one cell.
        if len(values := values[~np.isnan(values)]) > 1:
            whole = (values == values.round()).all() and values.min() >= 0
            if at in named or (whole and (_is_ordered(values) or (not equity and np.median(values) > 0))):
                counters.append(at)
    return counters


def _is_ordered(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _time_axis(
    table: Table,
    numbers: pd.DataFrame,
    stamps: list[int],
    counters: list[int],
    timed: list[int],
    date_format: str | None,
) -> tuple[pd.Index, int | None]:
    """A label for each row of `numbers`, and the column of it that gave them, if one did."""
    if stamps and date_format != "none":
        parts = [table.body[at][numbers.index] for at in stamps]
        if len(parts) == 1 and (parts[0].dtype.kind in "mM" or isinstance(parts[0].dtype, pd.PeriodDtype)):
            _refuse_gaps(parts[0])
            return pd.Index(parts[0]).rename(None), None
        # A date may have its time of day in a column of its own.
        texts = (part.astype(TEXT).fillna("").str.strip() for part in parts)
        days, *times = sorted(texts, key=lambda text: ":" in text.iloc[0][:3])
        if len(times) > 1 or (times and ":" not in times[0].iloc[0][:3]):
            both = f"{table.title(stamps[0])} and {table.title(stamps[1])}"
            raise DataError(f"{both} both hold dates. Leave one out with drop=NAME.")
        return dates.from_text(days + " " + times[0] if times else days, date_format), None

    for at in [] if date_format == "none" else sorted(counters, key=lambda at: at not in timed):
        labels = numbers[at]
        if at in timed or _is_ordered(labels.dropna().to_numpy()):
            _refuse_gaps(labels)
            labels = labels.astype(np.int64) if (labels % 1 == 0).all() else labels
            # Without a heading, only its uneven steps tell a date such as 199601 from a counter.
            if at in timed or date_format or labels.diff().nunique() > 1:
                return dates.from_numbers(labels.rename(None), date_format), at
            return pd.Index(labels.rename(None)), at
    return pd.RangeIndex(len(numbers)), None


def _refuse_gaps(labels: pd.Series) -> None:
    if labels.hasnans:
        raise DataError(
            f"data row {labels.isna().idxmax() + 1} has no date or number. Fill it in, or remove it."
        )


def _headings(table: Table, trials: list[int]) -> pd.MultiIndex:
    """The header rows, each named by its cell above the labels of the rows, as pandas writes them."""
    rows = list(zip(*(table.headings[at] for at in trials), strict=True))
    corner = table.headings[0] if trials[0] > 0 and len(rows) > 1 else [""] * len(rows)
    names = table.levels or [
        cell if cell.lower() not in {"", *dates.TIME_HEADINGS} else None for cell in corner
    ]
    # pandas gives the name of the index a row of its own, and people add a row of units.
    kept = [level for level, row in enumerate(rows) if _has_words("".join(row))] or [0]
    return pd.MultiIndex.from_arrays([rows[at] for at in kept], names=[names[at] for at in kept])


def _from_long(
    table: Table, numbers: pd.DataFrame, is_text: pd.DataFrame, index: pd.Index, apart: list[int], note: Note
) -> pd.DataFrame:
    """From a row for each date and trial. The returns vary most, and the other columns name the trial."""
    names = {at: " ".join(filter(_has_words, table.headings[at])) for at in numbers}
    candidates = table.headed(RETURN_HEADINGS) or [at for at in numbers if at not in apart] or apart
    returns = candidates[0] if len(candidates) == 1 else numbers[candidates].nunique().idxmax()
    _refuse_text(table, is_text, [returns, *apart])
    body, keys = table.body.reindex(numbers.index), []
    rows, times = index.factorize(sort=True)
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
    columns = pd.MultiIndex.from_tuples(headings, names=[names[at] or None for at in keys])
    return pd.DataFrame(values.T, times, columns, copy=False)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
