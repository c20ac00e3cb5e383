"""The validations that users get: the figures of `results.validation`, with the ways to show them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pbo_vbt.display import validation as words
from pbo_vbt.display.table import plain
from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.labels import printable
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result
from pbo_vbt.results.validation.several import ByGroup, Settings, settings_of
from pbo_vbt.results.validation.validated import Validated
from pbo_vbt.results.validation.validator import Validator
from pbo_vbt.results.validation.windows import in_words


class _Printed:
    def _printout(self) -> tuple[str, pd.DataFrame, list[str]]:
        """A heading, a table of text, and sentences."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return words.as_text(*self._printout())

    def _repr_html_(self) -> str:
        return words.as_html(*self._printout())


@dataclass(frozen=True, eq=False, repr=False)
class Validation(_Printed, Validated):
    """How the picks of a search did on rows that they were not picked on."""

    def stats(self) -> pd.Series:
        """All figures, beside those of the benchmark, the average trial and the hindsight winner."""
        return pd.Series({row.title: row.value for row in words.rows(self)}, dtype=object)

    def to_dict(self) -> dict[str, Any]:
        """All figures and the picks, as plain JSON. NaN and infinities are None."""
        figures = {row.key: row.value for row in words.rows(self)}
        current = {} if self._latest is None else {"current": self.current}
        picks = self.picks.astype(object).where(self.picks.notna(), None).to_dict("records")
        return plain(figures | current | {"switching": self.switching, "picks": picks})

    def plot(self, *panels: str, **layout: Any) -> Any:
        """A plotly figure of both or one of: equity, picks. With several paths, equity shows their fan."""
        from pbo_vbt.display.figures import validation

        return validation.plot(self, *panels, **layout)

    def _printout(self) -> tuple[str, pd.DataFrame, list[str]]:
        return words.heading(self), words.comparison(self), words.sentences(self)


@dataclass(frozen=True, eq=False, repr=False)
class ValidationTable(_Printed, Settings[Validation]):
    """Maps each `(train, test)` to its walk-forward. Picking the best of them is a search too."""

    def stats(self) -> pd.DataFrame:
        """One row for each setting, over its own test rows. `sharpe` compares them over the same rows."""
        index = pd.MultiIndex.from_tuples(
            [tuple(map(in_words, each)) for each in self], names=["train", "test"]
        )
        return pd.DataFrame([cell.stats().to_dict() for cell in self.values()], index)

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain JSON."""
        common = self.sharpe.to_numpy().ravel()
        settings = [
            {"train": train, "test": test, "common_sharpe": sharpe} | cell.to_dict()
            for ((train, test), cell), sharpe in zip(self.items(), common, strict=True)
        ]
        return plain({"common_start": self.shortest.paths.index[0], "settings": settings})

    def plot(self, **layout: Any) -> Any:
        """A heat map of `sharpe`."""
        from pbo_vbt.display.figures import validation

        return validation.plot(self, **layout)

    def _printout(self) -> tuple[str, pd.DataFrame, list[str]]:
        return words.settings_heading(self), words.settings_cells(self), words.settings_sentences(self)


@dataclass(frozen=True, eq=False, repr=False)
class GroupedValidation(_Printed, ByGroup[Validation | ValidationTable]):
    """Maps each group that could be validated to its validation. The others are in `errors`."""

    def stats(self) -> pd.DataFrame:
        """One row for each group, or for each group and setting."""
        each = [found.stats() for found in self.values()]
        if isinstance(each[0], pd.DataFrame):
            keys = self._keys[[group in self for group in self._groups]]
            return pd.concat(each, keys=keys, names=[*keys.names, "train", "test"])
        scored = iter(each)
        rows: list[dict] = [next(scored).to_dict() if group in self else {} for group in self._groups]
        return pd.DataFrame(rows, self._keys.copy())

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain JSON."""
        groups = [
            {"group": group, "name": self.name(group)}
            | ({"error": found} if isinstance(found, str) else found.to_dict())
            for group, found in self._groups.items()
        ]
        return plain({"levels": list(self._keys.names), "groups": groups})

    def plot(self, *panels: str, **layout: Any) -> Any:
        """The equity of each of the first 12 groups, or the named panels."""
        from pbo_vbt.display.figures import validation

        return validation.plot_groups(self, *panels, **layout)

    def _printout(self) -> tuple[str, pd.DataFrame, list[str]]:
        each = list(self.values())
        rows = [words.headlines(self[group]) if group in self else {} for group in self._groups]
        method = each[0].method if isinstance(each[0], Validated) else "Walk-forward over a table of settings"
        return (
            f"{method}, for each group.",
            pd.DataFrame(rows, printable(self._keys)).fillna("n/a"),
            [*words.group_sentences(each), *map(self.failure, self.errors)],
        )


def walk_forward(
    result: Result, train: Any, test: Any, anchored: bool, top: float, switch_cost: float | None
) -> Validation | ValidationTable:
    validator = Validator(Validation, result, top, switch_cost)
    if (settings := settings_of(train, test)) is None:
        return validator.walk_forward(train, test, anchored)
    return ValidationTable({setting: validator.walk_forward(*setting, anchored) for setting in settings})


def cross_validate(
    result: Result, splitter: Any, top: float, switch_cost: float | None, arguments: dict[str, Any]
) -> Validation:
    return Validator(Validation, result, top, switch_cost).cross_validate(splitter, arguments)


def for_each(grouped: Grouped, validate: Callable[[Any], Validation | ValidationTable]) -> GroupedValidation:
    """A group that is too short, say, is left out. What fails for every group is raised."""
    groups: dict[Any, Validation | ValidationTable | str] = {}
    failures = []
    for group, result in grouped._groups.items():
        try:
            groups[group] = result if isinstance(result, str) else validate(result)
        except (DataError, OptionError) as error:
            groups[group] = str(error)
            failures.append(error)
    if len(failures) == len(grouped):
        raise failures[0]
    return GroupedValidation(grouped._keys, groups, {group: grouped.name(group) for group in groups})
