"""`.pbo()` on frames, on vectorbt's accessors and on Portfolios."""

import pandas as pd
import vectorbt as vbt
from vectorbt.returns.accessors import ReturnsAccessor
from vectorbt.root_accessors import Vbt_DFAccessor, Vbt_SRAccessor

from pbo_vbt.audit import pbo


def attach() -> None:
    # A Series gets the method too, so that it can explain why PBO needs the whole search.
    pd.api.extensions.register_dataframe_accessor("pbo")(pbo.__get__)
    pd.api.extensions.register_series_accessor("pbo")(pbo.__get__)
    for host in (Vbt_DFAccessor, Vbt_SRAccessor, ReturnsAccessor, vbt.Portfolio):
        host.pbo = pbo
