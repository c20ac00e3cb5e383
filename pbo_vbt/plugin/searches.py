"""The searches inside a Portfolio or a returns accessor, as `stats()` and `plots()` see them."""

import math
from typing import Any

import numpy as np
import pandas as pd
import vectorbt as vbt

from pbo_vbt.audit import _audit_search
from pbo_vbt.errors import DataError, NotASearchError
from pbo_vbt.inputs.groups import find_groups
from pbo_vbt.inputs.labels import describe, label_at
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.inputs.sources import from_portfolio, to_matrix
from pbo_vbt.options import Options
from pbo_vbt.reports import PBOResult
from pbo_vbt.selection.criteria import Criteria


class Searches:
    """Audits each group once, and only when it is asked for."""

    def __init__(self, matrix: Matrix, options: Options) -> None:
        self.matrix, self._options = matrix, options
        self._groups = find_groups(self.matrix, None)
        self.ids = np.zeros(len(matrix.labels), int) if self._groups is None else self._groups.ids
        self._results: dict[int, PBOResult] = {}

    @classmethod
    def of(cls, host: Any, settings: dict[str, Any]) -> "Searches":
        """`settings` are those that vectorbt resolved for the call."""
        group_by = settings["group_by"]
        if len(host.wrapper.get_columns(group_by=group_by)) < 2:
            raise NotASearchError(
                "PBO needs the whole search, and this is one trial. Pass column= to the full grid."
            )
        source = from_portfolio(host, group_by=group_by) if isinstance(host, vbt.Portfolio) else host
        risk_free = settings.get("risk_free", vbt.settings["returns"]["defaults"]["risk_free"])
        return cls(to_matrix(source), Options(risk_free=risk_free))

    def __len__(self) -> int:
        return 1 if self._groups is None else len(self._groups.keys)

    def result(self, group: int) -> PBOResult:
        if group not in self._results:
            self._results[group] = _audit_search(
                self.matrix,
                np.flatnonzero(self.ids == group),
                self._options,
                Criteria.of(self._options),
                None,
                self.matrix,
            )
        return self._results[group]

    def group_for(self, column: Any) -> int:
        """The group of a column or, without one, the group with the highest PBO."""
        groups = np.arange(len(self))
        if column is not None and len(self) > 1:
            labels = self.matrix.labels
            ids = pd.Series(self.ids, labels)
            groups = np.unique(
                ids.iloc[column] if isinstance(column, int) and column not in labels else ids.loc[column]
            )
        return int(groups[0] if len(groups) == 1 else max(groups.tolist(), key=self._pbo))

    def scope(self, group: int, column: Any) -> dict[str, str]:
        """A row that says which group the figures are for."""
        if self._groups is None:
            return {}
        name = describe(self._groups.keys.names, label_at(self._groups.keys, group))
        if column is None:
            failed = len(self) - len(self._results)
            name += f" (worst of {len(self)}{f'; {failed} not scored' if failed else ''})"
        return {"PBO Group": name}

    def _pbo(self, group: int) -> float:
        try:
            return self.result(group).pbo
        except DataError:
            return -math.inf
