"""What did the next four years bring, after an audit of eight years of real prices?

    python benchmarks/real_prices.py

Six families of rules on each of skfolio's 20 stocks, in six periods. Prints the Markdown tables of
docs/what-to-expect.md. The data is not for commercial use, and all of these stocks survived to 2022.
"""

import numpy as np
import pandas as pd
import vectorbt as vbt
from corrections import USUAL
from known_truth import BREAKOUTS, CROSSOVERS, FEE, ROOT_OF_YEAR, RSI, Rule, crossovers, hold
from markdown_table import print_header, print_row
from skfolio.datasets import load_sp500_dataset

import pbo_vbt  # noqa: F401 (adds Portfolio.pbo)
from pbo_vbt.results.verdict import LEVEL

AUDITED, NEXT = 8, 4
FIRST_YEARS = range(1991, 2012, NEXT)  # 1990 only warms the indicators up.


def long_crossovers(level, fast, slow):
    return crossovers(level, fast, slow) > 0


def momentum(level, lookback, hurdle):
    """Long while the gain over `lookback` bars exceeds the hurdle."""
    gains = np.array([pd.Series(level).diff(bars) for bars in lookback])
    return gains[:, None] > hurdle[:, None]


def bands(level, window, width):
    """Long from `width` deviations under the moving average until back at it."""
    windows = [pd.Series(level).rolling(bars) for bars in window]
    gaps = np.array([(level - each.mean()) / each.std() for each in windows])[:, None]
    return hold(gaps < -width[:, None], gaps > 0)


FAMILIES = {
    "crossovers, long": Rule(long_crossovers, CROSSOVERS.parameters),
    "crossovers, long and short": CROSSOVERS,
    "breakouts": BREAKOUTS,
    "momentum": Rule(momentum, {"lookback": range(10, 241, 10), "hurdle": [-0.04, -0.02, 0, 0.02, 0.04]}),
    "RSI": RSI,
    "Bollinger bands": Rule(bands, {"window": range(5, 81, 5), "width": np.arange(0.5, 2.3, 0.25)}),
}


def simulate(close, positions, first_year, n_years):
    years = slice(str(first_year), str(first_year + n_years - 1))
    return vbt.Portfolio.from_orders(
        close[years].rename(None), positions[years], size_type="targetpercent", direction="both", fees=FEE
    )


def annual_ratio(gain, deviation):
    """0 for a trial that stayed out of the market."""
    return ROOT_OF_YEAR * gain / np.where(deviation > 0, deviation, np.inf)


def one_search(close, positions, first_year):
    result = simulate(close, positions, first_year, AUDITED).pbo()
    later = simulate(close, positions, first_year + AUDITED, NEXT).returns()
    market = close.pct_change()[later.index]
    ratios, winner = annual_ratio(later.mean(), later.std()), later[result.best]
    beyond_market = winner - market * winner.cov(market) / market.var()
    came, expected, (low, high) = ratios[result.best], result.expected_sharpe, result.sharpe_interval
    # The interval is for the true ratio. Four years measure that with an error of their own.
    error = USUAL * ROOT_OF_YEAR / len(later) ** 0.5
    return {
        "verdict": f"`{result.verdict.code}`",
        "edge test": "passed" if result.edge_p_value <= LEVEL else "not passed",
        "backtest": annual_ratio(result.best_returns.mean(), result.best_returns.std()),
        "expected": expected,
        "came": came,
        "held": annual_ratio(market.mean(), market.std()),
        "rank": (ratios.rank()[result.best] - 1) / (len(ratios) - 1),
        "alpha": annual_ratio(beyond_market.mean(), beyond_market.std()),
        "inside": low <= came <= high,
        "inside_wider": -np.hypot(expected - low, error)
        <= came - expected
        <= np.hypot(high - expected, error),
    }


def searches():
    for stock, close in load_sp500_dataset().items():
        for family, rule in FAMILIES.items():
            positions = pd.DataFrame(rule.positions(np.log(close.to_numpy())).T, close.index, rule.labels)
            for year in FIRST_YEARS:
                names = {"stock": stock, "rules": family, "audited": f"{year} to {year + AUDITED - 1}"}
                yield names | one_search(close, positions, year)


def report(found):
    titles = "backtest", "expected", "came", "holding", "rank", "alpha", "inside", "inside, widened"
    for by in ("all", "verdict", "edge test", "rules", "audited"):
        print_header(by, "searches", "stocks", *titles)
        for name, group in found.assign(all="all").groupby(by):
            mean = group.mean(numeric_only=True)
            ratios = (f"{mean[figure]:.2f}" for figure in ("backtest", "expected", "came", "held", "rank"))
            counts = str(len(group)), str(group.stock.nunique())
            print_row(
                name, *counts, *ratios, f"{mean.alpha:+.2f}", f"{mean.inside:.0%}", f"{mean.inside_wider:.0%}"
            )
    for figure in ("backtest", "expected"):
        print(
            f"\nRMSE of `{figure}` against what came: {((found[figure] - found.came) ** 2).mean() ** 0.5:.2f}"
        )


if __name__ == "__main__":
    report(pd.DataFrame(searches()))
