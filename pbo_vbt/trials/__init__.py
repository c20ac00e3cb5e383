"""Keep the returns of every variant tried: a store, a recorder and a sweep."""

from pbo_vbt.trials.collection import Trials
from pbo_vbt.trials.recorder import record
from pbo_vbt.trials.sweeper import sweep

__all__ = ["Trials", "record", "sweep"]
