"""The picks equal those of a plain loop, and read no later row."""

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from hypothesis import example, given, reject, settings
from hypothesis import strategies as st

import pbo_vbt
from pbo_vbt.core.metrics import METRICS
from pbo_vbt.core.scorers import SummaryScorer
from pbo_vbt.core.tree import Tree
from pbo_vbt.regimes import random_walk
from tests import naive
from tests.validation import loop

HIT_RATE = pbo_vbt.Metric(lambda r: (r > 0, r != 0), lambda n, wins, active: wins / active)
RULES = [
    {},
    {"metric": "calmar"},
    {"metric": np.median},
    {"select": "plateau"},
    {"metric": "max_drawdown", "require": {"sharpe": 0.03}},
    {"across": "symbol"},
    {"across": "symbol", "metric": "mean", "select": "plateau", "require": {"sharpe": 0.05}},
]


def audit(returns, **options):
    return pbo_vbt.pbo(returns, **{"S": 4, "periods_per_year": 1, "by": False} | options)


def grid_for(rule, seed):
    """Some trials begin idle, and two begin as copies of others."""
    returns = loop.grid(seed, assets=["A", "B"] if "across" in rule else None)
    returns.iloc[:130, [2, 3, 7]] = 0.0
    returns.iloc[:130, [8, 9]] = returns.iloc[:130, [0, 1]].to_numpy()
    returns.iloc[:130, 6] += 0.003  # Across assets, its set is idle on the other.
    return returns


def portfolio(close, entries, exits):
    return vbt.Portfolio.from_signals(close, entries, exits, fees=0.001, freq="1D")


def signals(seed, like):
    chance = pd.DataFrame(np.random.default_rng(seed).random(like.shape), like.index, like.columns)
    entries = chance < np.linspace(0.02, 0.3, like.shape[1])
    entries.iloc[0] = True
    return entries, chance > 0.8


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("top", "anchored"), [(1, False), (3, True), (0.4, False)])
def test_a_walk_forward_equals_a_plain_loop(rule, top, anchored):
    returns = grid_for(rule, 1)
    found = audit(returns, **rule).walk_forward(70, 45, anchored, top)
    expected = loop.validate(returns, loop.windows(240, 70, 45, anchored), top, **rule)
    loop.check(found, expected)
    latest = np.arange(0 if anchored else 170, 240)
    (current,) = loop.validate(returns, [(latest, latest)], top, **rule).trials
    assert found.current == ((current[0] if top == 1 else current) if current else None)


@pytest.mark.parametrize("rule", [{"metric": "profit_factor"}, {"require": {"trades": 20}}])
def test_trades_count_in_the_window_of_their_exit(rule):
    pf = portfolio(
        random_walk(240, 2).rename(None), *signals(0, loop.grid(0).set_axis(random_walk(240).index))
    )
    found = audit(pf, **rule).walk_forward(100, 50, switch_cost=0)
    expected = loop.validate(
        pf.returns(), loop.windows(240, 100, 50), trades=pf.trades.closed.records, **rule
    )
    loop.check(found, expected)
    assert found.picks["trial"].tolist() != audit(pf).walk_forward(100, 50).picks["trial"].tolist()


def test_a_users_metric_and_a_benchmark_are_replayed():
    returns, splits = loop.grid(3), loop.windows(240, 80, 40)
    expected = loop.validate(returns, splits, metric=lambda x: (x > 0).mean())
    loop.check(audit(returns, metric=HIT_RATE).walk_forward(80, 40), expected)
    options = {"metric": "information_ratio", "benchmark": returns.iloc[:, :3].mean(axis=1)}
    loop.check(audit(returns, **options).walk_forward(80, 40), loop.validate(returns, splits, **options))


@settings(max_examples=100)
@example(seed=0, rule={"across": "symbol"}, top=3, cut=100, future="idle")
@example(seed=0, rule={"select": "plateau"}, top=3, cut=100, future="idle")
@given(
    seed=st.integers(0, 10**6),
    rule=st.sampled_from([*RULES, {"metric": HIT_RATE}, {"embargo": 3}, {"screen": False}]),
    top=st.sampled_from([1, 3, 0.4]),
    cut=st.sampled_from([70, 100, 130]),
    future=st.sampled_from(["other", "idle", "copies", "ends"]),
)
def test_no_later_row_changes_an_earlier_pick(seed, rule, top, cut, future):
    """The futures make trials idle or copies over the whole history, which changes what an audit keeps."""
    first = grid_for(rule, seed)
    second = first.copy()
    if future == "other":
        second.iloc[cut:] = naive.noise(seed + 1, *second.iloc[cut:].shape) + 0.002
    elif future == "idle":
        second.iloc[cut:, [2, 3, 7]] = 0.0
    elif future == "copies":
        second.iloc[cut:, [8, 9]] = second.iloc[cut:, [0, 1]].to_numpy()
    else:
        second.iloc[cut + 35 :] = 0.0
    try:
        results = [audit(returns, **rule) for returns in (first, second)]
    except pbo_vbt.DataError:  # No trial meets the bound over the whole history.
        assert "require" in rule
        reject()
    a, b = (result.walk_forward(70, 30, top=top) for result in results)
    known = a.picks["test_start"] <= first.index[cut]
    for column in ("trial", "is_score", "train_start", "train_end"):
        pd.testing.assert_series_equal(a.picks[column][known], b.picks[column][known], check_exact=True)
    pd.testing.assert_series_equal(a.returns[: cut - 70], b.returns[: cut - 70], check_exact=True)


@pytest.mark.parametrize("rule", [{"metric": "profit_factor"}, {"require": {"trades": 12}}])
def test_no_later_price_or_trade_changes_an_earlier_pick(rule):
    close = random_walk(240, 4).rename(None)
    entries, exits = signals(1, loop.grid(0).set_axis(close.index))
    first = audit(portfolio(close, entries, exits), **rule).walk_forward(60, 10)
    entries.iloc[150:], exits.iloc[150:] = False, True
    close.iloc[150:] *= 2
    second = audit(portfolio(close, entries, exits), **rule).walk_forward(60, 10)
    assert first.picks["trial"][:10].tolist() == second.picks["trial"][:10].tolist()
    assert len(first.picks) == len(second.picks)
    assert second.current is None


def test_a_trial_that_is_idle_or_earns_interest_in_a_window_is_not_picked():
    returns = loop.grid(5) - 0.01
    returns.iloc[:100, 0] = 0.0
    returns.iloc[:100, 1] = 1e-4 + naive.noise(0, 100, 1)[:, 0] * 1e-5
    found = audit(returns).walk_forward(100, 140)
    assert found.picks["trial"][0] not in returns.columns[:2]
    assert found.picks["is_score"][0] < 0


def test_an_account_that_went_bust_in_training_is_not_picked():
    returns = loop.grid(5) - 0.003
    returns.iloc[:120, 0] += 0.04
    returns.iloc[120, 0] = -1.0
    found = audit(returns, metric="mean").walk_forward(100, 50, anchored=True)
    assert [trial == (1, 10) for trial in [*found.picks["trial"], found.current]] == [
        True,
        False,
        False,
        False,
    ]
    assert found.performance.annual_return == found.performance.max_drawdown == -1


def test_a_window_in_which_no_trial_qualifies_holds_cash():
    returns = loop.grid(6) + 0.005
    returns.iloc[60:120] -= 0.015
    found = audit(returns, require={"mean": 0.0}).walk_forward(60, 60, switch_cost=0.01)
    assert found.picks["trial"].isna().tolist() == [False, True, False]
    assert found.picks.loc[1, ["is_score", "oos_score", "rank"]].isna().all()
    np.testing.assert_array_equal(found.returns[60:120], [-0.01] + [0] * 59)
    assert (found.n_in_cash, found.n_changes) == (1, 2)


def test_copies_and_trials_that_never_trade_change_nothing():
    returns = loop.grid(7).set_axis(range(12), axis=1)
    padded = pd.concat(
        [returns, returns * (1 + 1e-15), returns[0] * 0, returns[0] * np.nan], axis=1, ignore_index=True
    )
    for top in (1, 4, 0.25):
        a, b = (audit(each).walk_forward(80, 40, top=top) for each in (returns, padded))
        pd.testing.assert_frame_equal(a.picks, b.picks)
        pd.testing.assert_frame_equal(a.yardsticks, b.yardsticks)


@pytest.mark.parametrize("assets", [None, ["A", "B"]])
def test_blank_and_unshared_rows_are_skipped(assets):
    returns, options = loop.grid(8, assets=assets), {"across": "symbol"} if assets else {}
    returns.iloc[:9, 0] = returns.iloc[-5:, 1] = returns.iloc[[30, 89, 90, 200]] = np.nan
    found = audit(returns, **options).walk_forward(80, 40)
    loop.check(found, loop.validate(returns.dropna(), loop.windows(222, 80, 40), **options))


def test_the_embargo_keeps_training_rows_away_from_the_test():
    returns = loop.grid(9)
    found = audit(returns, embargo=7).walk_forward(80, 40)
    loop.check(
        found, loop.validate(returns, [(train[:-7], test) for train, test in loop.windows(240, 80, 40)])
    )


def test_the_holdout_stays_out():
    returns = loop.grid(10)
    found, cut = audit(returns, holdout=60).walk_forward(80, 40), audit(returns[:180]).walk_forward(80, 40)
    pd.testing.assert_frame_equal(found.picks, cut.picks)
    assert found.current == cut.current
    assert "start of the holdout" in repr(found)


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0.1, 0.5, 0.9, 1.0]))
def test_the_tree_joins_as_one_piece_after_another_does(seed, n_pieces, share):
    metric = METRICS["max_drawdown"]
    summaries = np.stack(metric.of_bars(naive.noise(seed, n_pieces, 3) * 10), axis=1)
    halves = np.random.default_rng(seed).random((6, n_pieces)) < share
    expected = SummaryScorer(metric, summaries, np.ones((n_pieces, 1)), 1).joined(halves)
    np.testing.assert_allclose(Tree(summaries, metric).joined(halves), expected, rtol=1e-12)
