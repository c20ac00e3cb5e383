"""Numbers and dates as people and spreadsheets spell them."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pbo_vbt.errors import DataError

MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None"]
RESPELLINGS = {"[ \t\u00a0\u202f$€£¥]": "", "\u2212": "-", "%": "e-2", r"^\((.+)\)$": r"-\1"}
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
DATE = re.compile(
    r"(?i)\d{1,4}([-/.])\d\d?\1(\d{4}|\d\d?)(?!\d)|\d{4}[-/Q]\d|\d\d?/\d{4}|(\d{8} )?\d\d?:\d\d"
    rf"|([a-z]{{3}}([a-z]*day)?,? )?(\d\d?\W+)?{MONTH}\W+\d|\d\d{MONTH}\d\d"
)
# pandas' guess_datetime_format knows neither years of two digits nor PM.
DAYS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d", "%d %b %Y", "%d %b %y"]
DAYS += ["%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y", "%m %Y", "%Y %m", "%Y%m%d"]
TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
UTC_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"


def as_strings(cells: pd.Series | pd.Index) -> Any:
    return cells.astype("string[pyarrow]").fillna("").str.strip()


def to_floats(cells: pd.Series | np.ndarray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that cells spell, and which cells are text. The other mark may set off thousands."""
    codes, spellings = pd.factorize(cells.ravel() if isinstance(cells, np.ndarray) else as_strings(cells))
    text, thousands = pa.array(spellings, pa.string()), "," if decimal == "." else "."
    for old, new in RESPELLINGS.items():
        text = pc.replace_substring_regex(text, old, new)
    digits = rf"(\d+|[1-9]\d?\d?(\{thousands}\d\d\d)+)(\{decimal}\d*)?|\{decimal}\d+"
    is_number = pc.match_substring_regex(text, rf"(?i)^[-+]?(({digits})(e[-+]?\d+)?|inf|infinity)$")
    plain = pc.replace_substring(pc.replace_substring(text, thousands, ""), ",", ".")
    values = np.asarray(pc.if_else(is_number, plain, None).cast(pa.float64()))
    is_text = np.isnan(values) & ~np.asarray(pc.is_in(text, pa.array(MISSING)))
    return values[codes].reshape(cells.shape), is_text[codes].reshape(cells.shape)


def decimal_mark(cells: np.ndarray, separator: str) -> str:
    """The mark that leaves fewer of these cells as text. Only between semicolons may 1.234 be a thousand."""
    (point, not_point), (comma, not_comma) = to_floats(cells, "."), to_floats(cells, ",")
    if not_point.sum() != not_comma.sum():
        return "." if not_point.sum() < not_comma.sum() else ","
    if len(doubtful := cells[(abs(point) > abs(comma)) | (separator == ";") & (abs(point) < abs(comma))]):
        raise DataError(f"{doubtful[0]!r} could have decimals or thousands. Give decimal='.' or decimal=','.")
    return "."


def is_ordered(values: np.ndarray) -> bool:
    """Whether they always rise or always fall."""
    index = pd.Index(values).dropna()
    is_sorted = index.is_monotonic_increasing or index.is_monotonic_decreasing
    return len(index) > 1 and is_sorted and index.is_unique


def dates_from_text(text: pd.Series, date_format: str | None) -> pd.Index:
    """Read dates, all by one format. Day and month are never guessed."""
    codes, stamps = text.factorize(use_na_sentinel=False)
    stamps = as_strings(stamps)
    if date_format is None and re.match(r"\d{4}-\d", stamps[0]):
        date_format = "ISO8601"
    if date_format == "ISO8601" and re.search(UTC_OFFSET, stamps[0]):
        # Daily bars keep their calendar day whatever the offset. Others need it, as clocks go back.
        local = stamps.str.replace(UTC_OFFSET, r"\1", regex=True)
        stamps = local if local.str[10:].nunique() == 1 else stamps
    forms = [date_format] if date_format else _formats(stamps)
    try:
        readings = {form: pd.to_datetime(stamps, format=form, errors="coerce", utc=True) for form in forms}
    except (ValueError, re.error) as error:
        raise DataError(f"date_format={date_format!r} is no format: {error}") from None
    complete = {form: dates for form, dates in readings.items() if not dates.hasnans}
    if not complete:
        at = max((dates.isna().argmax() for dates in readings.values()), default=0)
        raise DataError(
            f"{stamps[at]!r} in data row {(codes == at).argmax() + 1} does not read as a date. Remove that "
            "row, or give its format, such as date_format='%d/%m/%Y', or date_format='none' to ignore dates."
        )
    ordered = [d for d in complete.values() if d.is_monotonic_increasing or d.is_monotonic_decreasing]
    first, *others = ordered or complete.values()
    if not all(map(first.equals, others)):
        choices = " or ".join(f"date_format='{form}'" for form in complete)
        raise DataError(f"dates such as {stamps[-1]!r} read in more than one way. Give {choices}.")
    return (first if re.search(UTC_OFFSET, stamps[0]) else first.tz_localize(None))[codes]


def dates_from_numbers(stamps: pd.Series, date_format: str | None) -> pd.Index:
    """Read numbers as dates if their size tells a unit. Others are kept as they are."""
    low, high = stamps.min(), stamps.max()
    digits = len(str(int(low)))
    compact = (
        "%Y%m%d%H%M%S"[: digits - 2] if digits in (6, 8, 10, 12, 14) and "18" <= str(low) < "22" else None
    )
    if digits == 10 and pd.to_datetime(stamps[:99].astype(str), format="%Y%m%d%H", errors="coerce").hasnans:
        compact = None  # Unix time has ten digits too.
    if date_format or compact:
        return dates_from_text(stamps.astype(str), date_format or compact)
    if 2e4 <= low <= high < 8e4:  # A spreadsheet's days.
        return pd.to_datetime(stamps.to_numpy(), unit="D", origin="1899-12-30").round("s")
    for unit, per_second in [("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)]:
        if 1e8 <= low / per_second <= high / per_second < 5e9:
            return pd.to_datetime(stamps.to_numpy(), unit=unit)
    return pd.Index(stamps.to_numpy())


def _formats(stamps: pd.Index) -> list[str]:
    """The formats that fit most of a sample."""
    first, sample = stamps[0], stamps[:: 1 + len(stamps) // 100]
    mark, times = re.findall(r"\W|$", first)[0], [t for t in TIMES if t.count(":") == first.count(":")]
    forms = (day.replace(" ", mark) + time for day, time in product(DAYS, times))
    fits = {form: pd.to_datetime(sample, format=form, errors="coerce").notna().sum() for form in forms}
    most = max(fits.values(), default=0)
    return [form for form, count in fits.items() if count == most > 0]
