"""What a metric is: a summary of each bar, a way to join summaries, and a score of the joined summary."""

import operator
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pbo_vbt.core.lazy import lazy
from pbo_vbt.errors import OptionError

Fields = Any
"""A summary: a tuple of arrays, with one element for each trial."""


def add(earlier: Fields, later: Fields) -> Fields:
    return tuple(map(operator.add, earlier, later))


@dataclass(frozen=True, eq=False)
class Summary:
    """A few numbers, called fields, that stand for a stretch of returns."""

    summary: Callable[..., Fields]
    """From returns, and the benchmark's if it `needs_benchmark`, the fields of each bar."""
    _: KW_ONLY
    needs_benchmark: bool = False
    excess: bool = False
    """`risk_free` is first taken from the returns and from the benchmark."""
    join: Callable[[Fields, Fields], Fields] = add
    """From the fields of an earlier and a later stretch, those of both."""
    start: tuple[float, ...] = ()
    """The fields of no bars at all. By default, zeros."""
    name: str = ""
    """Set for the built-in ones, which are also compiled."""

    @lazy
    def empty(self) -> tuple[float, ...]:
        return self.start or (0.0,) * len(self.of_bars(*np.zeros((2, 3, 2))))

    def of_bars(self, returns: np.ndarray, benchmark: np.ndarray | None = None) -> Fields:
        found = self.summary(returns, benchmark) if self.needs_benchmark else self.summary(returns)
        fields = found if isinstance(found, tuple | list) else (found,)
        if not fields or any(np.ndim(field) != returns.ndim for field in fields):
            raise OptionError(
                "A metric's summary must give one or more arrays with a value for each bar, as in "
                "lambda r: (r > 0, r != 0). Leave the summing to the audit."
            )
        return tuple(np.broadcast_to(np.asarray(field, np.float64), returns.shape) for field in fields)


@dataclass(frozen=True, eq=False)
class Metric(Summary):
    """What a search selects on, in a form that needs one pass over the returns. Higher is better.

    Parameters
    ----------
    summary : callable
        From an array of returns, a tuple of arrays of that shape: what each bar adds to each sum.
    score : callable
        From the number of bars and then each sum, the score. It gets arrays, and works element by element.
        A NaN score never wins, and ranks last.
    title : str
        Its name in tables and plots.
    break_even : float, optional
        The score under which a trial has lost. By default, a trial has lost where its return is negative.
    needs_benchmark : bool
        `summary` also gets the benchmark's returns.

    Examples
    --------
    >>> hit_rate = Metric(lambda r: (r > 0, r != 0), lambda n, wins, active: wins / active, "Hit Rate")
    >>> hit_rate.score(4, *np.sum(hit_rate.summary(np.array([0.01, 0, -0.02, 0.03])), axis=1)).round(2).item()
    0.67
    """

    score: Callable[..., Any]
    title: str = "Score"
    break_even: float | None = None
    _: KW_ONLY
    shown: Callable[[Any, Any, float], Any] = lambda score, n, periods: score
    """Where `score` is only a cheap number in the right order: from it and the bars in a year, the figure."""
    ratio: bool = False
    """It is 0/0 for a trial that never trades."""
    compounds: bool = False
    annual_growth: int | None = None
    """A field that holds growth, to be restated per year before `score` reads it."""
    of_trades: bool = False
    """`summary` gets the profit of each closed trade, in place of the return of each bar."""

    def annualise(self, summaries: np.ndarray, years: Any) -> np.ndarray:
        """Restate the growth in summaries (... x fields x trials) that make up a stretch of `years`."""
        if self.annual_growth is not None:
            summaries = summaries.copy()
            with np.errstate(over="ignore"):
                summaries[..., self.annual_growth, :] **= 1 / years
        return summaries
