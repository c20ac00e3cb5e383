"""Did a parameter search find skill or luck? The Probability of Backtest Overfitting for vectorbt.

Importing this package adds `.pbo()` to frames and Portfolios, and PBO rows to their `stats()`.
"""

from pbo_vbt import plugin, regimes, sharpe
from pbo_vbt.audit import pbo
from pbo_vbt.core.metric import Metric
from pbo_vbt.errors import (
    DataError,
    NotASearchError,
    OptionError,
    PBOError,
    ReturnsUnavailableError,
    StoreError,
    SweepError,
)
from pbo_vbt.files import read
from pbo_vbt.reports import GroupedResult, PBOResult
from pbo_vbt.trials import Trials, record, sweep
from pbo_vbt.validation import Validation
from pbo_vbt.version import __version__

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
    "Validation",
    "__version__",
    "pbo",
    "plugin",
    "read",
    "record",
    "regimes",
    "sharpe",
    "sweep",
]
