"""Did a parameter search find skill or luck? The Probability of Backtest Overfitting for vectorbt.

Importing this package adds `.pbo()` to frames and Portfolios, and PBO rows to their `stats()`.
"""

import sys
from pathlib import Path

from pbo_vbt.errors import (
    DataError,
    NotASearchError,
    OptionError,
    PBOError,
    ReturnsUnavailableError,
    StoreError,
    SweepError,
)

# The command has nothing to attach to, and loading vectorbt would cost it seconds.
if Path(sys.argv[0] if sys.argv else "").stem != "pbo-vbt":
    from pbo_vbt import plugin, regimes, sharpe
    from pbo_vbt.audit import pbo
    from pbo_vbt.core.metric import Metric
    from pbo_vbt.reports import GroupedResult, PBOResult
    from pbo_vbt.trials import Trials, record, sweep

__all__ = [
    "DataError",
    "GroupedResult",
    "Metric",
    "NotASearchError",
    "OptionError",
    "PBOError",
    "PBOResult",
    "ReturnsUnavailableError",
    "StoreError",
    "SweepError",
    "Trials",
    "pbo",
    "plugin",
    "record",
    "regimes",
    "sharpe",
    "sweep",
]
