"""The searches inside a Portfolio or a returns accessor, as `stats()` and `plots()` see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import vectorbt as vbt
from vectorbt.utils.decorators import cached_method

from pbo_vbt.audit import pbo
from pbo_vbt.errors import NotASearchError
from pbo_vbt.inputs.link import find_selection
from pbo_vbt.reports import GroupedResult, PBOResult


@dataclass(frozen=True)
class Searches:
    """One audit of all columns. Where they are one search, its group is None."""

    audit: PBOResult | GroupedResult
    labels: pd.Index

    @classmethod
    def of(cls, host: Any, settings: dict[str, Any]) -> "Searches":
        """`settings` are those that vectorbt resolved for the call."""
        group_by = settings["group_by"]
        labels = host.wrapper.get_columns(group_by=group_by)
        if len(labels) < 2:
            raise NotASearchError(
                "PBO needs the whole search, and this is one trial. Pass column= to the full grid."
            )
        defaults = vbt.settings["returns"]
        risk_free = settings.get("risk_free", defaults["defaults"]["risk_free"])
        # A simulation's returns stay as they are. Any other frame may have been edited since the last call.
        fixed = find_selection(_returns(host, group_by)) is not None
        audit = _pbo_audit if fixed else _pbo_audit.func
        return cls(audit(host, group_by, risk_free, defaults["year_freq"]), labels)

    def result(self, group: Any) -> PBOResult:
        return self.audit[group] if isinstance(self.audit, GroupedResult) else self.audit

    def group_at(self, position: int) -> Any:
        return self.audit.group_of(position) if isinstance(self.audit, GroupedResult) else None

    def group_for(self, column: Any) -> Any:
        """The group of a column or, without one, the group with the highest PBO."""
        if not isinstance(audit := self.audit, GroupedResult):
            return None
        if column is None:
            return audit.worst
        positions = pd.Series(np.arange(len(self.labels)), self.labels)
        by_position = isinstance(column, int) and column not in self.labels
        groups = map(
            audit.group_of, np.ravel(positions.iloc[column] if by_position else positions.loc[column])
        )
        return max(groups, key=lambda group: audit[group].pbo if group in audit else -1)

    def scope(self, group: Any, column: Any) -> dict[str, str]:
        """A row that says which group the figures are for."""
        if not isinstance(self.audit, GroupedResult):
            return {}
        name = self.audit.name(group)
        if column is None:
            failed = len(self.audit.errors)
            name += f" (worst of {len(self.audit) + failed}{f'; {failed} not scored' if failed else ''})"
        return {"PBO Group": name}


@cached_method
def _pbo_audit(host: Any, group_by: Any, risk_free: float, year_freq: Any) -> PBOResult | GroupedResult:
    """vectorbt keeps this with `host`, as it keeps its own figures. `year_freq` only tells calls apart."""
    return pbo(_returns(host, group_by) if isinstance(host, vbt.Portfolio) else host, risk_free=risk_free)


def _returns(host: Any, group_by: Any) -> pd.DataFrame:
    return host.returns(group_by=group_by) if isinstance(host, vbt.Portfolio) else host.obj
