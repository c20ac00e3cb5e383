"""The results that users get: the figures of `results`, with the ways that `display` has to show them."""

import time
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import Any

import pandas as pd

from pbo_vbt import validation
from pbo_vbt.display import answers, overview, table
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result
from pbo_vbt.validation import GroupedValidation, Validation, ValidationTable


@dataclass(frozen=True, eq=False, repr=False)
class PBOResult(Result):
    """Whether picking the winner of a search generalises. The dearer figures are computed when first read."""

    _made: float = field(default_factory=time.time)

    def stats(self) -> pd.Series:
        """All figures, the most important first."""
        return table.as_series(table.rows(self))

    def table(self) -> list[tuple[str, str]]:
        """`stats()` as text."""
        return table.pairs(table.rows(self))

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain JSON. NaN and infinities are None."""
        figures = {key: value for key, _, value in table.rows(self)} | {
            "verdict_text": self.verdict.text,
            "best": self.best,
            "metric": self.metric_name,
            "periods_per_year": self.annualising.periods if self.annualising.known else None,
            "screening": asdict(self.screening),
            "left_out": self.left_out,
        }
        return table.plain(figures)

    def plot(self, *panels: str, **layout: Any) -> Any:
        """A plotly figure of all or some of: logits, luck, degradation, dominance, wins, equity."""
        from pbo_vbt.display import figures

        return figures.plot(self, *panels, **layout)

    def to_html(self, path: str | PathLike[str], title: str | None = None, notes: str | None = None) -> None:
        """Write the audit as one page that opens offline. `title` and `notes` are plain text."""
        from pbo_vbt.display import page

        page.write(self, path, title, notes, self._made)

    def walk_forward(
        self,
        train: Any = "3Y",
        test: Any = "6M",
        anchored: bool = False,
        top: float = 1,
        switch_cost: float | None = None,
    ) -> Validation | ValidationTable:
        """Pick by this result's rule on each training window, and hold the pick through the next test window.

        Parameters
        ----------
        train, test : str, Timedelta or int
            Spans such as "3Y", "6M" and "90D", or numbers of rows. Lists give a table of settings.
        anchored : bool
            Every training window starts at the first row.
        top : int or float
            How many leaders to hold in equal parts, or what share of the trials.
        switch_cost : float, optional
            The return that a change of pick costs. By default, a Portfolio's positions and costs tell.
        """
        return validation.walk_forward(self, train, test, anchored, top, switch_cost)

    def cross_validate(
        self, splitter: Any, top: float = 1, switch_cost: float | None = None, **arguments: Any
    ) -> Validation:
        """The same over the splits of any object with scikit-learn's `split()`, which gets `arguments`."""
        return validation.cross_validate(self, splitter, top, switch_cost, arguments)

    def __repr__(self) -> str:
        return table.as_text(answers.summary(self))

    def _repr_html_(self) -> str:
        return table.as_html(answers.summary(self))


@dataclass(frozen=True, eq=False, repr=False)
class GroupedResult(Grouped[PBOResult]):
    """Maps each group that could be scored to its result. The others show as NaN, and are in `errors`."""

    _made: float = field(default_factory=time.time)

    def stats(self) -> pd.DataFrame:
        """One row for each group. Where one could not be scored, its Screening says why."""
        found = self.each(lambda result: {title: value for _, title, value in table.rows(result)})
        rows = [found.get(group, {"Screening": why}) for group, why in self._groups.items()]
        titles = dict.fromkeys(title for row in [max(rows, key=len), *rows] for title in row)
        return pd.DataFrame(rows, self._keys.copy(), list(titles))

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain JSON."""
        found = self.each(PBOResult.to_dict)
        groups = [
            {"group": group, "name": self.name(group)} | found.get(group, {"pbo": None, "error": why})
            for group, why in self._groups.items()
        ]
        figures = {"levels": self.levels, "reasons": self.reasons, "worst": self.worst, "groups": groups}
        return table.plain(figures)

    def plot(self, *panels: str, **layout: Any) -> Any:
        """PBO beside luck for every group, or the named panels of each."""
        from pbo_vbt.display import figures

        return figures.plot_groups(self, *panels, **layout)

    def to_html(self, path: str | PathLike[str], title: str | None = None, notes: str | None = None) -> None:
        """Write one page, which opens offline, with every group. `title` and `notes` are plain text."""
        from pbo_vbt.display import page

        page.write(self, path, title, notes, self._made)

    def walk_forward(self, *args: Any, **options: Any) -> GroupedValidation:
        """`PBOResult.walk_forward` for each group."""
        return validation.for_each(self, lambda result: result.walk_forward(*args, **options))

    def cross_validate(self, splitter: Any, *args: Any, **options: Any) -> GroupedValidation:
        """`PBOResult.cross_validate` for each group."""
        return validation.for_each(self, lambda result: result.cross_validate(splitter, *args, **options))

    def __repr__(self) -> str:
        return overview.as_printout(self)

    def _repr_html_(self) -> str:
        return overview.in_notebook(self)
