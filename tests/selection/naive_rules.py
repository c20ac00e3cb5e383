"""The selection rules in plain pandas, one split at a time. It shares no code with the package."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd

from tests import naive

OF_TRADES = ["win_rate", "profit_factor", "expectancy", "sqn"]


def trade_score(metric, pnl):
    if metric == "trades" or not len(pnl):
        return len(pnl) if metric == "trades" else np.nan
    wins, losses = pnl[pnl > 0], -pnl[pnl < 0]
    match metric:
        case "win_rate":
            return len(wins) / len(pnl)
        case "profit_factor":
            return naive.ratio(wins.sum(), losses.sum())
        case "expectancy":
            rate = len(wins) / len(pnl)
            return rate * (wins.mean() if len(wins) else 0) - (1 - rate) * (
                losses.mean() if len(losses) else 0
            )
    return len(pnl) ** 0.5 * pnl.mean() / pnl.std(ddof=1) if len(pnl) > 1 else np.nan


def are_neighbours(labels, a, b):
    for level in range(labels.nlevels):
        values = labels.get_level_values(level)
        if pd.api.types.is_numeric_dtype(values):
            ordered = sorted(set(values))
            if abs(ordered.index(values[a]) - ordered.index(values[b])) > 1:
                return False
        elif values[a] != values[b]:
            return False
    return True


def first_highest(values):
    return int(np.isclose(values, np.nanmax(values), rtol=1e-10, atol=0).argmax())


def cscv(returns, S, metric="sharpe", across=None, require=(), select="best", trades=None, periods=1.0):
    """All trials trade, and the rows divide by S. `trades` has the columns col, exit_idx and pnl."""
    require, values = dict(require), returns.to_numpy()

    def over_assets(columns):
        return columns.groupby(level=[n for n in returns.columns.names if n != across], sort=False).mean()

    def scores(name, rows):
        if name in [*OF_TRADES, "trades"]:
            inside = trades[np.isin(trades["exit_idx"], rows)]
            found = [trade_score(name, inside["pnl"][inside["col"] == j]) for j in range(values.shape[1])]
        else:
            found = [naive.score(name, x[rows], periods=periods) for x in values.T]
        found = pd.Series(found, returns.columns, dtype=float)
        return (over_assets(found) if across else found).to_numpy()

    def qualifies(rows):
        met = np.ones(len(labels), bool)
        for name, least in require.items():
            least = least * len(rows) / len(values) if name == "trades" else least
            met &= scores(name, rows) >= (-abs(least) if name == "max_drawdown" else least) - 1e-12
        return met

    def choose(rows):
        merits = own = scores(metric, rows)
        if select == "plateau":
            merits = np.array(
                [np.nanmean(own[near]) if own[i] == own[i] else np.nan for i, near in enumerate(around)]
            )
        merits = np.where(qualifies(rows), merits, np.nan)
        return None if np.isnan(merits).all() else first_highest(merits)

    series = over_assets(returns.T) if across else returns.T
    labels, points = series.index, range(len(series))
    around = [[b for b in points if are_neighbours(labels, a, b)] for a in points]
    original = [
        next(b for b in points if np.allclose(series.iloc[a], series.iloc[b], 0, 1e-14)) for a in points
    ]
    distinct, blocks, found = sorted(set(original)), np.split(np.arange(len(values)), S), []
    for train in itertools.combinations(range(S), S // 2):
        test = np.concatenate([blocks[b] for b in range(S) if b not in train])
        winner = choose(np.concatenate([blocks[b] for b in train]))
        if winner is None:
            found.append((None, 1, np.nan, False))
            continue
        outside = scores(metric, test)
        field, own = np.nan_to_num(outside[distinct], nan=-1e300), np.nan_to_num(outside[winner], nan=-1e300)
        tied = np.isclose(field, own, rtol=1e-10, atol=0)
        rank = np.sum((field < own) & ~tied) + (tied.sum() + 1) / 2
        found.append((labels[original[winner]], rank, outside[winner], not qualifies(test)[winner]))
    winners, ranks, outside, broke = zip(*found, strict=True)
    best = choose(np.arange(len(values)))
    return SimpleNamespace(
        winners=list(winners),
        ranks=ranks,
        outside=outside,
        broke=np.mean(broke),
        pbo=np.mean(np.array(ranks) <= (len(distinct) + 1) / 2),
        best=None if best is None else labels[best],
    )


def assert_agrees(result, twin):
    assert list(result.splits["winner"]) == twin.winners
    np.testing.assert_array_equal(result.splits["rank"], twin.ranks)
    np.testing.assert_allclose(result.splits["oos_score"], twin.outside, rtol=1e-7, atol=1e-12)
    assert (result.pbo, result.best) == (twin.pbo, twin.best)
    assert (result.broke_bound, result.unqualified) == (
        twin.broke,
        twin.winners.count(None) / len(twin.winners),
    )
