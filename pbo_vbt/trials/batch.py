"""From one simulation, or one frame of returns, to the rows of a store."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from xxhash import xxh3_64_hexdigest as short_digest
from xxhash import xxh3_128_hexdigest as digest

from pbo_vbt.errors import DataError
from pbo_vbt.inputs.calendar import duration
from pbo_vbt.inputs.portfolio import end_at_ruin, is_portfolio, price_ids, stated_freq
from pbo_vbt.trials.codec import encode

UNNAMED = ""
"""Name of a level that has none. None is kept for the unnamed last level, where vectorbt puts assets."""
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3}


class Row(NamedTuple):
    """One trial. docs/store-format.md describes the fields."""

    levels: str
    label: str
    arguments: str
    run: int
    captured: bool
    sweep: str
    point: str
    axis: str
    prices: str
    freq: int
    year: int
    ruined: bool
    digest: str
    origin: str
    key: str
    returns: np.ndarray


@dataclass(frozen=True)
class Batch:
    """The trials of one run. Small and plain, so that a worker can send it to the driver."""

    index: pd.Index
    axis: str
    levels: list[Any]
    labels: Sequence[tuple[Any, ...]]
    returns: np.ndarray
    """Trials x bars."""
    prices: Sequence[str]
    ruined: Mapping[int, str]
    """For each account that went bust, the digest of its returns before they were cut off."""
    freq: int = 0
    year: int = 0

    def rows(
        self,
        run: int,
        *,
        labels: Mapping[str, Any] = {},
        arguments: Mapping[str, Any] = {},
        captured: bool = False,
        sweep: str = "",
        points: Sequence[str] = (),
    ) -> Iterator[Row]:
        """The trials, with `labels` ahead of their own."""
        if clash := [name for name in labels if name in self.levels]:
            raise DataError(f"The returns already have a level named {clash[0]!r}. Use another name.")
        levels = encode([*labels, *self.levels])
        scalars = encode(part for name in sorted(arguments) for part in (name, arguments[name]))
        repeats: dict[str, int] = {}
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
            yield Row(
                levels=levels,
                label=label,
                arguments=scalars,
                run=run,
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
                returns=returns,
            )


def to_batch(source: Any) -> Batch:
    """Copy what an audit needs out of a Portfolio, frame, Series or array."""
    portfolio = source if is_portfolio(source) else None
    table = _as_pandas(source) if portfolio is None else portfolio.returns()
    values = np.array(table.to_numpy(np.float64), order="F").reshape(len(table), -1)
    count = values.shape[1]
    levels, labels = _labels(table)
    head = table.index, _axis_id(table.index), levels, labels
    if portfolio is None:
        return Batch(*head, values.T, [""] * count, {})
    ended, ruined = end_at_ruin(values)
    return Batch(
        *head,
        ended.T,
        _price_digests(portfolio, count),
        {i: digest(values[:, i].data) for i, bust in enumerate(ruined.tolist()) if bust},
        freq=_nanoseconds(stated_freq(portfolio.wrapper)),
        year=_nanoseconds(duration(sys.modules["vectorbt"].settings["returns"]["year_freq"])),
    )


def _nanoseconds(length: pd.Timedelta | None) -> int:
    return 0 if length is None else length.value


def _as_pandas(source: Any) -> pd.Series | pd.DataFrame:
    if isinstance(source, list) and any(map(np.iterable, source)):
        raise DataError(
            "The items of this list could be rows or trials. Add one trial at a time, or put one in each "
            "column, with pd.concat(series, axis=1) or np.column_stack(arrays)."
        )
    if isinstance(source, np.ndarray | list) and np.ndim(source) in (1, 2):
        source = pd.Series(source) if np.ndim(source) == 1 else pd.DataFrame(source, copy=False)
    if not isinstance(source, pd.Series | pd.DataFrame):
        raise DataError(
            f"Expected a Portfolio, or returns as a frame, a Series or an array of one or two dimensions, "
            f"not {type(source).__name__}."
        )
    if source.empty:
        raise DataError(f"The returns are empty: their shape is {source.shape}. Check the backtest's data.")
    for dtype in {source.dtype} if source.ndim == 1 else set(source.dtypes):
        if dtype.kind not in "iuf":
            raise DataError(f"Returns must be numbers, not {dtype}. Convert or drop those columns.")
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


def _axis_id(index: pd.Index) -> str:
    """Equal for the same bars, whatever the name, frequency and resolution of the index."""
    if isinstance(index, pd.DatetimeIndex):
        nanoseconds = index.asi8 if index.unit == "ns" else index.asi8 * _NANOSECONDS[index.unit]
        return short_digest(f"{index.tz} ".encode() + nanoseconds.tobytes())
    if index.dtype.kind in "iu":
        return short_digest(index.to_numpy(np.int64).tobytes())
    if index.inferred_type in ("mixed", "mixed-integer") and index.nlevels == 1:
        raise DataError("The index of the returns mixes types. Give it dates or numbers.")
    return short_digest(encode(index).encode())


def _price_digests(portfolio: Any, count: int) -> list[str]:
    """Name the prices of each trial, in a way that holds across runs."""
    close = portfolio.close.to_numpy()
    if count == 1:
        return [_price_digest(close)]
    if close.shape[1] == count and (close == close[:, :1]).all():  # One asset, as in most grids.
        return [_price_digest(close[:, 0])] * count
    ids = price_ids(portfolio).tolist()
    legs = np.ones(count, int) if close.shape[1] == count else portfolio.wrapper.grouper.get_group_lens()
    ends = np.cumsum(legs)
    names = {
        number: _price_digest(close[:, ends[i] - legs[i] : ends[i]])
        for number, i in dict(zip(ids, range(count), strict=True)).items()
    }
    return [names[number] for number in ids]


def _price_digest(close: np.ndarray) -> str:
    # Single precision, because two machines may compute the same prices a last bit apart.
    return short_digest(close.astype(np.float32).tobytes())
