"""What a search selected on, read from the options and put into words."""

from dataclasses import dataclass
from typing import Any

from pbo_vbt.core.metric import Metric
from pbo_vbt.core.metrics import TRADES_PER_BAR, find_metric
from pbo_vbt.core.scorers import Function
from pbo_vbt.errors import OptionError
from pbo_vbt.options import Options


@dataclass(frozen=True)
class Criteria:
    metric: Metric | Function
    bounds: dict[Metric, float]
    """The least that the chosen trial must score. For trades, the count over the whole history."""
    plateau: bool

    @classmethod
    def of(cls, options: Options) -> "Criteria":
        bounds = dict(_bound(name, least) for name, least in (options.require or {}).items())
        return cls(_metric(options.metric), bounds, options.select == "plateau")

    @property
    def metrics(self) -> list[Metric]:
        """All that are scored from summaries."""
        return [metric for metric in (self.metric, *self.bounds) if isinstance(metric, Metric)]

    @property
    def title(self) -> str:
        return self.metric.title if isinstance(self.metric, Metric) else "Score"

    @property
    def break_even(self) -> float | None:
        return self.metric.break_even if isinstance(self.metric, Metric) else None

    def in_words(self, across: str) -> str:
        """Such as "the highest mean Sharpe Ratio across symbol"."""
        words = f"the highest mean {self.title} across {across}" if across else f"the highest {self.title}"
        words += ", averaged with its neighbours" * self.plateau
        if self.bounds:
            words += f", among trials with {self.bounds_in_words}" + f" on average across {across}" * bool(
                across
            )
        return words

    @property
    def bounds_in_words(self) -> str:
        return " and ".join(f"{metric.title} >= {least:g}" for metric, least in self.bounds.items())


def _metric(option: Any) -> Metric | Function:
    if isinstance(option, Metric):
        return option
    if not callable(option):
        return find_metric(option)
    # Such as vbt.Portfolio.sharpe_ratio, which wants a Portfolio and not an array.
    is_method = str(getattr(option, "__module__", "")).startswith("vectorbt.") and "." in option.__qualname__
    return find_metric(option.__name__) if is_method else option


def _bound(name: str, least: float) -> tuple[Metric, float]:
    try:
        metric = TRADES_PER_BAR if name == "trades" else find_metric(name)
    except OptionError as error:
        raise OptionError(f"require takes 'trades' or the name of a built-in metric. {error}") from None
    if metric.name in ("max_drawdown", "win_rate", "psr") and abs(least) > 1:
        raise OptionError(f"The bound on {name} is a fraction: give {least / 100:g} for {least:g}%.")
    return metric, -abs(least) if metric.name == "max_drawdown" else least
