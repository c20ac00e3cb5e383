"""Sort the columns of a table into its time axis, its counters and its other numbers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files import dates
from pbo_vbt.files.numbers import TEXT, to_floats
from pbo_vbt.files.table import Table

Note = Callable[[str], None]


class Columns:
    """`numbers` has all columns but the dates as floats, without blank rows, and `index` labels its rows."""

    def __init__(self, table: Table, equity: bool, date_format: str | None) -> None:
        self.table, self._timed = table, table.headed(dates.TIME_HEADINGS)
        spelt = [at for at, dtype in table.body.dtypes.items() if dtype.kind not in "iuf"]
        stamps = self._date_columns(spelt)
        self.numbers, self.is_text = _as_numbers(table, [at for at in spelt if at not in stamps], stamps)
        by_column = zip(self.numbers, self.numbers.to_numpy().T, strict=True)
        self.counters = [at for at, values in by_column if self._is_counter(at, values, equity)]
        self.refuse_text(self.counters)

        self.index, self._axis = pd.RangeIndex(len(self.numbers)), None
        if date_format == "none":
            return
        if stamps:
            self.index = self._from_dates(stamps, date_format)
            return
        timed = [at for at in self.counters if at in self._timed]
        ordered = [at for at in self.counters if is_ordered(self.numbers[at].dropna().to_numpy())]
        if axes := timed or ordered:
            self._axis = axes[0]
            self.index = _from_counter(self.numbers[axes[0]], bool(timed), date_format)

    def without(self, reasons: dict[int, str], note: Note) -> pd.DataFrame:
        """The numbers without the time axis and these columns. Any that could pass for a trial is named."""
        expected = {*self.table.indexes, *({self._axis} & {0, *self._timed})}
        for at, reason in reasons.items():
            if at not in expected and self.table.body[at].notna().any():
                note(f"{self.table.title(at)} {reason}, so it is not scored.")
        numbers = self.numbers.drop(columns=[self._axis, *reasons], errors="ignore")
        if numbers.columns.empty:
            raise DataError("no column holds returns. For account values, give equity=True.")
        return numbers

    def refuse_text(self, columns: list[int]) -> None:
        if (found := self.is_text[columns].to_numpy()).any():
            row, column = np.argwhere(found)[0]
            table, row, at = self.table, self.is_text.index[row], columns[column]
            raise DataError(
                f"{table.body[at][row]!r} in data row {row + 1}, {table.title(at)}, is not a number with the "
                f"decimal mark {table.decimal!r}. Mend it, or give decimal=MARK, drop=NAME or header_rows=N."
            )

    def _date_columns(self, spelt: list[int]) -> list[int]:
        """Those that start with dates, or else with other text where the labels of the rows belong."""
        table, looks_dated = self.table, dates.LOOKS_DATED.match
        firsts = {at: table.body[at][:8].astype(TEXT).fillna("").str.strip() for at in spelt}
        if dated := [at for at in spelt if 3 * len([*filter(looks_dated, firsts[at])]) > len(firsts[at])]:
            return dated
        if sum(bool(looks_dated(heading[0])) for heading in table.headings[1:3]) == 2:
            raise DataError("the columns are dates. Time must run down the rows: transpose the table.")
        named = {*self._timed, *table.indexes}
        return [at for at in spelt if at in named and to_floats(firsts[at], table.decimal)[1].any()]

    def _is_counter(self, at: int, values: np.ndarray, equity: bool) -> bool:
        """Whether numbers are a counter, a year or an id. Scored as a trial, they would win every split."""
        timed, is_index = at in self._timed, at in self.table.indexes
        if not (timed or is_index) and float(values[-1]) % 1 > 0:
            return False  # Most trials are cleared by one cell.
        if len(values := values[~np.isnan(values)]) < 2:
            return False
        whole = (values == values.round()).all() and values.min() >= 0
        if is_index or (is_ordered(values) and (timed or whole)):
            return True
        return bool(whole and (timed or not equity) and np.median(values) > 0)

    def _from_dates(self, stamps: list[int], date_format: str | None) -> pd.Index:
        parts = [self.table.body[at].reindex(self.numbers.index) for at in stamps]
        if len(parts) == 1 and (parts[0].dtype.kind in "mM" or isinstance(parts[0].dtype, pd.PeriodDtype)):
            return pd.Index(_complete(parts[0]))
        # A date may have its time of day in a column of its own.
        texts = (part.astype(TEXT).fillna("").str.strip() for part in parts)
        days, *times = sorted(texts, key=lambda text: ":" in text.iloc[0][:3])
        if len(times) > 1 or (times and ":" not in times[0].iloc[0][:3]):
            both = " and ".join(map(self.table.title, stamps[:2]))
            raise DataError(f"{both} both hold dates. Leave one out with drop=NAME.")
        return dates.from_text(days + " " + times[0] if times else days, date_format)


def is_ordered(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _as_numbers(table: Table, spelt: list[int], stamps: list[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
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
    if np.isnan(values).all():
        raise DataError("no column holds numbers. If they have a decimal comma, give decimal=','.")
    frames = [pd.DataFrame(x, columns=body.columns, copy=False) for x in (values, is_text)]
    return (frames[0], frames[1]) if filled.all() else (frames[0][filled], frames[1][filled])


def _from_counter(labels: pd.Series, is_time: bool, date_format: str | None) -> pd.Index:
    labels = _complete(labels)
    labels = labels.astype(np.int64) if (labels % 1 == 0).all() else labels
    # Without a heading, only its uneven steps tell a date such as 199601 from a counter.
    if is_time or date_format or labels.diff().nunique() > 1:
        return dates.from_numbers(labels, date_format)
    return pd.Index(labels)


def _complete(labels: pd.Series) -> pd.Series:
    if labels.hasnans:
        raise DataError(f"data row {labels.isna().idxmax() + 1} has no date or number. Mend or remove it.")
    return labels.rename(None)
