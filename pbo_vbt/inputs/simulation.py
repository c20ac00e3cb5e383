"""What an audit needs from a Portfolio, kept without the Portfolio."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.inputs.accounts import Orders, SelectedAccounts
from pbo_vbt.inputs.frames import COPY_ON_WRITE, from_frame
from pbo_vbt.inputs.model import Benchmark, Matrix
from pbo_vbt.inputs.portfolio import end_at_ruin, ruin_rows, stated_freq


@dataclass(frozen=True, eq=False)
class Simulation:
    returns: pd.DataFrame
    """As the Portfolio gave them. Later edits of that frame do not reach this one."""
    orders: Orders
    wrapper: Any
    """The Portfolio's index and frequency."""

    @classmethod
    def of(cls, portfolio: Any, returns: pd.DataFrame, group_by: Any = None) -> "Simulation":
        own = pd.DataFrame(returns, copy=not COPY_ON_WRITE)
        return cls(own, Orders.of(portfolio, group_by), portfolio.wrapper)

    def to_matrix(self, frame: pd.DataFrame, rows: np.ndarray, trials: np.ndarray, screen: bool) -> Matrix:
        """`frame` holds the given rows and trials of the returns."""
        values = self.returns.to_numpy()
        ruin = ruin_rows(values) if screen else np.full(values.shape[1], len(values))
        if (ruined := ruin[trials] <= rows.max(initial=-1)).any():
            ended = end_at_ruin(values[:, trials])[0]
            frame = pd.DataFrame(ended[rows], frame.index, frame.columns, copy=False)
        held, _, name = self.orders.prices.buy_and_hold()
        ids, used = pd.factorize(self.orders.prices.ids[trials])
        return replace(
            from_frame(frame),
            freq=stated_freq(self.wrapper),
            price_ids=ids,
            benchmark=Benchmark(held[:, used][rows], ids, name),
            accounts=SelectedAccounts(self.orders, rows, trials, ruin),
            ruined=ruined,
        )
