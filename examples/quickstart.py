"""Audit two searches: one with a planted edge, and moving-average crossovers on the S&P 500."""

import numpy as np
import vectorbt as vbt
from arch.data import sp500

import pbo_vbt

print("200 simulated trials, 20 of them with a true Sharpe ratio of 2.38\n")
print(pbo_vbt.regimes.planted().pbo(periods_per_year=252))

print("\n\n190 crossovers on the S&P 500, 1999 to 2018\n")
close = sp500.load()["Close"]
fast, slow = vbt.MA.run_combs(close, np.arange(10, 210, 10), r=2, short_names=["fast", "slow"])
pf = vbt.Portfolio.from_signals(close, fast.ma_crossed_above(slow), fast.ma_crossed_below(slow), fees=0.001)
print(pf.pbo())
