"""What an audit covered: its dates and its grid."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.inputs.calendar import holds_times, years_between
from pbo_vbt.inputs.labels import name_row
from pbo_vbt.results.result import Result


class History(NamedTuple):
    """The scored rows."""

    dates: str
    """Such as "2020-01-02 to 2023-12-29". Empty where the rows have none."""
    years: float
    """NaN where the length of a year is not known."""


def history(result: Result) -> History:
    index, (first, last) = result._search.matrix.index, result._search.blocks.rows.ravel()[[0, -1]]
    if not holds_times(index):
        return History("", in_years(result, result.n_obs))
    years = years_between(index, first, last) * (last - first + 1) / (last - first)
    return History(f"{row_label(index, first)} to {row_label(index, last)}", float(years))


def row_label(index: pd.Index, row: int) -> str:
    return name_row(index, row).removeprefix("row ")


def in_years(result: Result, rows: float) -> float:
    return rows / result.annualising.periods if result.annualising.known else math.nan


def tried(result: Result) -> tuple[np.ndarray, pd.Index]:
    """The columns and the labels of all trials of the search, with those that screening set aside."""
    positions = result._search.positions
    return positions, result._search.matrix.labels.take(positions)
