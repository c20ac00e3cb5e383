"""How often is p <= 0.05 on searches with no skill, and on searches with a planted edge?

    python benchmarks/calibration.py [--matrices 1000] [SCENARIO ...]

A scenario is SEARCH:METRIC:S, such as garch:sortino:8. With none, all of docs/calibration.md is run.
Prints a Markdown table, and exits with 1 if a scenario misses its bound.
"""

import argparse
import itertools
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import binomtest

from pbo_vbt import pbo, regimes
from pbo_vbt.core.metrics import METRICS
from pbo_vbt.regimes import DEVIATION
from pbo_vbt.results.verdict import LEVEL

MOST_FALSE_ALARMS, LEAST_POWER = 0.07, 0.60
ROWS, TRIALS = 480, 32
FAST, SLOW = zip(*itertools.product(range(2, 15, 4), range(18, 61, 6)), strict=True)
WARM_UP = max(SLOW)


def normal(seed):
    return regimes.null(ROWS, TRIALS, seed).to_numpy()


def garch(seed):
    """Long-short crossovers on GARCH(1, 1) prices with t(5) shocks: fat tails and clustered risk."""
    shocks = np.random.default_rng(seed).standard_t(5, WARM_UP + ROWS) * np.sqrt(3 / 5)
    variances = itertools.accumulate(shocks[:-1], lambda v, z: 0.02 + (0.08 * z * z + 0.9) * v, initial=1)
    return _crossovers(DEVIATION * shocks * np.sqrt(list(variances)), direction="both")


def long_only(seed):
    """Crossovers that earn a rising market's drift while they hold it, and cannot time it."""
    return _crossovers(np.random.default_rng(seed).normal(0.0004, DEVIATION, WARM_UP + ROWS), "longonly")


def autocorrelated(seed):
    return lfilter([1], [1, -0.3], normal(seed), axis=0)


def skewed(seed):
    """Many small gains and a few large losses: a skew of -2 and a mean of 0."""
    return DEVIATION * (1 - np.random.default_rng(seed).exponential(size=(ROWS, TRIALS)))


def sparse(seed):
    """Each trial is in the market on one bar in twenty."""
    return normal(seed) * (np.random.default_rng([seed, 2]).random((ROWS, TRIALS)) < 0.05)


def three(seed):
    return normal(seed)[:, :3]


def planted(seed):
    """The one search with skill, at the size of the paper."""
    return regimes.planted(0.06, seed=seed).to_numpy()


def _crossovers(market, direction):
    close = pd.Series(100 * np.cumprod(1 + market))
    return regimes.crossover_portfolio(close, FAST, SLOW, direction=direction).returns().to_numpy()[WARM_UP:]


NO_SKILL = {make.__name__: make for make in (normal, garch, long_only, autocorrelated, skewed, sparse, three)}
SEARCHES = NO_SKILL | {"planted": planted}


class Scenario(NamedTuple):
    search: str
    metric: str = "sharpe"
    S: int = 16

    def audit(self, seed):
        returns, benchmark = SEARCHES[self.search](seed), None
        if METRICS[self.metric].needs_benchmark:
            benchmark = np.random.default_rng([seed, 3]).normal(0, DEVIATION, len(returns))
        return pbo(returns, self.S, self.metric, benchmark=benchmark, periods_per_year=regimes.DAYS_A_YEAR)

    def within_bound(self, share):
        return share <= MOST_FALSE_ALARMS if self.search in NO_SKILL else share >= LEAST_POWER


SCENARIOS = [
    *(Scenario(search) for search in NO_SKILL),
    *(Scenario(search, S=S) for S in (4, 8) for search in ("normal", "garch")),
    *(Scenario(search, m) for m in ("sortino", "calmar") for search in ("normal", "garch", "skewed")),
    *(
        Scenario("normal", metric)
        for metric in METRICS
        if metric not in ("sharpe", "sortino", "calmar") and not METRICS[metric].of_trades
    ),
    Scenario("planted"),
]


def report(scenario, n_matrices):
    """Print the scenario's row, and return whether it is within its bound."""
    results = map(scenario.audit, range(n_matrices))
    pbos, p_values = np.transpose([(result.pbo, result.p_value) for result in results])
    alarms = binomtest(np.count_nonzero(p_values <= LEVEL), n_matrices)
    low, high = alarms.proportion_ci()
    passed = scenario.within_bound(alarms.statistic)
    print(
        f"| {scenario.search} | {scenario.metric} | {scenario.S} | {pbos.mean():.2f} ± {pbos.std():.2f} "
        f"| {alarms.statistic:.1%} | {low:.1%} to {high:.1%} | {'met' if passed else '**missed**'} |",
        flush=True,
    )
    return passed


def scenario(name):
    search, metric, S = name.split(":")
    if search not in SEARCHES or metric not in METRICS:
        raise argparse.ArgumentTypeError(
            f"{name}: choose a search from {', '.join(SEARCHES)} and a metric from {', '.join(METRICS)}"
        )
    return Scenario(search, metric, int(S))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", type=scenario, default=SCENARIOS, metavar="SCENARIO")
    parser.add_argument("--matrices", type=int, default=1000, help="seeded searches in each scenario")
    options = parser.parse_args(arguments)
    print("| search | metric | S | PBO | p <= 0.05 | 95% interval | bound |\n|---|---|--:|--:|--:|--:|---|")
    missed = [each for each in options.scenarios if not report(each, options.matrices)]
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
