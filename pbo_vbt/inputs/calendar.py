"""The time axis: its order, and how many rows make a year."""

import re
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.inputs.labels import as_text, name_row
from pbo_vbt.inputs.model import Matrix

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[ T]\d)")
_TIMES = pd.DatetimeIndex, pd.TimedeltaIndex, pd.PeriodIndex
_AGREEMENT = 0.1
_YEAR = np.timedelta64(8766, "h")  # 365.25 days


@dataclass(frozen=True)
class Annualising:
    periods: float
    """Rows in a year; 1 where figures are per row."""
    basis: str
    """Where that number came from."""
    vectorbt_periods: float | None = None
    """vectorbt's factor, where the dates overruled it."""

    def __str__(self) -> str:
        return f"{self.periods:,.4g} rows a year ({self.basis})" if self.known else self.basis

    @property
    def known(self) -> bool:
        return self != PER_ROW


PER_ROW = Annualising(1.0, "none, so figures are per row")


def refuse_dated_columns(labels: pd.Index) -> None:
    # A level of dates beside others may be a parameter, such as the start of a window.
    if labels.nlevels == 1 and holds_dates(labels):
        raise DataError(
            f"The columns are dates ({as_text(labels[0])}, ...). Time must run down the rows, with one "
            "column per trial: transpose the returns with .T."
        )


def in_time_order(matrix: Matrix) -> Matrix:
    index = matrix.index
    if not isinstance(index, _TIMES):
        if index.nlevels > 1 or not holds_dates(index):
            return matrix
        try:
            index = pd.to_datetime(index, format="ISO8601", utc=True)
        except ValueError as error:
            raise DataError(f"The index mixes dates with something else: {error}") from error
    if index.hasnans:
        raise DataError(f"Row {index.isna().argmax()} has no timestamp. Give it one, or drop the row.")
    ascending = index.is_monotonic_increasing
    if not index.is_unique:
        raise DataError(
            f"The timestamp {name_row(index, index.duplicated().argmax())} appears more than once. "
            "Each row must be one bar: drop or combine the repeats."
        )
    return matrix if ascending else matrix.reorder(index.argsort())


def annualising(matrix: Matrix, rows: np.ndarray, given: float | None) -> Annualising:
    """As vectorbt would, unless the dates of `rows` contradict it or it cannot."""
    if given is not None:
        return Annualising(given, "given")
    index, (freq, year) = matrix.index, _vectorbt_defaults()
    freq, year = matrix.freq or freq or _fixed_freq(index), matrix.year or year
    factor = None if freq is None or year is None else year / freq
    years = years_between(index, rows[0], rows[-1])
    dated = (len(rows) - 1) / years if years else None
    if dated is not None and (factor is None or abs(factor / dated - 1) > _AGREEMENT):
        return Annualising(dated, "from the dates", factor)
    return PER_ROW if factor is None else Annualising(factor, "vectorbt's factor")


def years_between(index: pd.Index, first: int, last: int) -> float:
    """0 where the index holds no times."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, _TIMES):  # Ticks are far quicker than Timestamps.
        return abs(int(index.asi8[last]) - int(index.asi8[first])) / (_YEAR / np.timedelta64(1, index.unit))
    if index.nlevels == 1 and holds_dates(index):
        return abs(pd.Timestamp(index[last]) - pd.Timestamp(index[first])) / _YEAR
    return 0


def _vectorbt_defaults() -> tuple[pd.Timedelta | None, pd.Timedelta | None]:
    """The lengths of a bar and of a year."""
    if "vectorbt" not in sys.modules:  # Then nobody has changed them, and loading it takes seconds.
        return None, pd.Timedelta(days=365)
    settings = sys.modules["vectorbt"].settings
    return duration(settings["array_wrapper"]["freq"]), duration(settings["returns"]["year_freq"])


@cache
def duration(freq: Hashable) -> pd.Timedelta | None:
    from vectorbt.utils.datetime_ import freq_to_timedelta

    try:
        return None if freq is None else freq_to_timedelta(freq)
    except ValueError:  # Business days, weeks and months have no fixed length.
        return None


def _fixed_freq(index: pd.Index) -> pd.Timedelta | None:
    """The one step between all rows. vectorbt knows none for business days, weeks and months."""
    if not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return None
    if isinstance(index.freq, pd.offsets.Tick | pd.offsets.Day):
        return abs(pd.Timedelta(index.freq.nanos))
    # Hours are even in UTC, and days on the local clock.
    for times in (index,) if getattr(index, "tz", None) is None else (index, index.tz_localize(None)):
        ticks = times.asi8
        if ticks[-1] - ticks[0] == (ticks[1] - ticks[0]) * (len(ticks) - 1) and not np.diff(ticks, 2).any():
            step = abs(times[1] - times[0])
            return step if step % pd.Timedelta(weeks=1) else None
    return None


def holds_times(index: pd.Index) -> bool:
    return isinstance(index, _TIMES) or holds_dates(index)


def holds_dates(index: pd.Index) -> bool:
    if index.dtype.kind in "iufb":
        return False
    if index.inferred_type == "string":
        return all(_ISO_DATE.match(str(index[at])) for at in (0, -1))
    return index.inferred_type.startswith(("date", "period"))
