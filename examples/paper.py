"""Reproduce the calibration study of PBO, and print the figures beside the published ones.

    python examples/paper.py

The study's seeds are not at hand, so a match means within sampling error: the script exits with 1 if a PBO,
a Sharpe ratio or a probability of loss is more than 3 standard errors from the published one. Slopes are
shown and not checked: the study's -0.20 for the null does not reproduce.

E. Soloviov (2026), "How Overfit Is Your Search? A Controlled Study of the Probability of Backtest
Overfitting".
"""

import itertools
import sys
from functools import partial

import numpy as np
import pandas as pd

import pbo_vbt
from pbo_vbt import regimes

MATRICES = 60
# The study's sweep lies up to 2 standard errors from the long-run means, so ours needs less noise.
SWEEP_MATRICES = 360
TOLERANCE = 3
PBO, IS, OOS, LOSS, SLOPE = "PBO", "in-sample Sharpe", "out-of-sample Sharpe", "probability of loss", "slope"
BEST, MEDIAN_OOS, MEDIAN_LOGIT = "best in-sample Sharpe", "median out-of-sample Sharpe", "median logit"

REGIMES = {
    "null": (regimes.null, {PBO: 0.476, IS: 1.98, OOS: 0.06, LOSS: 0.48, SLOPE: -0.20}),
    "planted": (regimes.planted, {PBO: 0.001, IS: 3.73, OOS: 2.34, LOSS: 0.00, SLOPE: -0.52}),
    "crossover": (regimes.crossover, {PBO: 0.463, IS: 0.97, OOS: 0.04, LOSS: 0.47, SLOPE: -0.95}),
}
SWEEP = {
    0.00: {PBO: 0.518, OOS: -0.05},
    0.03: {PBO: 0.435, OOS: 0.19},
    0.06: {PBO: 0.205, OOS: 0.81},
    0.10: {PBO: 0.028, OOS: 1.65},
    0.15: {PBO: 0.001, OOS: 2.48},
    0.20: {PBO: 0.000, OOS: 3.29},
}
ONE_GRID = {PBO: 0.573, BEST: 2.33, MEDIAN_OOS: -0.22, LOSS: 0.63, SLOPE: -0.92, MEDIAN_LOGIT: -0.25}


def audit(search):
    result = pbo_vbt.pbo(search, S=16, periods_per_year=regimes.DAYS_A_YEAR)
    return {
        PBO: result.pbo,
        IS: result.is_score,
        OOS: result.oos_score,
        LOSS: result.prob_loss,
        SLOPE: result.slope,
        BEST: result.scores.in_sample.max(),
        MEDIAN_OOS: np.median(result.scores.out_of_sample),
        MEDIAN_LOGIT: np.median(result.logits),
    }


def simulate(regime, seeds):
    """One row of figures for each seeded search."""
    return pd.DataFrame([audit(regime(seed=seed)) for seed in seeds])


def compare(runs, published):
    """The mean of each figure over the runs, beside the study's mean over its own matrices."""
    published = pd.Series(published)
    mean, deviation = runs[published.index].mean(), runs[published.index].std()
    # Both means are uncertain, and the published one is rounded too.
    error = deviation * np.sqrt(1 / len(runs) + 1 / MATRICES)
    rounding = np.where(published.index == PBO, 0.0005, 0.005)
    close = (mean - published).abs() <= TOLERANCE * error + rounding
    match = close.map({True: "yes", False: "NO"}).mask(published.index == SLOPE, "not checked")
    columns = {"published": published, "here": mean, "deviation": deviation, "s.e. of gap": error}
    return pd.DataFrame(columns | {"match": match})


def show(title, table):
    print(f"{title}\n\n{table.to_string(float_format='{:.3f}'.format)}\n", flush=True)


def main():
    seeds = itertools.count()

    runs = {
        name: simulate(regime, itertools.islice(seeds, MATRICES)) for name, (regime, _) in REGIMES.items()
    }
    three = pd.concat({name: compare(runs[name], published) for name, (_, published) in REGIMES.items()})
    show(f"Three regimes: means of {MATRICES} matrices, and the deviation between matrices", three)

    same_noise = list(itertools.islice(seeds, SWEEP_MATRICES))
    edges = {edge: simulate(partial(regimes.planted, edge), same_noise) for edge in SWEEP}
    sweep = pd.concat({f"edge {edge:.2f}": compare(edges[edge], SWEEP[edge]) for edge in SWEEP})
    show(f"A true daily Sharpe ratio planted in 20 of 200 trials: means of {SWEEP_MATRICES} matrices", sweep)

    grids = runs["crossover"][list(ONE_GRID)]
    detail = {"published": ONE_GRID, "here": grids.iloc[0], "lowest": grids.min(), "highest": grids.max()}
    show(
        f"One crossover grid, on another walk than the study's, and the range of all {MATRICES}",
        pd.DataFrame(detail),
    )

    misses = (pd.concat([three, sweep])["match"] == "NO").sum()
    print(f"Checked figures outside sampling error ({TOLERANCE} standard errors): {misses}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
