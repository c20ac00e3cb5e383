"""How near do `expected_sharpe`, `sharpe_interval` and `contenders` come to a known truth?

    python benchmarks/expected.py [--searches 500] [--seed 0]

Prints the Markdown tables of docs/what-to-expect.md, and exits with 1 if a bound is missed.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from corrections import CORRECTIONS, USUAL, Winner
from known_truth import FURTHER, REGIMES
from markdown_table import print_header, print_row

from pbo_vbt import pbo
from pbo_vbt.regimes import DAYS_A_YEAR

OURS = "pbo_vbt"
RULES = {OURS: {}, "calmar": {"metric": "calmar"}, "plateau": {"select": "plateau"}}
LEAST_COVERAGE, MOST_WIDTH, MOST_MEAN_RMSE, MOST_RMSE = 0.87, 2.1, 0.49, 1.15
PLAIN = "20 at 2.4"


def scored(method, truth, estimate, low, high):
    return {"method": method, "error": estimate - truth, "covers": low <= truth <= high, "width": high - low}


def one_search(regime, random):
    """A row for each method."""
    returns, truth = regime.draw(random)
    frame = pd.DataFrame(returns, columns=regime.labels)
    results = {rule: pbo(frame, periods_per_year=DAYS_A_YEAR, **options) for rule, options in RULES.items()}
    for rule, result in results.items():
        contends = result.labels.isin(result.contenders)
        audited = truth[result.positions]
        row = scored(rule, truth[result.best_position], result.expected_sharpe, *result.sharpe_interval)
        # Where several trials tie for truly best, this is the chance that a given one is held.
        yield row | {"holds": contends[audited == audited.max()].mean(), "kept": contends.mean()}

    ours = results[OURS]
    winner = Winner(returns[:, ours.positions], random)
    true, margin = truth[ours.positions[winner.best]], USUAL * winner.usual_error
    mean = ours.oos_score
    yield scored("CSCV's out-of-sample mean; the usual width", true, mean, mean - margin, mean + margin)
    for name, correct in CORRECTIONS.items():
        yield scored(name, true, *correct(winner))


def measure(n_searches, seed):
    """Means by method and regime."""
    rows = pd.DataFrame(
        row | {"regime": name}
        for number, (name, regime) in enumerate((REGIMES | FURTHER).items())
        for search in range(n_searches)
        for row in one_search(regime, np.random.default_rng([seed, number, search]))
    )
    means = rows.assign(rmse=rows.error**2).groupby(["method", "regime"], sort=False).mean()
    return means.assign(rmse=means.rmse**0.5)


def report(means):
    print_header("regime", "backtest's bias", "bias", "RMSE", "coverage", "width", "best held", "trials kept")
    for name, row in means.loc[OURS].iterrows():
        own = means.error[next(iter(CORRECTIONS)), name]
        estimate = f"{own:+.2f}", f"{row.error:+.2f}", f"{row.rmse:.2f}"
        print_row(
            name, *estimate, f"{row.covers:.1%}", f"{row.width:.2f}", f"{row.holds:.1%}", f"{row.kept:.0%}"
        )

    print_header(
        "estimate; interval", "mean RMSE", "worst RMSE", "worst bias up", "worst coverage", "mean width"
    )
    for method in means.index.unique("method"):
        every, nine = means.loc[method], means.loc[method].loc[list(REGIMES)]
        estimate = f"{nine.rmse.mean():.3f}", f"{every.rmse.max():.2f}", f"{every.error.max():+.2f}"
        title = method if method not in RULES or method == OURS else f"{OURS}, chosen by {method}"
        print_row(title, *estimate, f"{every.covers.min():.1%}", f"{nine.width.mean():.2f}")


def missed_bounds(means):
    ours, every_rule = means.loc[OURS], means.loc[list(RULES)]
    nine = ours.loc[list(REGIMES)]
    met = {
        "coverage": every_rule.covers.min() >= LEAST_COVERAGE,
        "mean width": nine.width.mean() <= MOST_WIDTH,
        "mean RMSE": nine.rmse.mean() <= MOST_MEAN_RMSE,
        "worst RMSE": ours.rmse.max() <= MOST_RMSE,
        "the best among the contenders": every_rule.holds.min() >= LEAST_COVERAGE,
        "few contenders where the truth is plain": ours.kept[PLAIN] < 0.5,
    }
    return [bound for bound, passed in met.items() if not passed]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--searches", type=int, default=500, help="seeded searches in each regime")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    means = measure(options.searches, options.seed)
    report(means)
    missed = missed_bounds(means)
    print(f"\nMissed: {', '.join(missed)}." if missed else "\nEvery bound is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
