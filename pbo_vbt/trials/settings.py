"""Carry `vectorbt.settings` to workers, which would otherwise simulate without the user's fees."""

import functools
import operator
import pickle
from collections.abc import Iterator
from typing import Any

Settings = dict[tuple[str, ...], bytes]
"""Each value under its keys. Pickled, so that arrays and NaN can be compared."""

SECTIONS = {"engine", "numba", "broadcasting", "array_wrapper", "datetime", "ohlcv", "returns", "portfolio"}
"""What shapes a simulation. `data` and `messaging` hold credentials, and must stay on this machine."""

_adopted: Settings = {}


def current() -> Settings:
    from vectorbt import settings

    found = dict(pair for name in SECTIONS & settings.keys() for pair in _values(settings[name], (name,)))
    _adopted.update(found)
    return found


def adopt(wanted: Settings) -> None:
    """Take over each value once, so that what a backtest sets for itself lasts, as it does in one process."""
    from vectorbt import settings

    for (*sections, name), value in wanted.items() - _adopted.items():
        functools.reduce(operator.getitem, sections, settings)[name] = pickle.loads(value)
    _adopted.update(wanted)


def _values(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], bytes]]:
    if not isinstance(value, dict):
        yield keys, pickle.dumps(value)
        return
    for name in value.keys() - {"stats", "plots"}:
        yield from _values(value[name], (*keys, name))
