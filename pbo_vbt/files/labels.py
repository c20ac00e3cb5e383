"""A column of a file, and the label that its headings become."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf
from unicodedata import normalize

import pandas as pd

from pbo_vbt.errors import DataError, OptionError

BENCHMARK = "benchmark"
RETURN_HEADINGS = {"return", "returns", "ret"}
TIME_HEADINGS = {"date", "time", "datetime", "timestamp", "dates"}
TIME_HEADINGS |= {a + mark + b for a in ["date", "open", "close"] for mark in " _" for b in ["date", "time"]}
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]+)?")  # A ticker such as 0700 is none.
WORDS = {"true": True, "false": False, "nan": None, "none": None, "": None, "inf": inf, "-inf": -inf}


@dataclass(frozen=True, eq=False)
class Column:
    headings: tuple[str, ...]
    levels: Sequence[str | None] = (None,)  # The name of each header row.
    number: int = 0
    is_index: bool = False
    text_levels: Sequence[int] = ()  # Header rows that are text, however much they look like numbers.

    @property
    def name(self) -> str:
        """Its lowest heading, apart from units such as %."""
        return next((cell for cell in self.headings[::-1] if any(map(str.isalnum, cell))), "")

    def headed(self, names: set[str]) -> bool:
        return not names.isdisjoint(map(str.lower, self.headings))

    def set_aside(self, reason: str) -> None:
        if not self.is_index:
            logging.getLogger(__name__).warning("The file's %s %s, so it is not scored.", self, reason)

    def __str__(self) -> str:
        heading = ", ".join(filter(None, self.headings))
        return f"column {self.number}" + (f" ({heading!r})" if heading else "")


def with_labels(frame: pd.DataFrame, benchmark: str) -> pd.DataFrame:
    """Label each trial by its headings, and put the benchmark last."""
    held = [column for column in frame if column.headed({BENCHMARK, benchmark.lower()})]
    if benchmark != BENCHMARK and not any(column.headed({benchmark.lower()}) for column in held):
        raise OptionError(f"No column is headed {benchmark!r}, so it cannot be the benchmark.")
    if benchmark != BENCHMARK and len(held) > 1:
        raise DataError(f"{len(held)} columns are headed {benchmark!r} or 'benchmark'. Keep one.")
    held = held if len(held) == 1 < frame.shape[1] else []  # Several are the values of a parameter.
    trials = [column for column in frame if column not in held]
    names, levels = zip(*_levels(trials), strict=True)
    if held:
        frame = frame[trials + held]
        levels = tuple([*level, "" if at else BENCHMARK] for at, level in enumerate(levels))
    if len(levels) == 1:
        return frame.set_axis(pd.Index(levels[0], name=names[0]), axis=1)
    names = names if any(names) else tuple(f"level_{at}" for at in range(len(names)))
    return frame.set_axis(pd.MultiIndex.from_arrays(levels, names=names), axis=1)


def _levels(trials: list[Column]) -> Iterator[tuple[str | None, list]]:
    """The name and the values of each header row."""
    rows = list(zip(*(column.headings for column in trials), strict=True))
    # pandas gives the name of the index a row of its own, and people add a row of units.
    kept = [at for at, row in enumerate(rows) if any(map(str.isalnum, "".join(row)))] or [0]
    for at in kept:
        if at != kept[-1]:  # A spreadsheet saves a merged cell once, and blanks for the rest of its span.
            row = list(accumulate(rows[at], lambda left, cell: cell or left))
        else:
            row = [cell or ("" if kept[1:] else str(number)) for number, cell in enumerate(rows[at])]
        typed = row if at in trials[0].text_levels else _typed(row)
        merges_trials = len(kept) == 1 and len(set(typed)) < len(set(row))  # As with 1.1 and 1.10.
        yield trials[0].levels[at] or None, row if merges_trials else typed


def _typed(cells: list[str]) -> list:
    """The numbers and truth values that a header row spells, or the row itself if it holds other text."""
    plain = [normalize("NFKC", cell).lower() for cell in cells]
    if all(cell in WORDS or NUMBER.fullmatch(cell) for cell in plain):
        return [WORDS[cell] if cell in WORDS else json.loads(cell) for cell in plain]
    return cells
