"""Trials that are kept out of audits. A trial is given by its number, which is its position in the store."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import OptionError
from pbo_vbt.trials.codec import decode, encode
from pbo_vbt.trials.store import Head

_MOST_SPANS = 200


def is_excluded(head: Head, numbers: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.ravel(head.excluded), numbers, "right") % 2 == 1


def set_excluded(head: Head, numbers: np.ndarray, excluded: bool) -> int:
    """Gives how many trials that changes."""
    before = np.concatenate([numbers[:0], *(np.arange(*span) for span in head.excluded)])
    after = np.union1d(before, numbers) if excluded else np.setdiff1d(before, numbers)
    head.excluded = _spans(after)
    return abs(len(after) - len(before))


def exclude_call(numbers: np.ndarray) -> str:
    """Such as "trials.exclude(3, range(10, 20))"."""
    spans = _spans(np.unique(numbers))[:_MOST_SPANS]
    parts = (str(first) if stop == first + 1 else f"range({first}, {stop})" for first, stop in spans)
    return f"trials.exclude({', '.join(parts)})"


def matching(table: pd.DataFrame, numbers: tuple[Any, ...], labels: Mapping[str, Any]) -> np.ndarray:
    """The numbers of the rows that have one of `numbers`, if any are given, and all of `labels`."""
    if not numbers and not labels:
        raise OptionError(
            "Say which trials: by their labels, by run=, or by their numbers in trials.table()."
        )
    chosen = np.ones(len(table), bool)
    if numbers:
        wanted = [number for part in numbers for number in (part if np.iterable(part) else [part])]
        for number in wanted:
            if (
                isinstance(number, bool)
                or not isinstance(number, int | np.integer)
                or number not in table.index
            ):
                raise OptionError(f"There is no trial number {number!r}. trials.table() lists them.")
        chosen = table.index.isin(wanted)
    for name, value in labels.items():
        if name not in table.columns:
            raise OptionError(f"The trials have no label {name!r}. They have {list(table.columns)}.")
        values = (
            value if isinstance(value, list | set | range | np.ndarray | pd.Index | pd.Series) else [value]
        )
        # Through the store's own coding, so that a function or an enum finds the text that stands for it.
        chosen &= table[[name]].isin(decode([encode(values)])[0]).any(axis=1).to_numpy()
    if not chosen.any():
        given = ", ".join([*map(repr, numbers), *(f"{name}={value!r}" for name, value in labels.items())])
        raise OptionError(f"No trial matches {given}. trials.table() lists them.")
    return table.index[chosen].to_numpy()


def _spans(numbers: np.ndarray) -> list[list[int]]:
    """Ascending numbers as pairs of a first one and the one after the last."""
    starts = np.flatnonzero(np.diff(numbers, prepend=-2) > 1)
    lasts = np.r_[starts[1:], len(numbers)][: len(starts)] - 1
    return np.c_[numbers[starts], numbers[lasts] + 1].tolist()
