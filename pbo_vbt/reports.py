"""The results that users get: the figures of `results`, with the ways that `display` has to show them."""

from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import pandas as pd

from pbo_vbt import validation
from pbo_vbt.display import table
from pbo_vbt.inputs.labels import printable
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result
from pbo_vbt.validation import GroupedValidation, Validation, ValidationTable


@dataclass(frozen=True, eq=False, repr=False)
class PBOResult(Result):
    """Whether picking the winner of a search generalises. The dearer figures are computed when first read."""

    def stats(self) -> pd.Series:
        """All figures, the most important first."""
        return pd.Series({row.title: row.value for row in table.rows(self)}, dtype=object)

    def table(self) -> list[tuple[str, str]]:
        """`stats()` as text."""
        return table.pairs(self)

    def to_dict(self) -> dict[str, Any]:
        """All figures, as plain JSON. NaN and infinities are None."""
        figures = {row.key: row.value for row in table.rows(self)} | {
            "verdict_text": self.verdict.text,
            "best": self.best,
            "metric": self.metric_name,
            "periods_per_year": self.annualising.periods if self.annualising.known else None,
            "screening": asdict(self.screening),
        }
        return table.plain(figures)

    def plot(self, *panels: str, **layout: Any) -> Any:
        """A plotly figure of all or some of: logits, luck, degradation, dominance, wins, equity."""
        from pbo_vbt.display import figures

        return figures.plot(self, *panels, **layout)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the verdict, the table and the pictures as one page that opens offline."""
        from pbo_vbt.display import page

        page.write(self, path)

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
        return table.as_text(self.table(), self.verdict.text, self._scale)

    def _repr_html_(self) -> str:
        return table.as_html(self.table(), self.verdict.text, self._scale)

    @property
    def _scale(self) -> str:
        here = f" On this grid it scores {self.luck:.2f}." if abs(self.luck - 0.5) > 0.05 else ""
        return table.SCALE + here


@dataclass(frozen=True, eq=False, repr=False)
class GroupedResult(Grouped[PBOResult]):
    """Maps each group that could be scored to its result. The others show as NaN, and are in `errors`."""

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
        levels = list(self._keys.names)
        return table.plain({"levels": levels, "reasons": self.reasons, "worst": self.worst, "groups": groups})

    def plot(self, *panels: str, **layout: Any) -> Any:
        """PBO beside luck for every group, or the named panels of each."""
        from pbo_vbt.display import figures

        return figures.plot_groups(self, *panels, **layout)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write one page, which opens offline, with every group."""
        from pbo_vbt.display import page

        page.write(self, path)

    def walk_forward(self, *args: Any, **options: Any) -> GroupedValidation:
        """`PBOResult.walk_forward` for each group."""
        return validation.for_each(self, lambda result: result.walk_forward(*args, **options))

    def cross_validate(self, splitter: Any, *args: Any, **options: Any) -> GroupedValidation:
        """`PBOResult.cross_validate` for each group."""
        return validation.for_each(self, lambda result: result.cross_validate(splitter, *args, **options))

    def __repr__(self) -> str:
        return "\n\n".join([self._overview().to_string(), *map(table.as_paragraph, self._notes())])

    def _repr_html_(self) -> str:
        return table.in_notebook(self._overview().to_html(), *self._notes())

    def _overview(self) -> pd.DataFrame:
        rows = [_headlines(self[group]) if group in self else {} for group in self._groups]
        return pd.DataFrame(rows, printable(self._keys)).fillna("n/a")

    def _notes(self) -> list[str]:
        failures = map(self._failure, self.errors)
        reasons = "; ".join(f"{level} separates them, as {why}" for level, why in self.reasons.items())
        assets = self._grouping.asset_levels
        across = f" across={assets[0] if len(assets) == 1 else assets!r} audits one choice for all assets."
        return [
            f"Highest PBO: {self.name(self.worst)}. {self[self.worst].verdict}",
            *failures,
            f"Each group is its own search: {reasons}. by=False pools them.{across * bool(assets)}",
            table.SCALE,
        ]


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
