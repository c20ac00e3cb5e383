"""`across=`: one parameter set for several assets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.groups import find_groups
from pbo_vbt.inputs.labels import describe, label_at, levels_named, name_trials
from pbo_vbt.inputs.model import Matrix, in_parts

_KEPT_IN_MEMORY = 2**24


class Across(NamedTuple):
    source: Matrix
    means: Matrix
    """One column for each parameter set: the mean of its returns on the assets."""
    table: np.ndarray
    """Assets x parameter sets: the column of `source`."""
    name: str


def across(source: Matrix, option: Any) -> Across:
    labels, asked = source.labels, option if isinstance(option, list | tuple) else [option]
    levels = [at for level in asked for at in levels_named(labels, level)]
    others = [level for level in range(labels.nlevels) if level not in levels]
    if len(levels) < max(len(asked), 1) or not others:
        raise OptionError(
            f"across={option!r} must name the assets and leave the parameters. The levels of the columns are "
            f"{list(labels.names)}."
        )
    assets, sets = find_groups(source, levels), find_groups(source, others)
    assert assets is not None and sets is not None  # noqa: PT018
    # A grid may hold a set twice. The n-th copy on one asset goes with the n-th on the others.
    copy = pd.Series(sets.ids).groupby(sets.ids * len(assets.keys) + assets.ids).cumcount().to_numpy()
    ids, distinct = pd.factorize(copy * len(sets.keys) + sets.ids)
    keys, table = sets.keys.take(distinct % len(sets.keys)), np.full((len(assets.keys), len(distinct)), -1)
    table[assets.ids, ids] = np.arange(len(labels))
    if (table < 0).any():
        asset = int((table < 0).any(axis=1).argmax())
        raise DataError(
            f"across={option!r} needs every parameter set on every asset, and "
            f"{describe(assets.keys.names, label_at(assets.keys, asset))} lacks "
            f"{name_trials(keys, np.flatnonzero(table[asset] < 0))}. Run those too, or drop them."
        )
    name = " and ".join("the assets" if level is None else str(level) for level in assets.keys.names)
    return Across(source, _means(source, table, keys), table, name)


def _means(source: Matrix, table: np.ndarray, labels: pd.Index) -> Matrix:
    def read(sets: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in in_parts(sets, len(source.index)):
            total = np.zeros((len(source.index), len(part)), order="F")
            for positions in table[:, part]:
                ascending, back = np.unique(positions, return_inverse=True)
                values = source.take(ascending)
                total += values if (ascending == positions).all() else values[:, back]
            yield np.divide(total, len(table), out=total), np.arange(len(part))

    ids = source.price_ids
    means = replace(
        source,
        labels=labels,
        read=read,
        benchmark=None,
        accounts=None,
        stacked=0,
        remedy=lambda sets: source.remedy(table[:, sets].ravel()),
        price_ids=None if ids is None else np.unique(ids[table], axis=1, return_inverse=True)[1].ravel(),
        ruined=None if source.ruined is None else source.ruined[table].any(axis=0),
    )
    if len(source.index) * len(labels) > _KEPT_IN_MEMORY:
        return means
    parts = [values for values, _ in read(np.arange(len(labels)))]
    values = parts[0] if len(parts) == 1 else np.hstack(parts)
    return replace(means, read=lambda sets: iter([(values, sets)]))
