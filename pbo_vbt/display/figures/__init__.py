"""Plotly figures of a result, in vectorbt's theme. Their size does not grow with splits, trials or rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pbo_vbt.display.figures import equity, odds, scores, wins
from pbo_vbt.display.figures.picture import Picture, grid, place
from pbo_vbt.display.figures.style import literal
from pbo_vbt.errors import OptionError, ReturnsUnavailableError
from pbo_vbt.results.grouped import Grouped
from pbo_vbt.results.result import Result

MOST_GROUPS = 12


@dataclass(frozen=True)
class Panel:
    """One kind of picture: its title, a line on how to read it, and how to make it from a result."""

    title: str
    reading: str
    picture: Callable[[Any], Picture]
    needs_unseen_rows: bool = False

    def make(self, result: Any) -> Picture:
        if self.needs_unseen_rows and result.adaptive:
            raise OptionError(
                "An adaptive search has no rows that are out of sample. Plot 'wins' or 'equity', and judge "
                "the winner by holdout=."
            )
        return self.picture(result)


PANELS = {
    "logits": Panel(
        "Where the winners ranked",
        "The red area is PBO: the splits whose in-sample winner did no better than the median out of sample.",
        odds.logits,
        needs_unseen_rows=True,
    ),
    "luck": Panel(
        "PBO against luck",
        "If the orange line is inside the shaded band, this search cannot be told from luck. Left is better.",
        odds.luck,
        needs_unseen_rows=True,
    ),
    "degradation": Panel(
        "In sample against out of sample",
        "Each dot is one split's winner. Read its height: the slope tends down even with a real edge.",
        scores.degradation,
        needs_unseen_rows=True,
    ),
    "dominance": Panel(
        "Winners against all trials",
        "Picking the winner beats picking at random where the orange curve runs below the grey one.",
        scores.dominance,
        needs_unseen_rows=True,
    ),
    "wins": Panel(
        "Who won in sample",
        "Wins shared by neighbouring values are a plateau. A lone spike, or scattered wins, may be luck.",
        wins.wins,
    ),
    "equity": Panel(
        "The best trial and the others",
        "The best trial was chosen with hindsight on these very rows, so it looks good even without skill.",
        equity.equity,
    ),
}
OVERVIEW_TITLE = "PBO of each group"
OVERVIEW_READING = "A group whose dot is on its grey band cannot be told from luck. Left is better."


def plot(result: Result, *panels: str, **layout: Any) -> Any:
    """Draw a result.

    Parameters
    ----------
    result : Result
    *panels : str
        Names from `PANELS`. By default, all that this result can show.
    **layout
        Plotly layout settings, such as `title` or `height`.

    Returns
    -------
    Figure or FigureWidget
        As vectorbt's settings decide.
    """
    pictures = {name: _panel(name).make(result) for name in panels} or available(result)[0]
    return as_figure([(PANELS[name].title, picture) for name, picture in pictures.items()], 2, layout)


def plot_groups(grouped: Grouped, *panels: str, **layout: Any) -> Any:
    """Draw every group's PBO against luck, or the given panels with one row for each group.

    Panels are drawn for at most 12 groups: those with the highest PBO. The arguments are those of `plot`.
    """
    if not panels and all(result.adaptive for result in grouped.values()):
        panels = ("equity",)
    if not panels:
        return as_figure([(OVERVIEW_TITLE, odds.overview(grouped))], 1, overview_size(grouped) | layout)
    chosen = [_panel(name) for name in panels]
    groups, note = pictured_groups(grouped)
    cells = [
        (f"{literal(grouped.name(group), 30)}: {panel.title}", panel.make(grouped[group]))
        for group in groups
        for panel in chosen
    ]
    return as_figure(cells, max(len(chosen), 2), ({"title": note} if note else {}) | layout)


def draw(panel: str, result: Result, fig: Any, row: int, col: int) -> None:
    """Draw a panel into one cell of a subplot figure, which must not share its x axis."""
    place(_panel(panel).make(result), fig, row, col)


def available(result: Result) -> tuple[dict[str, Picture], dict[str, str]]:
    """The pictures that a result can show, and why it cannot show the others."""
    pictures, reasons = {}, {}
    for name, panel in PANELS.items():
        try:
            pictures[name] = panel.make(result)
        except (OptionError, ReturnsUnavailableError) as error:
            reasons[name] = str(error)
    return pictures, reasons


def pictured_groups(grouped: Grouped) -> tuple[list[Any], str]:
    """The scored groups that get pictures of their own, in their order, and a note if that is not all."""
    worst = sorted(grouped, key=lambda group: -grouped[group].pbo)[:MOST_GROUPS]
    groups = [group for group in grouped if group in worst]
    if len(groups) == len(grouped):
        return groups, ""
    return (
        groups,
        f"Pictures show the {len(groups)} of {len(grouped):,} groups with the highest PBO.",
    )


def overview_size(grouped: Grouped) -> dict[str, int]:
    return {"height": 170 + 24 * min(len(grouped) + len(grouped.errors), odds.NAMED_GROUPS)}


def _panel(name: str) -> Panel:
    if not isinstance(name, str) or name not in PANELS:
        raise OptionError(f"There is no panel {name!r}. Choose from {', '.join(PANELS)}, one to an argument.")
    return PANELS[name]


def as_figure(cells: list[tuple[str, Picture]], columns: int, layout: dict[str, Any]) -> Any:
    from vectorbt.utils.figure import make_figure

    plain = grid(cells, columns, **layout)
    # vectorbt writes its default size and theme over a figure's own, unless they are passed again.
    return make_figure(plain).update_layout(plain.layout, overwrite=True)
