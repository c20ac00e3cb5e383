"""Labels as JSON that keeps their types."""

import datetime as dt
import json
import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

NATIVE = frozenset({type(None), bool, int, float, str})
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Described(str):
    """Stands for an object that only a pickle could bring back."""


def _timestamp(wall_time: str, zone: str | None, unit: Any) -> pd.Timestamp:
    moment = pd.Timestamp(wall_time).as_unit(unit)
    return moment.tz_convert(zone) if zone else moment


# Tag -> (type, its parts, the way back). A subclass stands before its base.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "tuple": (tuple, lambda v: v, lambda *parts: parts),
    "timestamp": (pd.Timestamp, lambda v: (v.isoformat(), pa.scalar(v).type.tz, v.unit), _timestamp),
    "datetime": (dt.datetime, lambda v: (pd.Timestamp(v),), pd.Timestamp.to_pydatetime),
    "date": (dt.date, lambda v: (v.isoformat(),), dt.date.fromisoformat),
    "time": (dt.time, lambda v: (v.isoformat(),), dt.time.fromisoformat),
    "duration": (pd.Timedelta, lambda v: (int(v.asm8.view("i8")), v.unit), pd.Timedelta),
    "timedelta": (dt.timedelta, lambda v: (v.days, v.seconds, v.microseconds), dt.timedelta),
    "period": (pd.Period, lambda v: (v.start_time, v.freqstr), pd.Period),
    "interval": (pd.Interval, lambda v: (v.left, v.right, v.closed), pd.Interval),
    "decimal": (Decimal, lambda v: (str(v),), Decimal),
    "described": (Described, lambda v: (str(v),), Described),
}


def encode(values: Iterable[Any]) -> str:
    """Write values as one JSON array."""
    return f"[{','.join(map(_json, values))}]"


def decode(arrays: Iterable[str]) -> list[list[Any]]:
    """Read back many arrays that `encode` wrote."""
    return json.loads(f"[{','.join(arrays)}]", object_hook=_rich)


def _json(value: Any) -> str:
    # Most labels are numbers, and the encoder takes ten times as long to start as to write one.
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    return _ENCODER.encode(_plain(value))


def _plain(value: Any) -> Any:
    if type(value) in NATIVE:
        return value
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _plain(pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value))
    if isinstance(value, np.generic):
        return _plain(value.item())
    for tag, (kind, parts, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {tag: [_plain(part) for part in parts(value)]}
    # An address differs in every process, and would make a rerun look like a new trial.
    return _plain(Described(re.sub(r" at 0x\w+", "", repr(value))))


def _rich(tagged: dict[str, list[Any]]) -> Any:
    [(tag, parts)] = tagged.items()
    return _TAGGED[tag][2](*parts)
