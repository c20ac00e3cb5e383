"""Trades, positions and costs, worked out from a Portfolio's orders when they are asked for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pbo_vbt.inputs.model import ClosedTrades
from pbo_vbt.inputs.prices import Prices

_BUY = 0  # vectorbt's OrderSide.Buy


@dataclass(frozen=True)
class Orders:
    """What a Portfolio traded. Trials and rows are numbered as in its `returns()`."""

    records: np.ndarray
    """vectorbt's order records."""
    prices: Prices
    init_cash: np.ndarray
    """For each trial."""
    trades_type: int

    @classmethod
    def of(cls, portfolio: Any, group_by: Any = None) -> "Orders":
        init_cash = np.atleast_1d(portfolio.get_init_cash(group_by=group_by))
        return cls(portfolio.order_records, Prices.of(portfolio, group_by), init_cash, portfolio.trades_type)

    def closed_trades(self, trials: np.ndarray) -> ClosedTrades:
        """As `pf.trades.closed`. Here `trial` is the number in the Portfolio."""
        from vectorbt.portfolio import enums, nb
        from vectorbt.records.nb import col_map_nb

        bounds = self.prices.bounds
        owners = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        records = self.records[np.isin(owners, trials)[self.records["col"]]]
        # Only open trades read the prices.
        close = np.broadcast_to(np.nan, (len(self.prices.close), len(owners)))
        by_entry = self.trades_type == enums.TradesType.EntryTrades
        match = nb.get_entry_trades_nb if by_entry else nb.get_exit_trades_nb
        trades = match(records, close, col_map_nb(records["col"], len(owners)))
        if self.trades_type == enums.TradesType.Positions:
            trades = nb.get_positions_nb(trades, col_map_nb(trades["col"], len(owners)))
        trades = trades[trades["status"] == enums.TradeStatus.Closed]
        return ClosedTrades(owners[trades["col"]], trades["exit_idx"], trades["pnl"])

    def weights(self, trial: int) -> np.ndarray:
        """Rows x all assets of the Portfolio."""
        close, (records, assets, sizes) = self.prices.close, self._of_trial(trial)
        flows = np.zeros(close.shape)
        np.add.at(flows, (records["idx"], assets), sizes)
        units = flows.cumsum(axis=0)
        units[np.abs(units) < 1e-9 * np.abs(flows)] = 0  # Rounding, left by the order that closes a position.
        units = np.take_along_axis(units, _last_order(flows), axis=0)
        held = np.where(units == 0, 0, units * close)
        spent = np.bincount(records["idx"], sizes * records["price"] + records["fees"], len(close))
        with np.errstate(all="ignore"):
            return held / (self.init_cash[trial] - spent.cumsum() + held.sum(axis=1))[:, None]

    def cost(self, trial: int) -> float:
        records, assets, sizes = self._of_trial(trial)
        if not len(records):
            return 0.0
        gaps = np.sign(sizes) * (records["price"] / self.prices.close[records["idx"], assets] - 1)
        # Slippage is the same gap from the close on most orders. Fills at the open or at a stop have others.
        usual = np.sort(gaps)[len(gaps) // 2]
        slippage = usual if usual > 0 and np.isclose(gaps, usual, rtol=1e-6).sum() > len(gaps) / 2 else 0
        return float(records["fees"].sum() / (records["size"] * records["price"]).sum() + slippage)

    def _of_trial(self, trial: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its order records, their assets, and their sizes, negative for sales."""
        first, end = self.prices.bounds[trial : trial + 2]
        records = self.records[(self.records["col"] >= first) & (self.records["col"] < end)]
        sizes = np.where(records["side"] == _BUY, records["size"], -records["size"])
        return records, self.prices.assets[records["col"]], sizes


@dataclass(frozen=True)
class SelectedAccounts:
    """The `Accounts` of a matrix that holds some rows and trials of a Portfolio, in any order."""

    orders: Orders
    rows: np.ndarray
    trials: np.ndarray
    ruin: np.ndarray
    """For each trial of the Portfolio, the row on which it went bust, or else the number of rows."""

    def closed_trades(self, positions: np.ndarray) -> ClosedTrades:
        asked = self.trials[positions]
        trial, row, pnl = self.orders.closed_trades(asked)
        places = np.full(len(self.orders.prices.close), -1)
        places[self.rows] = np.arange(len(self.rows))
        kept = (places[row] >= 0) & (row <= self.ruin[trial])
        trial, row, pnl = trial[kept], places[row[kept]], pnl[kept]
        # The trades are sorted by trial, and a trial may have been selected twice.
        starts, ends = np.searchsorted(trial, [asked, asked + 1])
        counts = ends - starts
        picks = np.arange(counts.sum()) + np.repeat(ends - counts.cumsum(), counts)
        return ClosedTrades(np.repeat(np.arange(len(asked)), counts), row[picks], pnl[picks])

    def weights(self, position: int) -> np.ndarray:
        trial = self.trials[position]
        weights = self.orders.weights(trial)
        weights[self.ruin[trial] :] = 0
        return weights[self.rows]

    def cost(self, position: int) -> float:
        return self.orders.cost(self.trials[position])

    def init_cash(self, positions: np.ndarray) -> np.ndarray:
        return self.orders.init_cash[self.trials[positions]]

    def at_rows(self, rows: np.ndarray | slice) -> "SelectedAccounts":
        return replace(self, rows=self.rows[rows])


def _last_order(flows: np.ndarray) -> np.ndarray:
    """For each cell of rows x assets, the latest row with an order, or else 0."""
    return np.maximum.accumulate(np.where(flows != 0, np.arange(len(flows))[:, None], 0), axis=0)
