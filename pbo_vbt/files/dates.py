"""The time axis of a file, from dates in any common spelling."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError

LOOKS_DATED = re.compile(
    r"""\d{1,4} ([-/.]) \d\d? \1 (\d{4}|\d\d?) (?!\d) | \d{4} [-/Q] \d | \d\d? / \d{4}
    | (\d{8} \s)? \d\d? : \d\d
    | (\d\d? \W+)? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) [a-z]* \W+ \d""",
    re.IGNORECASE | re.VERBOSE,
)
TIME_HEADINGS = {"date", "time", "datetime", "timestamp", "dates"}
TIME_HEADINGS |= set(map("".join, product(["date", "open", "close"], " _", ["date", "time"])))

# pandas' guess_datetime_format knows neither years of two digits nor PM.
DAYS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d", "%d %b %Y", "%d %b %y"]
DAYS += ["%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y", "%m %Y", "%Y %m", "%Y%m%d"]
TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
UTC_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"


def from_text(text: pd.Series, date_format: str | None) -> pd.Index:
    """Read dates, all by one format. Day and month are never guessed."""
    codes, stamps = text.factorize()
    if date_format is None and re.match(r"\d{4}-\d", stamps[0]):
        date_format = "ISO8601"
    if date_format == "ISO8601" and re.search(UTC_OFFSET, stamps[0]):
        # Daily bars keep their calendar day whatever the offset. Others need it, as clocks go back.
        local = stamps.str.replace(UTC_OFFSET, r"\1", regex=True)
        stamps = local if local.str[10:].nunique() == 1 else stamps
    tried = {form: _parse(stamps, form) for form in ([date_format] if date_format else _formats(stamps[0]))}
    complete = {form: dates for form, dates in tried.items() if not dates.hasnans}
    if not complete:
        at = max((dates.isna().argmax() for dates in tried.values()), default=0)
        raise DataError(
            f"{stamps[at]!r} in data row {(codes == at).argmax() + 1} does not read as a date. Remove that "
            "row if it is no bar, or give a format, such as date_format='%d/%m/%Y'. "
            "date_format='none' takes the rows as they stand."
        )
    first, *others = complete.values()
    if all(first.equals(dates) for dates in others):
        return first[codes]
    ordered = [d for d in complete.values() if d.is_monotonic_increasing or d.is_monotonic_decreasing]
    if len(ordered) == 1:
        return ordered[0][codes]
    choices = " or ".join(f"date_format='{form}'" for form in complete)
    raise DataError(f"dates such as {stamps[len(stamps) // 2]!r} read in more than one way. Give {choices}.")


def from_numbers(stamps: pd.Series, date_format: str | None) -> pd.Index:
    """Read numbers as dates if their size tells a unit. Others are kept as they are."""
    low, high = stamps.min(), stamps.max()
    if date_format or 1.8e5 <= low <= high < 2.2e5 or 1.8e7 <= low <= high < 2.2e7:
        form = date_format or ("%Y%m" if high < 1e6 else "%Y%m%d")
        return from_text(stamps.astype(np.int64).astype(str), form)
    if low >= 2e4 and high < 8e4:  # A spreadsheet's days.
        return pd.to_datetime(stamps.to_numpy(), unit="D", origin="1899-12-30").round("s")
    for unit, per_second in [("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)]:
        if low >= 1e8 * per_second and high < 5e9 * per_second:
            return pd.to_datetime(stamps.to_numpy(), unit=unit)
    return pd.Index(stamps)


def _formats(stamp: str) -> list[str]:
    formats = {}
    for day, mark, time in product(DAYS, set(stamp) & set("/.- "), TIMES):
        with suppress(ValueError):
            form = day.replace(" ", mark) + time
            formats[form] = datetime.strptime(stamp, form)
    return list(formats)


def _parse(stamps: pd.Index, date_format: str) -> pd.Index:
    try:
        dates = pd.to_datetime(stamps, format=date_format, errors="coerce", utc=True, cache=False)
    except (ValueError, re.error) as error:
        raise DataError(f"date_format={date_format!r} is no format: {error}") from None
    return dates if re.search(UTC_OFFSET, stamps[0]) else dates.tz_localize(None)
