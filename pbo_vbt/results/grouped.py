"""The results of several searches, one for each asset or window."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self, TypeVar

import pandas as pd

from pbo_vbt.core import threads
from pbo_vbt.core.lazy import lazy
from pbo_vbt.inputs.groups import Groups
from pbo_vbt.inputs.labels import describe, label_at
from pbo_vbt.results.per_group import PerGroup
from pbo_vbt.results.result import Result
from pbo_vbt.results.scope import history

Each = TypeVar("Each", bound=Result)


@dataclass(frozen=True, eq=False, repr=False)
class Grouped(PerGroup[Each]):
    """Maps each group that could be scored to its result. The others show as NaN, and are in `errors`."""

    _grouping: Groups
    _groups: dict[Any, Each | str]
    """Each group's result, or why it has none."""

    @property
    def reasons(self) -> dict[str, str]:
        """For each level that separates the searches, why it does."""
        return dict(self._grouping.reasons)

    @property
    def levels(self) -> list[Hashable]:
        """The names of those levels."""
        return list(self._keys.names)

    @property
    def asset_levels(self) -> list[Hashable]:
        """The ones that hold assets, which `across=` takes."""
        return self._grouping.asset_levels

    @property
    def worst(self) -> Any:
        """The scored group with the highest PBO."""
        return max(self, key=lambda group: self[group].pbo)

    @property
    def pbo(self) -> pd.Series:
        return self._series("pbo")

    @property
    def prob_loss(self) -> pd.Series:
        return self._series("prob_loss")

    @property
    def p_value(self) -> pd.Series:
        return self._series("p_value")

    @property
    def edge_p_value(self) -> pd.Series:
        return self._series("edge_p_value")

    @property
    def expected_sharpe(self) -> pd.Series:
        return self._series("expected_sharpe")

    @property
    def dsr(self) -> pd.Series:
        return self._series("dsr")

    @property
    def best(self) -> pd.Series:
        return self._series("best")

    @property
    def verdict(self) -> pd.Series:
        return self._series("verdict")

    def name(self, group: Any) -> str:
        """Such as "symbol=BTC". A window has its dates too, where the rows have dates."""
        return describe(self._keys.names, group) + self._dates.get(group, "")

    def group_of(self, position: int) -> Any:
        """The group of a column."""
        return label_at(self._keys, self._grouping.ids[position])

    def with_null(self) -> Self:
        """See `PBOResult.with_null`."""
        return replace(self, _groups=self._groups | self.each(lambda result: result.with_null()))

    def each(self, figure: Callable[[Each], Any]) -> dict[Any, Any]:
        """`figure(result)` for each scored group, with a progress bar if that takes long."""
        found = {}
        with threads.progress_bar("Groups", len(self)) as bar:
            for group, result in self.items():
                found[group] = figure(result)
                bar.update()
        return found

    @property
    def _keys(self) -> pd.Index:
        return self._grouping.keys

    @lazy
    def _dates(self) -> dict[Any, str]:
        if not self._grouping.has_windows:
            return {}
        dates = {group: f" ({at})" for group, result in self.items() if (at := history(result).dates)}
        return dates if len(set(dates.values())) > 1 else {}

    def _series(self, figure: str) -> pd.Series:
        found = self.each(attrgetter(figure))
        return pd.Series([found.get(g, math.nan) for g in self._groups], self._keys.copy(), name=figure)

    def failure(self, group: Any) -> str:
        return f"{self.name(group)} could not be scored. {self._groups[group]}"
