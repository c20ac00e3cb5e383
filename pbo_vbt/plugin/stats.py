"""PBO rows in `pf.stats()` and `pf.returns_stats()`.

The rows join the metrics of each call, not `Portfolio.metrics`, which every Portfolio copies when it is made
and saves with itself. So they reach older Portfolios too, and a saved one needs no plugin.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import pandas as pd
import vectorbt as vbt
from vectorbt.returns.accessors import ReturnsAccessor

from pbo_vbt.errors import NotASearchError, PBOError
from pbo_vbt.plugin.searches import Searches

_TITLES = "Verdict", "Edge P-Value", "PBO", "Probability of Loss", "DSR of Best Trial"
_NOTE = "PBO Note"


def attach() -> None:
    for host in (vbt.Portfolio, ReturnsAccessor):
        host.stats = _with_rows(host.stats)


def _with_rows(stats: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stats)
    def stats_with_pbo(self: Any, metrics: Any = None, *args: Any, **kwargs: Any) -> Any:
        asked = self.stats_defaults.get("metrics", "all") if metrics is None else metrics
        if "pbo" not in self.metrics and not isinstance(asked, dict | tuple):
            if isinstance(asked, str):
                asked = [*self.metrics, "pbo"] if asked == "all" else [asked]
            rows = {"title": None, "calc_func": _rows, "resolve_calc_func": False, "tags": "pbo"}
            metrics = [("pbo", rows) if metric == "pbo" else metric for metric in asked]
        return stats(self, metrics, *args, **kwargs)

    return stats_with_pbo


def _rows(host: Any, settings: dict[str, Any]) -> dict[str, Any]:
    try:
        searches = Searches.of(host, settings)
        if settings["column"] is None and settings["agg_func"] is None:
            return _row_per_column(searches)
        group = searches.group_for(settings["column"])
    except NotASearchError:
        return {}
    except Exception as error:  # Whatever happens, the user gets the rest of the table.
        return _refusal(error)
    return _figures(searches, group) | searches.scope(group, settings["column"])


def _row_per_column(searches: Searches) -> dict[str, pd.Series]:
    groups = list(map(searches.group_at, range(len(searches.labels))))
    figures = {group: _figures(searches, group) for group in set(groups)}
    return dict(pd.DataFrame([figures[group] for group in groups], searches.labels).items())


def _figures(searches: Searches, group: Any) -> dict[str, Any]:
    try:
        result = searches.result(group)
        figures = result.verdict.code, result.edge_p_value, result.pbo, result.prob_loss, result.dsr
        return dict(zip(_TITLES, figures, strict=True))
    except Exception as error:
        return _refusal(error)


def _refusal(error: Exception) -> dict[str, Any]:
    reason = str(error) if isinstance(error, PBOError) else repr(error)
    return dict.fromkeys(_TITLES, math.nan) | {_NOTE: reason}
