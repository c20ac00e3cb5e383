"""From the stored rows of many runs to one set of column labels."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pbo_vbt.errors import DataError
from pbo_vbt.inputs.calendar import refuse_dated_columns
from pbo_vbt.inputs.groups import ASSET_LEVELS, WINDOW_LEVEL
from pbo_vbt.trials.codec import decode
from pbo_vbt.trials.run import UNNAMED

Levels = dict[tuple[Hashable, int], np.ndarray]
"""Object arrays by name and occurrence, as vectorbt repeats level names. None marks a missing label."""
_INPUTS = "close", "entries", "exits"


def distinct_trials(catalog: pa.Table) -> pd.DataFrame:
    """The rows, by the position of their returns, but for those captured and then added under a label.

    Each also gets its `number`, the position of its own row.
    """
    rows = catalog.drop_columns(["sweep", "digest", "key"]).to_pandas()
    rows["number"] = np.arange(len(rows))
    if rows.captured.all() or not rows.captured.any():
        return rows
    relabelled = rows.captured & rows.origin.isin(rows.origin[~rows.captured])
    first = rows[relabelled].drop_duplicates("origin").set_index("origin")
    bare = (rows.prices == "") & rows.origin.isin(first.index)
    for field in ("prices", "freq", "year", "ruined"):
        rows.loc[bare, field] = first[field][rows.origin[bare]].to_numpy()
    rows["adaptive"] |= rows.origin.isin(rows.origin[relabelled & rows.adaptive])
    # Only the captured copy of a bust account ends where it should.
    positions, bust = np.arange(len(rows)), bare & rows.ruined
    positions[bust] = first.number[rows.origin[bust]]
    return rows.set_axis(positions)[~relabelled.to_numpy()]


def label_trials(rows: pd.DataFrame, assets: np.ndarray, with_runs: bool = False) -> pd.Index:
    """Labels that tell runs and assets apart. `assets` numbers those from 0, and is -1 where unknown."""
    levels = _levels(rows)
    runs = rows.run.to_numpy()
    _share_asset_labels(levels, assets)
    several = (runs != runs[0]).any()
    if several or not levels:
        levels = {
            key: values for key, values in levels.items() if key[0] != UNNAMED or _tells(values, assets)
        }
        if assets.max() > 0:
            levels = _name_assets(levels, assets)
        with_runs = with_runs or _needs_runs(list(levels.values()), runs)
    if not with_runs:
        labels = _as_index(levels, assets)
        # Only a lone frame can have been transposed. Elsewhere dates are a parameter, which needs company.
        if not (several or assets.max() >= 0 or rows.captured.any() or rows.point.iloc[0]):
            return labels
        with suppress(DataError):
            refuse_dated_columns(labels)
            return labels
    return _as_index(_prepend(levels, "run", runs.astype(object)), assets)


def _tells(names: np.ndarray, prices: np.ndarray) -> bool:
    """One name, such as "Close", tells nothing if all trials have it or it came from their prices."""
    named = pd.notna(names)
    return len(_distinct(names)) > 1 or (not named.all() and (prices[named] < 0).any())


def _needs_runs(labels: list[np.ndarray], runs: np.ndarray) -> bool:
    """Whether some trial has no label, or has that of a trial in another run."""
    return (
        not labels
        or pd.isna(labels).all(axis=0).any()
        or _codes([*labels, runs]).max() > _codes(labels).max()
    )


def _levels(rows: pd.DataFrame) -> Levels:
    """The scalar arguments that vary, then the labels."""
    levels: Levels = {}

    def level(key: tuple[Hashable, int]) -> np.ndarray:
        return levels.setdefault(key, np.full(len(rows), None))

    codes, texts = pd.factorize(rows.arguments)
    calls = [dict(zip(call[::2], call[1::2], strict=True)) for call in decode(texts)]
    for name in dict.fromkeys(name for call in calls for name in call):
        values = _objects([call.get(name) for call in calls])
        # `from_holding` passes its signals as scalars, and only some runs pass on the name of their prices.
        varies = len(_distinct(values)) > 1 if name in _INPUTS else _codes([values]).any()
        if varies:
            levels[name, 1] = values[codes]

    for text, positions in rows.groupby("levels", sort=False).indices.items():
        seen: Counter[Hashable] = Counter()
        labels = decode(rows.label.iloc[positions].tolist())
        for name, column in zip(decode([text])[0], zip(*labels, strict=True), strict=True):
            seen[name] += 1
            level((name, seen[name]))[positions] = _objects(column)
    return dict(sorted(levels.items(), key=lambda item: item[0][0] is None))


def _share_asset_labels(levels: Levels, prices: np.ndarray) -> None:
    """A trial that names no asset joins the trials on the same prices that do."""
    for (name, _), values in levels.items():
        if name is None or str(name).lower() in {*ASSET_LEVELS, WINDOW_LEVEL, "close"}:
            missing = pd.isna(values)
            for number in np.unique(prices[missing & (prices >= 0)]):
                if len(names := pd.unique(values[~missing & (prices == number)])) == 1:
                    values[missing & (prices == number)] = names


def _name_assets(levels: Levels, prices: np.ndarray) -> Levels:
    """See to it that the labels say which prices a trial had, so that a frame of the returns does too."""
    known, count = prices >= 0, prices.max() + 1
    telling = [
        values
        for values in levels.values()
        if not pd.isna(values[known]).any()
        and _codes([values[known]]).any()
        and _codes([values[known], prices[known]]).max() + 1 == count
    ]
    if count == len(prices):
        return levels
    if not telling or _codes([values[known] for values in telling]).max() + 1 < count:
        names = _objects([*(f"prices {number + 1}" for number in range(count)), "unknown"])
        return _prepend(levels, "asset", names[prices])
    vague = [key for key in [("close", 1), (UNNAMED, 1)] if levels.get(key) is telling[0]]
    return {
        ("asset", 1) if key in vague and ("asset", 1) not in levels else key: levels[key] for key in levels
    }


def _prepend(levels: Levels, name: str, values: np.ndarray) -> Levels:
    while (name, 1) in levels:
        name += "_"
    return {(name, 1): values} | levels


def _as_index(levels: Levels, prices: np.ndarray) -> pd.Index:
    names = [None if name == UNNAMED else name for name, _ in levels]
    (last, occurrence), values = list(levels.items())[-1]
    if last == UNNAMED and set(names) != {None} and not _may_be_assets(values, occurrence, prices):
        names[-1] = "column"  # Left unnamed beside the added levels, it would pass for assets.
    arrays = [_typed(values) for values in levels.values()]
    return arrays[0].rename(names[0]) if len(arrays) == 1 else pd.MultiIndex.from_arrays(arrays, names=names)


def _may_be_assets(values: np.ndarray, occurrence: int, prices: np.ndarray) -> bool:
    names = _distinct(values)
    if len(names) < 2:
        return False
    if prices.min() >= 0:
        return bool(_codes([values, prices]).max() == _codes([prices]).max())
    # Not column numbers, nor the last of the parameters that name a Series, as in (10, 50).
    numbers = not any(isinstance(name, str) for name in names)
    return not numbers or (occurrence == 1 and names != set(range(len(names))))


def _distinct(values: np.ndarray) -> set[Any]:
    return set(values[pd.notna(values)])


def _typed(values: np.ndarray) -> pd.Index:
    if len(set(map(type, values))) == 1:
        return pd.Index(values.tolist(), tupleize_cols=False)
    return pd.Index(values, dtype=object, tupleize_cols=False)


def _objects(values: Any) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def _codes(arrays: list[np.ndarray]) -> np.ndarray:
    """Number the distinct combinations of values, from 0."""
    codes = np.zeros(len(arrays[0]), int)
    for values in arrays:
        codes = pd.factorize(codes * (len(values) + 1) + pd.factorize(values)[0])[0]
    return codes
