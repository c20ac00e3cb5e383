"""Sort the columns of a file into its time axis, its counters, its other numbers and its text."""

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.labels import TIME_HEADINGS, Column
from pbo_vbt.files.values import DATE, as_strings, dates_from_numbers, dates_from_text, is_ordered, to_floats
from pbo_vbt.inputs.groups import ASSET_LEVELS


class Columns:
    """`cells` is the table without blank rows, and `numbers` its floats. `times` are read from `axis`."""

    def __init__(self, table: pd.DataFrame, decimal: str, equity: bool, date_format: str | None) -> None:
        self.cells, self.decimal = table, decimal
        spelt = [column for column, dtype in table.dtypes.items() if dtype.kind not in "iuf"]
        dated, texts = _dates_and_texts(table[:8][spelt], decimal)
        if not dated and sum(bool(DATE.match(column.headings[0])) for column in table.columns[1:3]) == 2:
            raise DataError("the columns are dates. Time must run down the rows: transpose the table.")
        # Where the labels of the rows belong, or where a format is given, text must be a date.
        labels = [column for column in texts if column.is_index or column.headed(TIME_HEADINGS)]
        has_format = date_format not in (None, "none")
        if has_format and not labels:
            labels = texts[:1]
        dated = dated or [column for column in labels if not column.headed(ASSET_LEVELS)]
        numbers = table.drop(columns=dated + texts)
        self.numbers = _as_floats(numbers, numbers.columns.intersection(spelt, sort=False), decimal)
        self.texts = list(table.columns.drop([*dated, *self.numbers]))
        if (blank := np.isnan(self.numbers.to_numpy()).all(axis=1)).any():
            blank[blank] = table.loc[blank, dated + self.texts].apply(as_strings).eq("").all(axis=1)
            self.cells, self.numbers = table[~blank], self.numbers[~blank]
        if blank.all():
            raise DataError("there are no rows of data. Export the returns again.")

        by_column = zip(self.numbers, self.numbers.to_numpy().T, strict=True)
        self.counters = [column for column, values in by_column if _is_counter(column, values, equity)]
        self.ordered = [column for column in self.counters if is_ordered(self.numbers[column].to_numpy())]
        self.axis = dated or [*(c for c in self.counters if c.headed(TIME_HEADINGS)), *self.ordered][:1]
        if self.axis and date_format != "none":
            self.times = _times((self.cells if dated else self.numbers)[self.axis], date_format)
        elif has_format:
            raise DataError(f"no column holds dates for date_format={date_format!r}.")
        else:
            self.times = pd.RangeIndex(len(self.cells))

    def headed(self, names: set[str]) -> list[Column]:
        return [column for column in self.cells if column.headed(names)]

    def refuse_text(self, column: Column) -> None:
        row = to_floats(self.cells[column], self.decimal)[1].argmax()
        raise DataError(
            f"{self.cells[column].iloc[row]!r} in data row {row + 1}, {column}, is not a number with the "
            f"decimal mark {self.decimal!r}. Mend it, or give decimal=MARK, drop=NAME or header_rows=N."
        )


def _dates_and_texts(top: pd.DataFrame, decimal: str) -> tuple[list[Column], list[Column]]:
    """The columns whose first rows hold dates, and those that hold any text."""
    cells = as_strings(pd.Series(top.to_numpy(object).ravel())).to_numpy(object).reshape(top.shape)
    is_dated = [3 * len([*filter(DATE.match, column)]) > len([*filter(None, column)]) for column in cells.T]
    return list(top.columns[is_dated]), list(top.columns[to_floats(cells, decimal)[1].any(axis=0)])


def _as_floats(table: pd.DataFrame, spelt: pd.Index, decimal: str) -> pd.DataFrame:
    """The columns that hold only numbers. Those that are `spelt` are converted in one pass."""
    if len(spelt):
        cells = pd.concat([table[column] for column in spelt])
        values, is_text = (part.reshape(len(spelt), -1).T for part in to_floats(cells, decimal))
        kept = table.columns.drop(spelt[is_text.any(axis=0)])
        table = table.drop(columns=spelt).join(pd.DataFrame(values, columns=spelt))[kept]
    return pd.DataFrame(table.to_numpy(float), columns=table.columns, copy=False)


def _is_counter(column: Column, values: np.ndarray, equity: bool) -> bool:
    """Whether numbers are a counter, a year or an id. Scored as a trial, they would win every split."""
    is_timed = column.headed(TIME_HEADINGS)
    if column.is_index or (float(values[-1]) % 1 > 0 and not is_timed):  # One cell clears most trials.
        return column.is_index
    values = values[~np.isnan(values)]
    if len(values) < 2 or values.min() < 0 or np.mean(values > 0) < 0.5 or (values != values.round()).any():
        return is_timed and is_ordered(values)
    if is_timed or not equity or is_ordered(values):
        return True
    # Accounts may be whole numbers too, but are no years, months, weeks or days. An idle one may be 2,000.
    low, high = values.min(), values.max()
    return low < high <= 53 or (
        1900 <= low <= high <= 2100 and abs(np.diff(values)).max() <= 1 and (values % 100).any()
    )


def _times(axis: pd.DataFrame, date_format: str | None) -> pd.Index:
    column, labels = axis.columns[0], axis.iloc[:, 0].rename(None)
    if axis.shape[1] > 1:  # A date may have its time of day in a column of its own.
        days, *times = sorted((as_strings(axis[c]) for c in axis), key=lambda text: ":" in text.iloc[0][:3])
        if len(times) > 1 or ":" not in times[0].iloc[0][:3]:
            raise DataError(f"{column} and {axis.columns[1]} both hold dates. Leave one out with drop=NAME.")
        labels = days.str.removesuffix(" 00:00:00") + " " + times[0]
    if labels.dtype.kind not in "fmM" and not isinstance(labels.dtype, pd.PeriodDtype):
        return dates_from_text(labels, date_format)
    if labels.hasnans:
        raise DataError(f"data row {labels.isna().argmax() + 1} has no date or number. Mend or remove it.")
    if labels.dtype.kind != "f":
        return pd.Index(labels)
    labels = labels.astype(np.int64) if (labels % 1 == 0).all() else labels
    # Without a heading, only its uneven steps tell a date such as 199601 from a counter.
    is_dated = date_format or column.headed(TIME_HEADINGS) or labels.diff().nunique() > 1
    return dates_from_numbers(labels, date_format) if is_dated else pd.Index(labels)
