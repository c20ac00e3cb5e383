"""The points of a sweep, and which columns of a backtest's result belong to which."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.errors import OptionError, SweepError
from pbo_vbt.trials.codec import NATIVE, Described, decode, encode
from pbo_vbt.trials.run import UNNAMED, Run

Point = tuple[Any, ...]
MAX_POINTS = 10_000_000
"""A grid is listed in memory, at about 200 bytes a point."""
ONE_PER_ASSET = (
    "Take the arrays pair by pair and do not form their product. Several columns for a point need a level "
    "that names them, such as the asset, and the same ones for every point."
)


class Grid:
    """Parameter names, and each point under the text that identifies it in a store."""

    def __init__(
        self, grid: Mapping[str, Iterable[Any]] | pd.DataFrame, where: Callable[..., Any] | None
    ) -> None:
        if not isinstance(grid, Mapping | pd.DataFrame) or {type(name) for name in grid} != {str}:
            raise OptionError(
                "The grid must map parameter names to their values, as in {'fast': range(2, 50)}, or be a "
                "DataFrame with one row for each point."
            )
        self.names = list(grid)
        values = [_listed(name, grid[name]) for name in self.names]
        if not isinstance(grid, pd.DataFrame):
            _require_within_limit(math.prod(map(len, values)))
        # A dtype from the whole grid, so that every chunk calls the backtest with the same types.
        self._dtypes = list(map(_dtype, values))
        self._by_text = list(map(_by_text, self.names, values))
        self._order = sorted(range(len(self.names)), key=self.names.__getitem__)
        points = zip(*values, strict=True) if isinstance(grid, pd.DataFrame) else itertools.product(*values)
        self.points: dict[str, Point] = {
            self.text(point): point
            for point in points
            if where is None or where(**dict(zip(self.names, point, strict=True)))
        }
        if not self.points:
            raise OptionError("The grid has no points. Check its values, and that `where` lets some through.")

    def text(self, point: Point) -> str:
        return encode(point[i] for i in self._order)

    def revive(self, text: str) -> Point | None:
        """A stored point, which need not be on this grid, unless it holds an object that is now unknown."""
        stored = dict(zip(self._order, decode([text])[0], strict=True))
        point = tuple(known.get(encode([stored[i]]), stored[i]) for i, known in enumerate(self._by_text))
        return None if any(isinstance(value, Described) for value in point) else point

    def arrays(self, points: Sequence[Point]) -> dict[str, np.ndarray]:
        """The arguments of the backtest for some points."""
        arrays = {}
        for name, dtype, values in zip(self.names, self._dtypes, zip(*points, strict=True), strict=True):
            dtype = np.promote_types(dtype, _dtype(values))  # Revived points may not fit this grid's type.
            arrays[name] = np.fromiter(values, dtype, len(values))
        return arrays


def assign(run: Run, arrays: Mapping[str, np.ndarray], points: Sequence[Point]) -> tuple[Run, np.ndarray]:
    """Label a backtest's columns by their points. Also gives the number of each column's point."""
    count, width = len(points), len(run.labels) // len(points)
    if count * width != len(run.labels):
        raise SweepError(
            f"The backtest gave {len(run.labels)} columns for {count} points. Return one column for each "
            "point, or one for each point and asset."
        )
    levels = [list(values) for values in zip(*run.labels, strict=True)]
    numbered = run.levels == [UNNAMED] and levels == [list(range(len(run.labels)))]
    owners = _owners([] if numbered else levels, [array.tolist() for array in arrays.values()], width)
    # Only levels that vary within a point say more than its parameters do.
    kept = [i for i, level in enumerate(levels) if len(set(zip(owners, level, strict=True))) > count]
    if width > 1 and (not kept or any(run.levels[i] in arrays for i in kept)):
        raise SweepError(f"The backtest gave {width} columns for each point. {ONE_PER_ASSET}")
    names = [*arrays, *(run.levels[i] for i in kept)]
    labels = [(*points[owner], *(levels[i][j] for i in kept)) for j, owner in enumerate(owners)]
    return replace(run, levels=names, labels=labels), owners


def _owners(levels: list[list[Any]], parameters: list[list[Any]], width: int) -> np.ndarray:
    """Columns follow the points in order, with assets inside or outside. Labels that echo parameters tell."""
    numbers = np.arange(len(parameters[0]))
    varying = [values for values in parameters if len(set(map(repr, values))) > 1]
    for owners in (np.repeat(numbers, width), np.tile(numbers, width)):
        expected = [[values[owner] for owner in owners] for values in varying]
        strays = [sorted(map(repr, level)) for level in levels if level not in expected]
        unseen = [sorted(map(repr, values)) for values in expected if values not in levels]
        echoed = len(unseen) < len(expected)
        if not any(values in strays for values in unseen) and (echoed or width == 1 or len(numbers) == 1):
            return owners
    raise SweepError(
        "The columns of the result cannot be matched to the points. Take the arrays pair by pair, and keep "
        "the columns in the order of the arrays. Where a point has several columns, label them by the "
        "parameters, as vectorbt's indicators do."
    )


def _listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not np.iterable(values):
        raise OptionError(f"The values of {name!r} must be a list or a range. Write [{values!r}].")
    if isinstance(values, Sized):
        _require_within_limit(len(values))
    if isinstance(values, set | frozenset):
        return sorted(values, key=repr)
    return list(itertools.islice(values, MAX_POINTS + 1))  # An iterator may be endless.


def _require_within_limit(count: int) -> None:
    if count > MAX_POINTS:
        raise OptionError(
            f"The grid has at least {count:,} points, before `where`, and a sweep takes at most "
            f"{MAX_POINTS:,}. Use fewer values, or pass a DataFrame with one row for each point to try."
        )


def _by_text(name: str, values: list[Any]) -> dict[str, Any]:
    """The values that might not come back from their text as they went in."""
    known: dict[str, Any] = {}
    for value in values:
        if type(value) in NATIVE:
            continue
        text = encode([value])
        if known.setdefault(text, value) is not value and '{"described":' in text and known[text] != value:
            raise OptionError(
                f"Two values of {name!r} both read {value!r}, so their trials could not be told apart. Sweep "
                "over names, and look the objects up inside the backtest."
            )
    return known


def _dtype(values: Sequence[Any]) -> np.dtype:
    kinds = set(map(type, values))
    numeric = kinds and all(
        kind in (bool, int, float) or issubclass(kind, np.number | np.bool_) for kind in kinds
    )
    return np.result_type(*kinds) if numeric else np.dtype(object)


def split(points: Sequence[Point], size: int) -> list[Sequence[Point]]:
    """Chunks of at most `size` points, and as equal as can be."""
    count = math.ceil(len(points) / size)
    return [points[len(points) * i // count : len(points) * (i + 1) // count] for i in range(count)]
