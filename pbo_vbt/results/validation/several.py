"""Several validations side by side: one for each setting of a walk-forward, or for each group."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.errors import OptionError
from pbo_vbt.results.per_group import PerGroup
from pbo_vbt.results.validation.validated import Validated
from pbo_vbt.results.validation.windows import Span, in_words

MOST_SETTINGS = 100

Each = TypeVar("Each")
Cell = TypeVar("Cell", bound=Validated)


def settings_of(train: Any, test: Any) -> list[tuple[Any, Any]] | None:
    """Every pair of a training and a test length. None where each is one length, not a list."""
    listed = [isinstance(each, list | tuple | range | np.ndarray | pd.Index) for each in (train, test)]
    if not any(listed):
        return None
    trains, tests = (each if is_list else [each] for each, is_list in zip((train, test), listed, strict=True))
    if not 0 < len(trains) * len(tests) <= MOST_SETTINGS:
        raise OptionError(
            f"A table takes from 1 to {MOST_SETTINGS} settings, and these lists make "
            f"{len(trains) * len(tests):,}. Give each a few lengths."
        )
    trains, tests = (
        {Span.of(name, each): each for each in lengths}.values()
        for name, lengths in (("train", trains), ("test", tests))
    )
    return [(back, step) for back in trains for step in tests]


@dataclass(frozen=True, eq=False, repr=False)
class Settings(Mapping[tuple[Any, Any], Cell]):
    """Maps each `(train, test)` to its walk-forward."""

    _cells: dict[tuple[Any, Any], Cell]

    def __getitem__(self, setting: tuple[Any, Any]) -> Cell:
        if setting not in self._cells:
            raise KeyError(f"{setting!r} is not a (train, test) of this table. They are {list(self)}.")
        return self._cells[setting]

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def shortest(self) -> Cell:
        """The walk-forward that starts last. Every other tests its rows too."""
        return min(self.values(), key=lambda cell: len(cell.paths))

    @lazy
    def sharpe(self) -> pd.DataFrame:
        """Train x test: the Sharpe ratio over the rows that every setting tests, so that they compare."""
        n_rows = len(self.shortest.paths)
        found: dict[str, dict[str, float]] = {}
        for (train, test), cell in self.items():
            common = cell.scale.performance(cell.returns.to_numpy()[-n_rows:])
            found.setdefault(in_words(train), {})[in_words(test)] = common.sharpe
        return pd.DataFrame.from_dict(found, orient="index").rename_axis(index="train", columns="test")


@dataclass(frozen=True, eq=False, repr=False)
class ByGroup(PerGroup[Each]):
    """Maps each group that could be validated to its validation. The others are in `errors`."""

    _keys: pd.Index
    _groups: dict[Any, Each | str]
    """Each group's validation, or why it has none."""
    _names: dict[Any, str]

    def name(self, group: Any) -> str:
        return self._names[group]

    def failure(self, group: Any) -> str:
        return f"{self.name(group)} could not be validated. {self._groups[group]}"
