"""Sweep 5,050 moving-average crossovers over a random walk, and ask whether the best has any skill.

    python examples/sweep.py [STORE]

With a directory for STORE the trials are kept there: interrupt the script, run it again, and it resumes.
"""

import sys

import pbo_vbt
from pbo_vbt.regimes import crossover_portfolio, random_walk

close = random_walk(2500, seed=0)


def backtest(fast, slow):
    return crossover_portfolio(close, fast, slow)


if __name__ == "__main__":
    trials = pbo_vbt.sweep(
        backtest,
        {"fast": range(2, 103), "slow": range(2, 103)},
        where=lambda fast, slow: fast < slow,
        store=sys.argv[1] if len(sys.argv) > 1 else None,
    )
    print(trials.pbo())
