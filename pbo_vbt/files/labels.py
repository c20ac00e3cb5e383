"""The labels of the trials, from their headings."""

import re
from itertools import accumulate

import pandas as pd

from pbo_vbt.files.sheet import Column, Sheet

WORDS = {"true": True, "false": False, "nan": None, "none": None}
NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.\d*)?(e[-+]?\d+)?|inf)")  # A ticker such as 0700 is none.


def labels_of(trials: list[Column], sheet: Sheet) -> pd.Index:
    rows = [list(row) for row in zip(*(column.heading for column in trials), strict=True)]
    if len(rows) == 1:
        cells = [cell or str(number) for number, cell in enumerate(rows[0])]
        return pd.Index(cells if sheet.text_levels else _typed(cells, sheet.decimal), name=sheet.levels[0])

    # A spreadsheet saves a merged cell once, and blanks for the rest of its span.
    rows[:-1] = [list(accumulate(row, lambda left, cell: cell or left)) for row in rows[:-1]]
    levels = [row if at in sheet.text_levels else _typed(row, sheet.decimal) for at, row in enumerate(rows)]
    names = sheet.levels
    if not any(names):
        # Saved with index=False. An unnamed last level beside named ones marks assets, as in vectorbt.
        assets = isinstance(levels[-1][0], str) and 1 < len(set(rows[-1])) < len(trials)
        names = [f"level_{at}" for at in range(len(rows))]
        names[-1] = None if assets else names[-1]
    return pd.MultiIndex.from_arrays(levels, names=names)


def _typed(cells: list[str], decimal: str) -> list:
    """The numbers and truth values that a header row spells, or the row itself if it holds other text."""
    values: dict[str, float | None] = {}
    for cell in set(cells):
        plain = cell.lower().replace(decimal, ".")
        if plain in WORDS:
            values[cell] = WORDS[plain]
        elif NUMBER.fullmatch(plain):
            values[cell] = int(plain) if plain.lstrip("-").isdigit() else float(plain)
        else:
            return cells
    return [values[cell] for cell in cells]
