"""The results of several searches, one for each asset or window."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd

from pbo_vbt.display import table
from pbo_vbt.errors import DataError
from pbo_vbt.inputs.labels import describe
from pbo_vbt.results.result import PBOResult


@dataclass(frozen=True, eq=False, repr=False)
class GroupedResult(Mapping[Any, PBOResult]):
    """Maps each group that could be scored to its result. The others show as NaN, and are in `errors`."""

    _keys: pd.Index
    _groups: dict[Any, PBOResult | str]
    """Each group's result, or why it has none."""

    def __getitem__(self, group: Any) -> PBOResult:
        if group not in self._groups:
            raise KeyError(f"{group!r} is not a group. They begin {list(self._groups)[:10]}.")
        if isinstance(result := self._groups[group], str):
            raise DataError(self._failure(group))
        return result

    def __contains__(self, group: object) -> bool:
        return isinstance(self._groups.get(group), PBOResult)

    def __iter__(self) -> Iterator[Any]:
        return (group for group in self._groups if group in self)

    def __len__(self) -> int:
        return len(self._groups) - len(self.errors)

    @property
    def errors(self) -> dict[Any, str]:
        """Why each of the other groups could not be scored."""
        return {group: why for group, why in self._groups.items() if isinstance(why, str)}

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
    def dsr(self) -> pd.Series:
        return self._series("dsr")

    @property
    def best(self) -> pd.Series:
        return self._series("best")

    @property
    def verdict(self) -> pd.Series:
        return self._series("verdict")

    def name(self, group: Any) -> str:
        return describe(self._keys.names, group)

    def with_null(self) -> "GroupedResult":
        """See `PBOResult.with_null`."""
        return GroupedResult(self._keys, self._groups | {g: result.with_null() for g, result in self.items()})

    def stats(self) -> pd.DataFrame:
        """One row for each group. Where one could not be scored, its Screening says why."""
        rows = [
            self[g].stats().to_dict() if g in self else {"Screening": self._groups[g]} for g in self._groups
        ]
        return pd.DataFrame(rows, self._keys.copy(), max(rows, key=len))

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain JSON."""
        groups = [
            {"group": g, "name": self.name(g)}
            | (self[g].to_dict() if g in self else {"pbo": None, "error": self._groups[g]})
            for g in self._groups
        ]
        return table.plain({"levels": list(self._keys.names), "worst": self.worst, "groups": groups})

    def plot(self, *panels: str, **layout: Any) -> Any:
        """PBO beside luck for every group, or the named panels of each."""
        from pbo_vbt.display import figures

        return figures.plot_groups(self, *panels, **layout)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write one page, which opens offline, with every group."""
        from pbo_vbt.display import page

        page.write(self, path)

    def __repr__(self) -> str:
        return "\n\n".join([self._overview().to_string(), *map(table.as_paragraph, self._notes())])

    def _repr_html_(self) -> str:
        return table.in_notebook(self._overview().to_html(), *self._notes())

    def _series(self, figure: str) -> pd.Series:
        values = [getattr(self[group], figure) if group in self else math.nan for group in self._groups]
        return pd.Series(values, self._keys.copy(), name=figure)

    def _overview(self) -> pd.DataFrame:
        rows = [_headlines(self[group]) if group in self else {} for group in self._groups]
        return pd.DataFrame(rows, self._keys).fillna("n/a")

    def _notes(self) -> list[str]:
        failures = map(self._failure, self.errors)
        return [
            f"Highest PBO: {self.name(self.worst)}. {self[self.worst].verdict}",
            *failures,
            f"Each group is its own search; by=False pools them. {table.SCALE}",
        ]

    def _failure(self, group: Any) -> str:
        return f"{self.name(group)} could not be scored. {self._groups[group]}"


def _headlines(result: PBOResult) -> dict[str, str]:
    screening = result.screening
    figures = {
        "PBO": result.pbo,
        "P-Value": result.p_value,
        "Verdict": result.verdict.code,
        "Prob. of Loss": result.prob_loss,
        "DSR": result.dsr,
        "Trials": result.n_trials,
        "Set Aside": screening.constant + screening.duplicates + screening.unscorable,
    }
    return {title: table.formatted(value) for title, value in figures.items()}
