"""CSCV straight from the paper, one split and one trial at a time. It shares no code with the package."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
from scipy import stats

OF_RETURNS = ["sharpe", "sortino", "omega", "mean", "total_return", "annualized_return", "psr"]
OF_RETURNS += ["max_drawdown", "calmar", "information_ratio", "alpha"]
BREAK_EVEN = {"omega": 1.0, "psr": 0.5}
RATIOS = {"sharpe", "sortino", "omega", "psr", "calmar"}


def noise(seed, n_rows, n_trials):
    return np.random.RandomState(seed).normal(0, 0.01, (n_rows, n_trials))


def blocks_of(splits):
    """The training blocks of each split, from its bits."""
    return [[b for b in range(splits.S) if int(bits) >> (splits.S - 1 - b) & 1] for bits in splits.bits]


def flat(x):
    return x.var() <= 1e-12 * np.mean(x**2)


def growth(x):
    return np.cumprod(np.maximum(1 + x, 0))


def drawdown(x):
    equity = np.r_[1, growth(x)]
    return (equity / np.maximum.accumulate(equity)).min() - 1


def ratio(a, b):
    return a / b if b else math.inf


def score(metric, x, market=None, risk_free=0.0, periods=1.0):
    excess = x - risk_free
    if metric in RATIOS and flat(x if metric == "calmar" else excess):
        return BREAK_EVEN.get(metric, 0.0)
    match metric:
        case "sharpe":
            return excess.mean() / excess.std(ddof=1) * periods**0.5
        case "sortino":
            return ratio(excess.mean(), np.sqrt(np.mean(np.minimum(excess, 0) ** 2))) * periods**0.5
        case "omega":
            return ratio(excess[excess > 0].sum(), -excess[excess < 0].sum())
        case "mean":
            return excess.mean() * periods
        case "total_return":
            return growth(x)[-1] - 1
        case "annualized_return":
            return growth(x)[-1] ** (periods / len(x)) - 1
        case "psr":
            sharpe, z = excess.mean() / excess.std(ddof=1), (excess - excess.mean()) / excess.std()
            spread = 1 - np.mean(z**3) * sharpe + (np.mean(z**4) - 1) / 4 * sharpe**2
            return stats.norm.cdf(sharpe * math.sqrt((len(x) - 1) / spread))
        case "information_ratio":
            return 0.0 if flat(x - market) else (x - market).mean() / (x - market).std(ddof=1)
        case "alpha":
            beta = np.cov(x, market)[0, 1] / market.var(ddof=1)
            return (1 + (excess - beta * (market - risk_free)).mean()) ** periods - 1
        case "max_drawdown":
            return drawdown(x)
        case "calmar":
            return ratio(growth(x)[-1] ** (periods / len(x)) - 1, -drawdown(x))
    return metric(x)


def cscv(returns, S, metric="sharpe", embargo=0, benchmark=None, halves=None, **settings):
    """Scores within 1e-12 of each other are ties: the twin's own rounding would otherwise break them."""
    returns = np.asarray(returns, float)
    n_rows, n_trials = returns.shape
    blocks = [block[embargo:] for block in np.split(np.arange(n_rows % S, n_rows), S)]

    def scores(chosen):
        rows = np.concatenate([blocks[b] for b in chosen])
        market = None if benchmark is None else benchmark[rows]
        return rows, np.array([score(metric, returns[rows, j], market, **settings) for j in range(n_trials)])

    found = []
    for train in itertools.combinations(range(S), S // 2) if halves is None else halves:
        (_, inside), (rows, outside) = scores(train), scores([b for b in range(S) if b not in train])
        winner = np.isclose(inside, inside.max(), rtol=1e-12, atol=0).argmax()
        tied = np.isclose(outside, outside[winner], rtol=1e-12, atol=0)
        rank = np.sum((outside < outside[winner]) & ~tied) + (tied.sum() + 1) / 2
        if metric == "max_drawdown" or callable(metric):
            lost = growth(returns[rows, winner])[-1] < 1
        else:
            lost = outside[winner] < BREAK_EVEN.get(metric, 0.0)
        found.append((winner, rank, inside[winner], outside[winner], lost))
    winners, ranks, inside, outside, lost = map(np.array, zip(*found, strict=True))
    omega = ranks / (n_trials + 1)
    logits = np.log(omega / (1 - omega))
    return SimpleNamespace(
        winners=winners,
        ranks=ranks,
        inside=inside,
        outside=outside,
        lost=lost,
        logits=logits,
        pbo=np.mean(logits <= 0),
    )


def assert_agrees(result, twin, rtol=1e-7):
    splits = result.splits
    np.testing.assert_array_equal(splits["winner"], twin.winners)
    np.testing.assert_array_equal(splits["rank"], twin.ranks)
    np.testing.assert_array_equal(result.scores.lost, twin.lost)
    np.testing.assert_allclose(result.logits, twin.logits, atol=1e-12)
    np.testing.assert_allclose(splits["is_score"], twin.inside, rtol=rtol)
    np.testing.assert_allclose(splits["oos_score"], twin.outside, rtol=rtol)
    assert result.pbo == twin.pbo
