"""A walk-forward in plain pandas, one window at a time. It shares no code with the package."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from tests import naive
from tests.selection.naive_rules import OF_TRADES, are_neighbours, first_highest, trade_score


def grid(seed, n_rows=240, assets=None):
    """Noise on a grid of 3 x 4 parameters, with business days."""
    levels = {"fast": [1, 2, 3], "slow": [10, 20, 30, 40]} | ({"symbol": assets} if assets else {})
    labels = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    index = pd.bdate_range("2020-01-31", periods=n_rows)
    return pd.DataFrame(naive.noise(seed, n_rows, len(labels)), index, labels)


def windows(n_rows, train, test, anchored=False):
    return [
        (np.arange(0 if anchored else start - train, start), np.arange(start, min(start + test, n_rows)))
        for start in range(train, n_rows, test)
    ]


def validate(
    returns,
    splits,
    top=1,
    metric="sharpe",
    across=None,
    require=(),
    select="best",
    trades=None,
    benchmark=None,
):
    """Figures are per row. `trades` has the columns col, exit_idx and pnl."""
    values, others = returns.to_numpy(), [name for name in returns.columns.names if name != across]

    def over_assets(each):
        each = pd.Series(each, returns.columns, dtype=float)
        return each.groupby(level=others, sort=False).mean() if across else each

    def scores(name, rows):
        if name in [*OF_TRADES, "trades"]:
            inside = trades[np.isin(trades["exit_idx"], rows)]
            found = [trade_score(name, inside["pnl"][inside["col"] == j]) for j in range(values.shape[1])]
        elif callable(name):
            found = [name(x[rows]) for x in values.T]
        else:
            market = None if benchmark is None else benchmark.to_numpy()[rows]
            found = [naive.score(name, x[rows], market) for x in values.T]
        if across and name in naive.RATIOS:
            return over_assets(np.where(values[rows].any(axis=0), found, np.nan)).fillna(0).to_numpy()
        return over_assets(found).to_numpy()

    means = returns.T.groupby(level=others, sort=False).mean().T if across else returns
    labels, found = means.columns, SimpleNamespace(trials=[], is_score=[], oos_score=[], rank=[])
    stitched, trained = [], []
    for train, test in splits:
        window, inside, outside = means.iloc[train], scores(metric, train), scores(metric, test)
        merits = np.where(window.any(), inside, np.nan)
        if select == "plateau":
            around = [[are_neighbours(labels, a, b) for b in range(len(labels))] for a in range(len(labels))]
            smooth = [pd.Series(merits[near]).mean() for near in around]
            merits = np.where(np.isnan(merits), np.nan, smooth)
        for name, least in dict(require).items():
            least = least * len(train) / len(values) if name == "trades" else least
            merits[~(scores(name, train) >= least - 1e-12)] = np.nan
        distinct = window.loc[:, window.any()].T.drop_duplicates()
        leaders = []
        while (
            len(leaders) < (top if top >= 1 else max(1, round(top * len(distinct))))
            and (merits == merits).any()
        ):
            leaders.append(first_highest(merits))
            merits[window.eq(window.iloc[:, leaders[-1]], axis=0).all()] = np.nan
        found.trials.append([labels[j] for j in leaders])
        ranks = (pd.Series(outside).rank(na_option="top").to_numpy() - 1) / (len(labels) - 1)
        for name, figures in (("is_score", inside), ("oos_score", outside), ("rank", ranks)):
            getattr(found, name).append(figures[leaders].mean() if leaders else np.nan)
        held = means.iloc[:, leaders].mean(axis=1).fillna(0)
        stitched.append(held.iloc[test])
        trained.append(held.iloc[train])
    found.returns, found.in_sample = pd.concat(stitched).sort_index(kind="stable"), pd.concat(trained)
    return found


def check(validation, expected):
    picks = validation.picks
    listed = [[] if each is None else each if isinstance(each, list) else [each] for each in picks["trial"]]
    assert listed == expected.trials
    for name in ("is_score", "oos_score", "rank"):
        np.testing.assert_allclose(picks[name], getattr(expected, name), rtol=1e-8, atol=1e-12, err_msg=name)
    assert validation.returns.index.equals(expected.returns.index)
    np.testing.assert_allclose(validation.returns, expected.returns, atol=1e-15)
