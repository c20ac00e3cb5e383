"""What holding the best trial was like."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pbo_vbt.inputs.labels import as_text
from pbo_vbt.results.validation.yardsticks import Scale
from pbo_vbt.selection.grid import on_edge
from pbo_vbt.selection.scoring import Scoring


@dataclass(frozen=True)
class Winner:
    """Over every row given. Across assets, trades and exposure are the mean over them."""

    max_drawdown: float
    """Negative: a share of the peak or, for P&L, an amount."""
    trades: float
    """Closed trades. NaN where the source knows none."""
    spells: int
    """Unbroken runs of bars with a return, between bars in cash."""
    exposure: float
    """The share of bars with a position or, where positions are not known, with a return."""
    on_edge: tuple[str, ...]
    """The parameters in which it has the lowest or the highest value tried."""
    cost: float
    """Fees and slippage, as a share of the value traded. NaN where the source knows none."""
    assets: tuple[str, ...]
    """The names of the assets that `across=` chose it for."""


def describe_winner(scoring: Scoring, best: int, returns: np.ndarray, compounds: bool) -> Winner:
    search, accounts = scoring.search, scoring.reader.matrix.accounts
    returns = returns[~np.isnan(returns)]
    active, trades, cost = returns != 0, math.nan, math.nan
    positions = scoring.positions_of(best)
    exposure = active.mean()
    if accounts is not None:
        cost = float(np.mean([accounts.cost(position) for position in positions]))
        trades = len(accounts.closed_trades(positions).row) / len(positions)
        exposure = np.mean([accounts.weights(position).any(axis=1).mean() for position in positions])
    spells = int(np.count_nonzero(active[1:] > active[:-1]) + active[0])
    labels = search.matrix.labels
    labels = labels if len(search.positions) == len(labels) else labels[search.positions]
    assets = _names(scoring.reader.matrix.labels.take(positions))
    drawdown = Scale(scoring.periods, 0.0, compounds).performance(returns).max_drawdown
    return Winner(drawdown, trades, spells, float(exposure), on_edge(labels, best), cost, assets)


def _names(labels: pd.Index) -> tuple[str, ...]:
    """Of the assets, from the labels of one parameter set on each."""
    if len(labels) == 1:
        return ()
    levels = (labels.get_level_values(level) for level in range(labels.nlevels))
    varying = [values for values in levels if values.nunique(dropna=False) > 1]
    return tuple(as_text(" ".join(map(str, values))) for values in zip(*varying, strict=True))
