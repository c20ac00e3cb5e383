"""Trials, groups and rows in words."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_NAMED = 5


def label_at(labels: pd.Index, position: int) -> Any:
    """A label, made of Python's own numbers."""
    label = labels[position]
    return tuple(map(_plain, label)) if isinstance(label, tuple) else _plain(label)


def levels_named(labels: pd.Index, level: Hashable) -> list[int]:
    """The positions of the levels with this name, which vectorbt may repeat, or else of this position."""
    named = [at for at, name in enumerate(labels.names) if name == level]
    return named or [
        at for at in range(labels.nlevels) if type(level) is int and level in (at, at - labels.nlevels)
    ]


def as_text(value: Any) -> str:
    """A label with whatever a terminal would act on, such as escapes and line breaks, spelled out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def describe(names: Sequence[Hashable], label: Any) -> str:
    """Such as "fast=10, slow=50". It is safe to print."""
    values = label if len(names) > 1 else (label,)
    pairs = list(zip(names, values, strict=True))
    return as_text(", ".join(str(value) if name is None else f"{name}={value}" for name, value in pairs))


def name_trial(labels: pd.Index, position: int) -> str:
    """Such as "fast=10, slow=50", or "Close (column 7)" where other columns have the same label."""
    name = describe(labels.names, label_at(labels, position))
    repeated = not labels.is_unique and labels.duplicated(keep=False)[position]
    return f"{name} (column {position})" if repeated else name


def name_trials(labels: pd.Index, positions: Any) -> str:
    """Such as "trials [fast=10], [fast=20] and 3 more"."""
    positions = np.atleast_1d(positions)
    named = ", ".join(f"[{name_trial(labels, at)}]" for at in positions[:_NAMED])
    more = f" and {len(positions) - _NAMED:,} more" if len(positions) > _NAMED else ""
    return f"trial{'s' * (len(positions) > 1)} {named}{more}"


def printable(labels: pd.Index) -> pd.Index:
    """Labels for a table that is printed."""
    levels = [labels.get_level_values(level) for level in range(labels.nlevels)]
    levels = [level.map(as_text) if level.dtype.kind == "O" else level for level in levels]
    names = [None if name is None else as_text(name) for name in labels.names]
    return pd.MultiIndex.from_arrays(levels, names=names) if len(levels) > 1 else levels[0].set_names(names)


def name_row(index: pd.Index, row: int) -> str:
    label = index[row]
    return (
        str(label).removesuffix(" 00:00:00") if isinstance(label, pd.Timestamp) else f"row {as_text(label)}"
    )


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
