"""`.pbo()` on frames, on vectorbt's accessors and on Portfolios."""

from typing import Any

import pandas as pd
import vectorbt as vbt
from vectorbt.returns.accessors import ReturnsAccessor
from vectorbt.root_accessors import Vbt_DFAccessor, Vbt_SRAccessor

from pbo_vbt.audit import pbo


class _UnlessAColumn:
    """`frame.pbo` is the method, unless the frame has a column of that name, or a Series such a label."""

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        if owner is None:
            return pbo
        labels = owner.axes[-1]
        headings = labels.levels[0] if isinstance(labels, pd.MultiIndex) else labels
        if headings.dtype.kind == "O" and "pbo" in headings and "pbo" in labels:
            raise AttributeError("pbo")  # pandas then looks among the labels.
        return pbo.__get__(owner)


def attach() -> None:
    # A Series gets the method too, so that it can explain why PBO needs the whole search.
    pd.DataFrame.pbo = pd.Series.pbo = _UnlessAColumn()
    for host in (Vbt_DFAccessor, Vbt_SRAccessor, ReturnsAccessor, vbt.Portfolio):
        host.pbo = pbo
