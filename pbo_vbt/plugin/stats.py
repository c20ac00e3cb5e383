"""PBO rows in `pf.stats()` and `pf.returns_stats()`.

The rows join the default list of metrics, not `Portfolio.metrics`, which every Portfolio copies when it is
made and saves with itself. So they reach older Portfolios too, and a saved one needs no plugin.
"""

import math
from typing import Any

import pandas as pd
import vectorbt as vbt
from vectorbt.returns.accessors import ReturnsAccessor

from pbo_vbt.errors import NotASearchError, PBOError
from pbo_vbt.plugin.searches import Searches

_TITLES = "PBO", "Probability of Loss", "DSR of Best Trial"
_NOTE = "PBO Note"


def attach() -> None:
    for host in (vbt.Portfolio, ReturnsAccessor):
        host.stats_defaults = _with_rows(host.stats_defaults)


def _with_rows(defaults: property) -> property:
    def stats_defaults(self: Any) -> dict[str, Any]:
        found = defaults.__get__(self)
        if found.get("metrics", "all") == "all" and "pbo" not in self.metrics:
            rows = {"title": None, "calc_func": _rows, "resolve_calc_func": False, "tags": "pbo"}
            found["metrics"] = [*self.metrics, ("pbo", rows)]
        return found

    return property(stats_defaults, doc=defaults.__doc__)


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
    rows = pd.DataFrame([_figures(searches, group) for group in range(len(searches))])
    return {title: row.take(searches.ids).set_axis(searches.matrix.labels) for title, row in rows.items()}


def _figures(searches: Searches, group: int) -> dict[str, Any]:
    try:
        result = searches.result(group)
        return dict(zip(_TITLES, (result.pbo, result.prob_loss, result.dsr), strict=True))
    except Exception as error:
        return _refusal(error)


def _refusal(error: Exception) -> dict[str, Any]:
    reason = str(error) if isinstance(error, PBOError) else repr(error)
    return dict.fromkeys(_TITLES, math.nan) | {_NOTE: reason}
