"""Links `pf.returns()` to its simulation, and passes the link on when rows or columns are selected."""

import functools
from collections.abc import Callable
from typing import Any

import pandas as pd
import vectorbt as vbt

from pbo_vbt.inputs.link import LINK
from pbo_vbt.inputs.simulation import Simulation

# As pandas names them to `__finalize__`. Slices and masks have no name.
_SELECTIONS = {None, "take", "copy", "reindex", "sort_index", "sort_values", "rename", "fillna", "astype"}


def attach() -> None:
    vbt.Portfolio.returns = _linking(vbt.Portfolio.returns)
    # `attrs` would do this unaided, but is saved to files, and would keep the simulation alive in every sum.
    pd.DataFrame.__finalize__ = _passing_on(pd.DataFrame.__finalize__)


def _linking(returns: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(returns)
    def linked_returns(self: Any, *args: Any, **kwargs: Any) -> Any:
        frame = returns(self, *args, **kwargs)
        if isinstance(frame, pd.DataFrame) and frame.size and LINK not in vars(frame):
            vars(frame)[LINK] = Simulation.of(self, frame, args[0] if args else kwargs.get("group_by"))
        return frame

    return linked_returns


def _passing_on(finalize: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(finalize)
    def finalize_with_link(self: Any, other: Any, method: str | None = None, **kwargs: Any) -> Any:
        if type(other) is pd.DataFrame and LINK in other.__dict__ and method in _SELECTIONS:
            self.__dict__[LINK] = other.__dict__[LINK]
        return finalize(self, other, method, **kwargs)

    return finalize_with_link
