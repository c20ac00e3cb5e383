"""The time axis of a file, from dates in any common spelling."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError

LOOKS_DATED = re.compile(
    r"""\d{1,4} ([-/.]) \d\d? \1 (\d{4}|\d\d?) (?!\d) | \d{4} [-/Q] \d | \d\d? : \d\d
    | (\d\d? \W+)? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) [a-z]* \W+ \d""",
    re.IGNORECASE | re.VERBOSE,
)
TIME_HEADING = re.compile(r"((open|close)[ _])?(date|time|date[ _]?time|timestamp)", re.IGNORECASE)

DAYS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d", "%d %b %Y", "%d %b %y"]
DAYS += ["%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y"]
TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
UTC_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"


def from_text(stamps: pd.Index, date_format: str | None) -> pd.Index:
    """Read dates, all by one format. Day and month are never guessed."""
    if date_format is None and re.match(r"\d{4}-\d", stamps[0]):
        date_format = "ISO8601"
    if date_format == "ISO8601" and re.search(UTC_OFFSET, stamps[0]):
        # Daily bars keep their calendar day whatever the offset. Others need it, as clocks go back.
        local = stamps.str.replace(UTC_OFFSET, r"\1", regex=True)
        stamps = local if local.str[10:].nunique() == 1 else stamps
    formats = [date_format] if date_format else _formats_of(stamps[0])
    readings = {spelling: _parse(stamps, spelling) for spelling in formats}
    complete = {spelling: dates for spelling, dates in readings.items() if not dates.hasnans}
    if not complete:
        row = max((int(dates.isna().argmax()) for dates in readings.values()), default=0)
        raise DataError(
            f"{stamps[row]!r} in data row {row + 1} does not read as a date. Remove that row if it is no "
            "bar, or give --date-format, such as '%d/%m/%Y' ('none' takes the rows as they stand)."
        )
    first, *others = complete.values()
    if all(first.equals(dates) for dates in others):
        return first
    ordered = [d for d in complete.values() if d.is_monotonic_increasing or d.is_monotonic_decreasing]
    if len(ordered) == 1:
        return ordered[0]
    choices = " or ".join(f"--date-format '{spelling}'" for spelling in complete)
    raise DataError(f"dates such as {stamps[len(stamps) // 2]!r} read in more than one way. Give {choices}.")


def from_numbers(stamps: np.ndarray) -> pd.Index:
    """Read the numbers under a heading such as "date". Their size tells their unit."""
    low, high = stamps.min(), stamps.max()
    if low >= 2e4 and high < 8e4:
        return pd.to_datetime(stamps, unit="D", origin="1899-12-30").round("s")  # A spreadsheet's days.
    if low >= 1.8e7 and high < 2.2e7:
        return from_text(pd.Index(stamps.astype(int).astype(str)), "%Y%m%d")
    for unit, per_second in [("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)]:
        if low >= 1e8 * per_second and high < 5e9 * per_second:
            return pd.to_datetime(stamps, unit=unit)
    return pd.Index(stamps)


def _formats_of(stamp: str) -> list[str]:
    formats = {}
    for day, mark, time in product(DAYS, set(stamp) & set("/.- "), TIMES):
        with suppress(ValueError):
            spelling = day.replace(" ", mark) + time
            formats[spelling] = datetime.strptime(stamp, spelling)
    return list(formats)


def _parse(stamps: pd.Index, date_format: str) -> pd.Index:
    try:
        dates = pd.to_datetime(stamps, format=date_format, errors="coerce", utc=True, cache=False)
    except (ValueError, re.error) as error:
        raise DataError(f"--date-format {date_format!r} is no format: {error}") from None
    return dates if re.search(UTC_OFFSET, stamps[0]) else dates.tz_localize(None)
