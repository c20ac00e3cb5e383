"""Sort the columns of a table into its time axis, its counters, its other numbers and its text."""

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files import dates
from pbo_vbt.files.numbers import as_strings, to_floats
from pbo_vbt.files.table import Table

CALENDAR_HEADINGS = {"year", "month", "week", "day"}


class Columns:
    """`numbers` has the floats, without blank rows, and `index` their times, from the columns in `axis`."""

    def __init__(self, table: Table, equity: bool, date_format: str | None) -> None:
        self.table, self._timed = table, table.headed(dates.TIME_HEADINGS)
        self._calendar = table.headed(CALENDAR_HEADINGS)
        spelt = [at for at, dtype in table.body.dtypes.items() if dtype.kind not in "iuf"]
        stamps = self._date_columns(spelt)
        self.numbers, self.texts = _as_numbers(table, [at for at in spelt if at not in stamps], stamps)
        by_column = zip(self.numbers, self.numbers.to_numpy().T, strict=True)
        self.counters = [at for at, values in by_column if self._is_counter(at, values, equity)]
        self.ordered = [at for at in self.counters if _is_ordered(self.numbers[at].dropna().to_numpy())]
        self.axis = stamps or ([at for at in self.counters if at in self._timed] or self.ordered)[:1]

        if date_format == "none" or not self.axis:
            self.index = pd.RangeIndex(len(self.numbers))
        else:
            self.index = self._from_dates(date_format) if stamps else self._from_counter(date_format)
        if not stamps and self.axis and self.axis[0] not in (0, *self._timed):
            table.set_aside(self.axis, "orders the rows")

    def _date_columns(self, spelt: list[int]) -> list[int]:
        """Those that start with dates, or else with other text where the labels of the rows belong."""
        table, looks_dated = self.table, dates.LOOKS_DATED.match
        firsts = {at: as_strings(table.body[at][:8]) for at in spelt}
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
        if is_index or (_is_ordered(values) and (timed or whole)):
            return True
        # Under `equity`, other whole numbers are accounts.
        calendar = timed or (at in self._calendar and values.max() < 3000) or _is_calendar(values)
        return bool(whole and (calendar or not equity) and np.median(values) > 0)

    def _from_dates(self, date_format: str | None) -> pd.Index:
        parts = [self.table.body[at].reindex(self.numbers.index) for at in self.axis]
        if len(parts) == 1 and (parts[0].dtype.kind in "mM" or isinstance(parts[0].dtype, pd.PeriodDtype)):
            return pd.Index(_complete(parts[0]))
        # A date may have its time of day in a column of its own.
        days, *times = sorted(map(as_strings, parts), key=lambda text: ":" in text.iloc[0][:3])
        if len(times) > 1 or (times and ":" not in times[0].iloc[0][:3]):
            both = " and ".join(map(self.table.title, self.axis[:2]))
            raise DataError(f"{both} both hold dates. Leave one out with drop=NAME.")
        return dates.from_text(days + " " + times[0] if times else days, date_format)

    def _from_counter(self, date_format: str | None) -> pd.Index:
        labels = _complete(self.numbers[self.axis[0]])
        labels = labels.astype(np.int64) if (labels % 1 == 0).all() else labels
        # Without a heading, only its uneven steps tell a date such as 199601 from a counter.
        if self.axis[0] in self._timed or date_format or labels.diff().nunique() > 1:
            return dates.from_numbers(labels, date_format)
        return pd.Index(labels)


def _as_numbers(table: Table, spelt: list[int], stamps: list[int]) -> tuple[pd.DataFrame, list[int]]:
    """The columns of numbers as floats, and which columns hold text. Blank rows are left out."""
    numbers, texts = table.body.drop(columns=stamps + spelt), []
    if spelt:
        cells = pd.concat([as_strings(table.body[at]) for at in spelt])
        values, is_text = (part.reshape(len(spelt), -1).T for part in to_floats(cells, table.decimal))
        texts = np.compress(is_text.any(axis=0), spelt).tolist()
        numbers = numbers.join(pd.DataFrame(values, columns=spelt).drop(columns=texts)).sort_index(axis=1)
    numbers = pd.DataFrame(numbers.to_numpy(float), columns=numbers.columns, copy=False)
    blank = np.isnan(numbers.to_numpy()).all(axis=1)
    for at in stamps + texts if blank.any() else []:
        blank &= as_strings(table.body[at]).eq("").to_numpy(bool)
    if blank.all():
        raise DataError("there are no rows of data. Export the returns again.")
    return numbers[~blank] if blank.any() else numbers, texts


def _is_ordered(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _is_calendar(values: np.ndarray) -> bool:
    """Whether whole numbers are years, or months, weeks or days. An idle account of 2,000 is not."""
    low, high = values.min(), values.max()
    are_years = 1900 <= low <= high <= 2100 and np.abs(np.diff(values)).max() <= 1 and (values % 100).any()
    return bool(are_years or low < high <= 53)


def _complete(labels: pd.Series) -> pd.Series:
    if labels.hasnans:
        raise DataError(f"data row {labels.isna().idxmax() + 1} has no date or number. Mend or remove it.")
    return labels.rename(None)
