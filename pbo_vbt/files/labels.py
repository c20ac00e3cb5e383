"""The labels of the trials, from their headings."""

import re
from collections.abc import Sequence
from itertools import accumulate
from unicodedata import normalize

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError

BENCHMARK = "benchmark"
NUMBER = re.compile(r"-?((0|[1-9]\d*)([.,]\d*)?(e[-+]?\d+)?|inf)")  # A ticker such as 0700 is none.
WORDS = {"true": True, "false": False, "nan": None, "none": None, "": None}


def headed(frame: pd.DataFrame, names: set[str]) -> np.ndarray:
    return np.array([not names.isdisjoint(map(str.lower, label)) for label in frame.columns.tolist()])


def with_labels(frame: pd.DataFrame, text_levels: Sequence[int], benchmark: str) -> pd.DataFrame:
    """Give the labels their types, and put the benchmark last."""
    if benchmark != BENCHMARK and not headed(frame, {benchmark.lower()}).any():
        raise OptionError(f"No column is headed {benchmark!r}, so it cannot be the benchmark.")
    is_held = headed(frame, {BENCHMARK, benchmark.lower()})
    if is_held.sum() > 1 and benchmark == BENCHMARK:
        is_held[:] = False  # It is the value of a parameter.
    if is_held.sum() > 1:
        raise DataError(f"{is_held.sum()} columns are headed {benchmark!r} or 'benchmark'. Keep one.")
    *upper, last = (
        frame.columns[~is_held].get_level_values(at).tolist() for at in range(frame.columns.nlevels)
    )
    # A spreadsheet saves a merged cell once, and blanks for the rest of its span.
    rows: list[list[str]] = [list(accumulate(row, lambda left, cell: cell or left)) for row in upper]
    rows.append(last if upper else [cell or str(number) for number, cell in enumerate(last)])
    levels = [row if at in text_levels else _typed(row) for at, row in enumerate(rows)]
    if is_held.any():
        frame = frame.iloc[:, is_held.argsort(kind="stable")]
        levels = [[*level, "" if at else BENCHMARK] for at, level in enumerate(levels)]
    names = frame.columns.names
    if not upper:
        return frame.set_axis(pd.Index(levels[0], name=names[0]), axis=1)
    names = names if any(names) else [f"level_{at}" for at in range(len(levels))]
    return frame.set_axis(pd.MultiIndex.from_arrays(levels, names=names), axis=1)


def _typed(cells: list[str]) -> list:
    """The numbers and truth values that a header row spells, or the row itself if it holds other text."""
    values: dict[str, float | None] = {}
    for cell in set(cells):
        if (plain := normalize("NFKC", cell).lower()) in WORDS:
            values[cell] = WORDS[plain]
        elif NUMBER.fullmatch(plain):
            values[cell] = int(plain) if plain.lstrip("-").isdigit() else float(plain.replace(",", "."))
        else:
            return cells
    return [values[cell] for cell in cells]
