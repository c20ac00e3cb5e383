"""Closed forms that say how much of a Sharpe ratio to believe.

Sharpe ratios are annual, given `periods_per_year`; at its default of 1 they are per period.
Kurtosis is raw: 3 for normal returns. All assume returns that are independent over time.
"""

from pbo_vbt.sharpe.selection import (
    deflated_sharpe_ratio,
    effective_trials,
    expected_max_sharpe,
    haircut,
    min_backtest_length,
)
from pbo_vbt.sharpe.track_record import min_track_record_length, probabilistic_sharpe_ratio

__all__ = [
    "deflated_sharpe_ratio",
    "effective_trials",
    "expected_max_sharpe",
    "haircut",
    "min_backtest_length",
    "min_track_record_length",
    "probabilistic_sharpe_ratio",
]
