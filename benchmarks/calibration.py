"""How often do searches without skill pass, and how often is a real edge found?

    python -m benchmarks.calibration [--searches 1000] [--only WORD] [TABLE ...]

Prints the tables of docs/calibration.md, and exits with 1 if a share misses its bound.
"""

import argparse
import functools
import gc
import itertools
import sys
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import searches
from benchmarks.searches import NO_SKILL, Grid
from pbo_vbt import pbo
from pbo_vbt.core.metrics import METRICS
from pbo_vbt.regimes import DAYS_A_YEAR, DEVIATION
from pbo_vbt.results.verdict import LEVEL, SENTENCES

SEEDS_AT_ONCE = 20


class Share(NamedTuple):
    """The share of searches that pass a test, through a Portfolio or through a bare frame."""

    test: str
    """A verdict's code, or the name of a p-value."""
    bare: bool = False

    def passes(self, result):
        if self.test in SENTENCES:
            return result.verdict.code == self.test
        return getattr(result, self.test) <= LEVEL

    def __str__(self):
        return f"`{self.test}`{', bare' * self.bare}"


P_VALUE, EDGE, HOLDS_UP = Share("p_value"), Share("edge_p_value"), Share("holds_up")
BOTH_SOURCES = [EDGE, HOLDS_UP, EDGE._replace(bare=True), HOLDS_UP._replace(bare=True)]
MOST_FALSE_ALARMS = {"p_value": 0.07, "edge_p_value": 0.07, "holds_up": 0.05}


class Row(NamedTuple):
    title: str
    searches: list
    """Functions from a seed to a matrix, or grids. Each gives one figure in every cell."""
    options: Mapping = {}
    least_power: Mapping | None = None
    """For a search with skill: the bound on each share that has one."""

    def within_bound(self, share, value):
        if self.least_power is None:
            return value <= MOST_FALSE_ALARMS[share.test]
        return value >= self.least_power.get(share, 0)


def measure(search, shares, n_searches, first_seed=0, **options):
    """Each share's value over the first `n_searches` seeds that give a result."""
    passed = {share: [] for share in shares}
    audit = _audit_grids if isinstance(search, Grid) else _audit_matrices
    step = min(SEEDS_AT_ONCE, n_searches)
    for first in itertools.count(first_seed, step):
        results = functools.cache(audit(search, range(first, first + step), options))
        for share in shares:
            passed[share] += map(share.passes, results(share.bare))
        if min(map(len, passed.values())) >= n_searches:
            return {share: np.mean(passed[share][:n_searches]) for share in shares}


def _audit_matrices(search, seeds, options):
    """A function that gives the results, from the matrices as they are or from bare frames."""
    matrices = {seed: search(seed) for seed in seeds}

    def audit(seed, returns):
        benchmark = None
        if METRICS[options.get("metric", "sharpe")].needs_benchmark:
            benchmark = np.random.default_rng([seed, 3]).normal(0, DEVIATION, len(returns))
        return pbo(returns, benchmark=benchmark, periods_per_year=DAYS_A_YEAR, **options)

    return lambda bare: [
        audit(seed, _bare(returns) if bare else returns) for seed, returns in matrices.items()
    ]


def _audit_grids(grid, seeds, options):
    """A function that gives the results, from the Portfolio or from bare frames."""
    gc.collect()  # A Portfolio lives until a collection.
    portfolio = grid.portfolio(seeds)

    def results(bare):
        if bare:
            return [
                _bare(portfolio.returns().xs(seed, axis=1, level="seed")).pbo(**options) for seed in seeds
            ]
        grouped = portfolio.pbo(by="seed", **options)
        # A search in which no trial meets the bounds is refused. Any other refusal stops the benchmark.
        return [grouped[seed] for seed in (grouped if "require" in options else seeds)]

    return results


def _bare(returns):
    """The same values and labels with no link to a Portfolio, as if read from a file."""
    frame = pd.DataFrame(returns)
    return pd.DataFrame(frame.to_numpy(), frame.index, frame.columns)


def _luck_rows():
    scenarios = [
        *((name, "sharpe", 16) for name in NO_SKILL),
        *itertools.product(["normal", "garch"], ["sharpe"], [4, 8]),
        *itertools.product(["normal", "garch", "skewed"], ["sortino", "calmar"], [16]),
        *(("normal", name, 16) for name, metric in METRICS.items() if not metric.of_trades),
    ]
    for name, metric, S in dict.fromkeys(scenarios):
        yield Row(f"{name}, {metric}, S = {S}", [NO_SKILL[name]], {"metric": metric, "S": S})
    yield Row("planted (skill), sharpe, S = 16", [searches.planted], least_power={P_VALUE: 0.6})


def _edge_rows():
    for name, search in (NO_SKILL | {"rare_losses": searches.rare_losses, "short": searches.short}).items():
        yield Row(name, [search])
    yield Row("planted (skill)", [searches.planted], least_power={EDGE: 0.55})
    yield Row("trending (skill)", [searches.TRENDING], least_power={EDGE: 0.9})


def _grid_rows():
    rules = searches.rsi, searches.bollinger, searches.donchian, searches.crossover
    directions = {"long-only": "longonly", "long-short": "both"}
    for rule, side, prices in itertools.product(rules, directions, [searches.drifting, searches.shuffled]):
        grids = [Grid(rule, prices, directions[side], fees) for fees in (0, 0.001, 0.003)]
        yield Row(f"{rule.__name__}, {side}, {prices.__name__}", grids)
    grids = [Grid(searches.donchian, searches.drifting, "both", fees, size=1) for fees in (0, 0.001, 0.003)]
    yield Row("donchian, long-short, fixed size, drifting", grids)


def _rule_rows():
    crossover, rsi = (
        Grid(searches.crossover, searches.driftless, "both"),
        Grid(searches.rsi, searches.driftless),
    )
    across, trades, plateau = {"across": "symbol"}, {"require": {"trades": 12}}, {"select": "plateau"}
    yield Row("across", [crossover._replace(n_assets=3)], across)
    yield Row("require trades", [crossover, rsi], trades)
    yield Row("require drawdown", [rsi], {"require": {"max_drawdown": -0.2}})
    yield Row("plateau", [crossover, rsi], plateau)
    yield Row("across, require trades, plateau", [rsi._replace(n_assets=2)], across | trades | plateau)


def _trade_rows():
    grids = [
        Grid(searches.stops, searches.driftless),
        Grid(searches.stops, searches.drifting),
        Grid(searches.rsi, searches.drifting, fees=0.001),
    ]
    return [Row(name, grids, {"metric": name}) for name, metric in METRICS.items() if metric.of_trades]


TABLES = {
    "luck": ([P_VALUE], _luck_rows),
    "edge": (BOTH_SOURCES, _edge_rows),
    "grids": (BOTH_SOURCES, _grid_rows),
    "rules": ([P_VALUE, HOLDS_UP], _rule_rows),
    "trades": ([HOLDS_UP], _trade_rows),
}


def report(row, shares, n_searches):
    """Print the row, in percent, and return whether all of it is within its bounds."""
    values = [measure(search, shares, n_searches, **row.options) for search in row.searches]
    cells = [" / ".join(f"{100 * each[share]:.1f}" for each in values) for share in shares]
    met = all(row.within_bound(*pair) for each in values for pair in each.items())
    print("|", " | ".join([row.title, *cells, "met" if met else "**missed**"]), "|", flush=True)
    return met


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; all by default")
    parser.add_argument("--searches", type=int, default=1000, help="seeded searches behind each figure")
    parser.add_argument("--only", default="", metavar="WORD", help="only the rows whose title has this")
    options = parser.parse_args(arguments)
    if unknown := set(options.tables) - TABLES.keys():
        parser.error(f"{min(unknown)} is no table. Choose from {', '.join(TABLES)}.")
    met = []
    for shares, rows in map(TABLES.get, options.tables or TABLES):
        print(
            "\n| search |", " | ".join(map(str, shares)), "| bound |\n|---|" + "--:|" * len(shares) + "---|"
        )
        met += [report(row, shares, options.searches) for row in rows() if options.only in row.title]
    return 0 if all(met) else 1


if __name__ == "__main__":
    gc.freeze()  # Collections then skip what the imports made.
    sys.exit(main())
