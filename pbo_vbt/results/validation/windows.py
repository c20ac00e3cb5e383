"""The windows of a walk-forward, by spans of time or by numbers of rows."""

import datetime
import re
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.errors import OptionError
from pbo_vbt.results.validation.folds import Fold, Runs, check_count

_MONTHS = {"y|yr|years?|ye|ys": 12, "q|quarters?|qe|qs": 3, "(?-i:M|ME|MS)|mo|months?": 1}
_SECONDS = {"w|weeks?": 604_800, "d|days?": 86_400, "h|hours?": 3600, "min|minutes?": 60, "s|seconds?": 1}
_LONGEST_YEARS = 200
_NO_TIME, _DAY = pd.Timedelta(0), pd.Timedelta(days=1)


class Span(NamedTuple):
    """A number of rows, or of calendar months, or a fixed time."""

    rows: int = 0
    months: int = 0
    time: pd.Timedelta = _NO_TIME

    @classmethod
    def of(cls, name: str, value: Any) -> "Span":
        try:
            span = _parse(value)
        except (OverflowError, ValueError):
            span = Span()
        if span.rows > 0 or 0 < span.months <= 12 * _LONGEST_YEARS or span.time > _NO_TIME:
            return span
        raise OptionError(
            f"{name}={value!r} is not a length. Give a number of rows, a Timedelta, or a span such as '3Y', "
            "'6M' (months), '2W', '90D', '12h' or '30min'."
        )

    def after(self, time: pd.Timestamp, count: int = 1) -> pd.Timestamp:
        return time + (pd.DateOffset(months=count * self.months) if self.months else count * self.time)


def _parse(value: Any) -> Span:
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return Span(time=pd.Timedelta(value))
    if type(value) is pd.DateOffset and len(value.kwds) == 1:
        ((unit, count),) = value.kwds.items()
        value = f"{count * value.n} {unit}" if unit.endswith("s") else None  # month=6 means June.
    if isinstance(value, Integral) and not isinstance(value, bool):
        return Span(rows=int(value))
    if isinstance(value, str) and (match := re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-zA-Z]+)\s*", value)):
        count, unit = float(match[1]), match[2]
        for units, months in _MONTHS.items():
            if re.fullmatch(units, unit, re.IGNORECASE) and (count * months).is_integer():
                return Span(months=int(count * months))
        for units, seconds in _SECONDS.items():
            if re.fullmatch(units, unit, re.IGNORECASE):
                return Span(time=pd.Timedelta(seconds=count * seconds))
    return Span()


def in_words(length: Any) -> str:
    """Such as "3Y" or "750 rows"."""
    span = Span.of("The length", length)
    if span.rows:
        return f"{span.rows:,} row{'s' * (span.rows > 1)}"
    if isinstance(length, str):
        return "".join(length.split())
    return f"{span.months}M" if span.months else str(span.time).removesuffix(" 00:00:00")


class Windows(NamedTuple):
    folds: list[Fold]
    latest: Runs
    """The training window that ends with the last row."""


def walk_forward(index: pd.Index, train: Any, test: Any, anchored: bool) -> Windows:
    """The first test window starts after `train`. They step by `test`, and a short last one is kept."""
    back, step, n_rows = Span.of("train", train), Span.of("test", test), len(index)
    times = None if back.rows and step.rows else _clock(index, back, step)
    too_long = OptionError(
        f"train={train!r} leaves nothing to test: the {n_rows:,} usable rows run from {index[0]} to "
        f"{index[-1]}. Use a shorter one."
    )
    try:
        first = back.rows if times is None or back.rows else _rows_before(times, back.after(times[0]))
    except (OverflowError, ValueError):
        raise too_long from None
    if first >= n_rows:
        raise too_long

    if times is None or step.rows:
        starts = np.arange(first, n_rows, min(step.rows, n_rows))
        dates = None if times is None else times[starts]
    else:
        dates = _test_dates(times, first, back, step)
        starts = _rows_before(times, dates)
    check_count(len(starts), "Use a longer test.")

    ends = np.append(starts, n_rows)  # Of the training windows, with the latest.
    if anchored:
        begins = np.zeros_like(ends)
    elif times is None or dates is None or back.rows:
        begins = ends - back.rows
    else:
        earlier = pd.DateOffset(months=back.months) if back.months else back.time
        begins = np.append(_rows_before(times, dates - earlier), (times <= times[-1] - earlier).sum())
        begins[0] = 0
    windows = np.column_stack([begins, ends])[:, None]
    tests = np.column_stack([starts, ends[1:]])[:, None]
    if (ends - begins).max() < 2:
        raise OptionError(f"train={train!r} holds under 2 rows, too few to choose on. Use a longer one.")
    trains = [runs[runs[:, 0] < runs[:, 1]] for runs in windows]  # One may fall in a gap of the dates.
    return Windows(list(map(Fold, trains, tests)), trains[-1])


def _test_dates(times: pd.DatetimeIndex, first: int, back: Span, step: Span) -> pd.DatetimeIndex:
    """When each test window that holds a row begins."""
    origin = times[first] if back.rows else back.after(times[0])
    if not step.months:
        return origin + pd.Index(np.unique((times[first:] - origin) // step.time)) * step.time
    # Months are counted from one date, so that a short month does not shift the later windows.
    base, done = (times[0], back.months) if back.months else (origin, 0)
    months = 12 * (times[-1].year - base.year) + times[-1].month - base.month
    dates = pd.DatetimeIndex([base + pd.DateOffset(months=m) for m in range(done, months + 1, step.months)])
    return dates[np.diff(_rows_before(times, dates), append=len(times)) > 0]


def _rows_before(times: pd.DatetimeIndex, dates: Any) -> Any:
    return np.searchsorted(times.to_numpy(), dates.to_numpy())


def _clock(index: pd.Index, *spans: Span) -> pd.DatetimeIndex:
    """The time of each row: on the local clock where a span counts days or months, else in UTC."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif isinstance(index, pd.TimedeltaIndex) and not any(span.months for span in spans):
        index = pd.Timestamp(0) + index
    elif not isinstance(index, pd.DatetimeIndex):
        try:
            if index.dtype.kind != "O" or index.nlevels > 1:
                raise TypeError
            index = pd.to_datetime(index, format="ISO8601", utc=True)
        except (TypeError, ValueError):
            raise OptionError(
                "The rows have no dates, so a span of time means nothing. Give train and test as numbers of "
                "rows, such as train=750, test=125."
            ) from None
    if index.tz is None:
        return index
    if any(span.months or (span.time and not span.time % _DAY) for span in spans):
        # The hour that repeats in autumn stands still.
        return pd.DatetimeIndex(np.maximum.accumulate(index.tz_localize(None).to_numpy()))
    return index.tz_convert(None)
