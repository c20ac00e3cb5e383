"""Rows indexed by a date and something else, such as (ticker, date)."""

from typing import Any

import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.calendar import holds_dates
from pbo_vbt.inputs.labels import as_text
from pbo_vbt.inputs.model import Matrix

_WITHIN_A_DAY = {"hour", "minute", "second", "time", "bar", "session"}
_MOST_BLANKS = 20


def unstacked(frame: Any) -> tuple[Any, int]:
    """The frame with one row for each date, and how many of its last column levels hold separate searches.

    A frame without one level of dates, or with a time of day beside it, comes back as it is.
    """
    index = frame.index
    dated = [level for level, values in enumerate(index.levels) if len(values) and holds_dates(values)]
    others = [level for level in range(index.nlevels) if level not in dated]
    if len(dated) != 1 or any(_within_a_day(index.levels[level]) for level in others):
        return frame, 0
    dates = index.get_level_values(dated[0])
    if dates.is_unique:
        return frame.set_axis(dates), 0
    if not index.is_unique:
        raise DataError(
            f"The row {as_text(index[index.duplicated().argmax()])} appears more than once. Each row must be "
            "one bar: drop or combine the repeats."
        )
    if dates.nunique() * index.droplevel(dated).nunique() > _MOST_BLANKS * len(index):
        raise DataError(
            f"The rows are indexed by {list(index.names)}, whose values have few dates in common. Give the "
            "returns one row for each bar, or audit one asset at a time."
        )
    if frame.ndim == 1 or frame.shape[1] == 1:  # The trials themselves were stacked.
        return frame.squeeze(axis=1).unstack(others) if frame.ndim == 2 else frame.unstack(others), 0
    return frame.unstack(others), len(others)


def for_each_trial(benchmark: Any, matrix: Matrix) -> Any:
    """From one series that is stacked as the returns were, to dates x trials."""
    wide, _ = unstacked(benchmark)
    if wide.ndim == 1:
        return wide
    keys = matrix.labels
    if matrix.stacked:
        keys = keys.droplevel(list(range(keys.nlevels - matrix.stacked)))
    if wide.columns.nlevels != keys.nlevels or not keys.isin(wide.columns).all():
        raise OptionError("The benchmark must be one series, indexed by date or as the returns are.")
    return wide.reindex(columns=keys).set_axis(matrix.labels, axis=1)


def _within_a_day(values: pd.Index) -> bool:
    return str(values.name).lower() in _WITHIN_A_DAY or values.inferred_type.startswith("time")
