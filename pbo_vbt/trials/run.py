"""From one simulation, or one frame of returns, to the rows of a store."""

import datetime as dt
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from xxhash import xxh3_64_hexdigest as short_digest
from xxhash import xxh3_128_hexdigest as digest

from pbo_vbt.errors import DataError
from pbo_vbt.inputs.calendar import duration
from pbo_vbt.inputs.frames import array_as_frame, require_numbers
from pbo_vbt.inputs.portfolio import end_at_ruin, is_portfolio, stated_freq
from pbo_vbt.inputs.prices import Prices
from pbo_vbt.trials.codec import encode
from pbo_vbt.trials.files import StoredBenchmark, StoredTrial, axis_file
from pbo_vbt.trials.store import Records

UNNAMED = ""
"""Name of a level that has none. None is kept for the unnamed last level, where vectorbt puts assets."""
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3}
_REMEMBERED = 64

_axis_files: dict[Any, pa.Buffer] = {}
"""Those of recent runs, since making one takes a tenth as long as a small simulation."""


@dataclass(frozen=True)
class Run:
    """The trials of one simulation, `add` or chunk. Plain, so that a worker can send it to the driver."""

    index: pd.Index
    axis: str
    levels: list[Any]
    labels: Sequence[tuple[Any, ...]]
    returns: np.ndarray
    """Trials x bars."""
    prices: Sequence[str]
    """For each trial, the digest of its closing prices, or "" if they are not known."""
    benchmarks: Mapping[str, np.ndarray]
    """By that digest, the returns of buying and holding."""
    ruined: Mapping[int, str]
    """For each account that went bust, the digest of its returns before they were cut off."""
    freq: int = 0
    year: int = 0

    def records(
        self,
        *,
        labels: Mapping[str, Any] = {},
        arguments: Mapping[str, Any] = {},
        captured: bool = False,
        adaptive: bool = False,
        sweep: str = "",
        points: Sequence[str] = (),
    ) -> Records:
        """What a store keeps, with `labels` ahead of the trials' own. The store numbers the run."""
        if clash := [name for name in labels if name in self.levels]:
            raise DataError(f"The returns already have a level named {clash[0]!r}. Use another name.")
        levels = encode([*labels, *self.levels])
        scalars = encode(part for name in sorted(arguments) for part in (name, arguments[name]))
        repeats: dict[str, int] = {}
        trials = []
        for i, returns in enumerate(self.returns):
            own = encode(self.labels[i])
            label = encode([*labels.values(), *self.labels[i]]) if labels else own
            values = digest(returns)
            origin = digest(f"{own} {self.axis} {values}".encode())
            # One grid may hold a column twice. Only a later run that repeats it is a rerun.
            repeats[origin] = repeats.get(origin, 0) + 1
            key = digest(f"{levels} {label} {scalars} {self.prices[i]} {origin} {repeats[origin]}".encode())
            if ruined := i in self.ruined:  # So that `add(pf.returns())` finds its captured copy.
                origin = digest(f"{own} {self.axis} {self.ruined[i]}".encode())
            trial = StoredTrial(
                levels=levels,
                label=label,
                arguments=scalars,
                run=0,
                captured=captured,
                sweep=sweep,
                point=points[i] if points else "",
                axis=self.axis,
                prices=self.prices[i],
                freq=self.freq,
                year=self.year,
                ruined=ruined,
                digest=values,
                origin=origin,
                key=key,
                adaptive=adaptive,
                returns=returns,
            )
            trials.append(trial)
        benchmarks = [
            StoredBenchmark(self.axis, prices, benchmark_key(self.axis, prices), returns)
            for prices, returns in self.benchmarks.items()
        ]
        return Records(trials, benchmarks, {self.axis: _axis_file(self.axis, self.index)})


def to_run(source: Any) -> Run:
    """Copy what an audit needs out of a Portfolio, frame, Series or array."""
    portfolio = source if is_portfolio(source) else None
    table = _as_pandas(source) if portfolio is None else portfolio.returns()
    values = np.array(table.to_numpy(np.float64, na_value=np.nan), order="F").reshape(len(table), -1)
    head = table.index, axis_id(table.index), *_labels(table)
    if portfolio is None:
        return Run(*head, values.T, [""] * values.shape[1], {}, {})
    ended, ruined = end_at_ruin(values)
    return Run(
        *head,
        ended.T,
        *_prices(portfolio),
        {i: digest(values[:, i].data) for i, bust in enumerate(ruined.tolist()) if bust},
        freq=_nanoseconds(stated_freq(portfolio.wrapper)),
        year=_nanoseconds(duration(sys.modules["vectorbt"].settings["returns"]["year_freq"])),
    )


def axis_id(index: pd.Index) -> str:
    """Equal for the same bars, whatever the name, frequency and resolution of the index."""
    if isinstance(index, pd.DatetimeIndex):
        nanoseconds = index.asi8 if index.unit == "ns" else index.asi8 * _NANOSECONDS[index.unit]
        return short_digest(f"{_zone_name(index)} ".encode() + nanoseconds.tobytes())
    if index.dtype.kind in "iu":
        return short_digest(index.to_numpy(np.int64).tobytes())
    if index.inferred_type in ("mixed", "mixed-integer") and index.nlevels == 1:
        raise DataError("The index of the returns mixes types. Give it dates or numbers.")
    return short_digest(encode(index).encode())


def benchmark_key(axis: str, prices: str) -> str:
    return f"{axis} {prices}"


def _zone_name(index: pd.DatetimeIndex) -> str:
    """The same for one zone, whichever library made it."""
    if index.tz is None:
        return "None"
    if (offset := index.tz.utcoffset(None)) is not None:
        return str(dt.timezone(offset))
    with suppress(ValueError, pa.ArrowException):  # The index is then refused when it is stored.
        return pa.timestamp("s", index.tz).tz
    return str(index.tz)


def _axis_file(axis: str, index: pd.Index) -> pa.Buffer:
    key = axis, type(index), str(index.dtype), tuple(index.names), str(getattr(index, "freq", None))
    if (file := _axis_files.get(key)) is None:
        if len(_axis_files) >= _REMEMBERED:
            _axis_files.clear()
        file = _axis_files[key] = axis_file(index)
    return file


def _nanoseconds(length: pd.Timedelta | None) -> int:
    return 0 if length is None else length.value


def _as_pandas(source: Any) -> pd.Series | pd.DataFrame:
    if isinstance(source, list) and not any(map(np.iterable, source)):  # The returns of one trial.
        source = np.array(source)
    if not isinstance(source, pd.Series | pd.DataFrame):
        frame = array_as_frame(source)
        source = frame[0].rename(None) if np.ndim(source) == 1 else frame
    if source.empty:
        raise DataError(f"The returns are empty: their shape is {source.shape}. Check the backtest's data.")
    require_numbers(source.to_frame() if source.ndim == 1 else source)
    return source


def _labels(table: pd.Series | pd.DataFrame) -> tuple[list[Any], list[tuple[Any, ...]]]:
    if table.ndim == 1:
        label = () if table.name is None else table.name if isinstance(table.name, tuple) else (table.name,)
        return [UNNAMED] * len(label), [label]
    names = list(table.columns.names)
    levels = [UNNAMED if name is None else name for name in names]
    if names[-1] is None and set(names) != {None}:
        levels[-1] = None
    columns = [table.columns.get_level_values(level).tolist() for level in range(len(names))]
    return levels, list(zip(*columns, strict=True))


def _prices(portfolio: Any) -> tuple[list[str], dict[str, np.ndarray]]:
    """Name the prices of each trial in a way that holds across runs, and give the benchmark of each name."""
    prices, close = Prices.of(portfolio), portfolio.close.to_numpy()
    close = close.reshape(len(close), -1)
    names = [
        # Single precision, because two machines may compute the same prices a last bit apart.
        short_digest(close[:, prices.bounds[trial] : prices.bounds[trial + 1]].astype(np.float32).tobytes())
        for trial in np.unique(prices.ids, return_index=True)[1]
    ]
    held = np.ascontiguousarray(prices.buy_and_hold().returns.T)
    return [names[number] for number in prices.ids.tolist()], dict(zip(names, held, strict=True))
