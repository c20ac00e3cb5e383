import numpy as np
import pandas as pd
import pytest

from pbo_vbt import regimes
from pbo_vbt.errors import DataError, OptionError


def next_bar_returns(close, fast, slow):
    prices, earned = close.to_numpy(), np.zeros(len(close))
    for bar in range(max(fast, slow), len(prices)):
        position = np.sign(prices[bar - fast : bar].mean() - prices[bar - slow : bar].mean())
        earned[bar] = position * (prices[bar] / prices[bar - 1] - 1)
    return earned


@pytest.mark.parametrize(
    "make",
    [regimes.null, regimes.planted, regimes.random_walk, lambda **how: regimes.crossover(**how).returns()],
)
def test_the_seed_decides_the_draw_on_business_days(make):
    drawn = make(n_obs=50, seed=1)
    assert drawn.equals(make(n_obs=50, seed=1))
    assert not drawn.equals(make(n_obs=50, seed=2))
    assert list(drawn.index) == list(pd.bdate_range(drawn.index[0], periods=50))


def test_null_is_centred_independent_noise_of_one_percent():
    returns = regimes.null().to_numpy()
    assert returns.shape == (1000, 200)
    assert abs(returns.mean()) < 4 * 0.01 / np.sqrt(returns.size)
    assert returns.std() == pytest.approx(0.01, rel=0.01)
    assert returns.mean(axis=1).std() == pytest.approx(0.01 / np.sqrt(200), rel=0.1)


def test_planted_adds_the_edge_to_the_first_trials_only():
    added = regimes.planted(0.2, 3, 40, 5, seed=7) - regimes.null(40, 5, seed=7)
    np.testing.assert_allclose(added, np.tile([0.002, 0.002, 0.002, 0, 0], (40, 1)))


@pytest.mark.parametrize("n_skilled", [-1, 201])
def test_planted_refuses_an_impossible_count(n_skilled):
    with pytest.raises(OptionError, match="n_skilled"):
        regimes.planted(n_skilled=n_skilled)


def test_the_walk_has_no_drift_in_simple_returns():
    # Long enough to tell a mean of 0 from the 0.00005 of a walk in log prices.
    close = regimes.random_walk(2_000_000)
    assert close.iloc[0] == 100
    assert abs(close.pct_change().mean()) < 3.5 * 0.01 / np.sqrt(len(close))


def test_a_crossover_earns_its_position_times_the_next_return():
    close = regimes.random_walk(400, seed=3).rename("Close")
    pairs = [(2, 24), (20, 120), (30, 5), (7, 7), (2, 24)]
    returns = regimes.crossover_portfolio(close, *zip(*pairs, strict=True)).returns()
    assert returns.columns.names == ["fast", "slow"]
    assert list(returns.columns) == pairs
    expected = np.column_stack([next_bar_returns(close, *pair) for pair in pairs])
    np.testing.assert_allclose(returns, expected, rtol=0, atol=1e-12)


def test_a_short_through_a_long_rally_does_not_go_bust():
    close = pd.Series(100 * 1.02 ** np.arange(200))
    returns = regimes.crossover_portfolio(close, [5], [2]).returns()
    np.testing.assert_allclose(returns.iloc[5:], -0.02)


def test_portfolio_options_reach_vectorbt():
    free, costly = (regimes.crossover(200, fees=fees).total_return() for fees in (0, 0.001))
    assert (costly < free).all()
    long_only = regimes.crossover_portfolio(regimes.random_walk(200), [2], [9], direction="longonly")
    assert long_only.assets().to_numpy().min() == 0


def test_the_grid_is_the_studys_and_is_warm_from_its_first_bar():
    returns = regimes.crossover().returns()
    assert returns.shape == (1000, 170)
    assert list(returns.columns) == [(fast, slow) for fast in range(2, 21, 2) for slow in range(24, 121, 6)]
    assert (returns.iloc[1:] != 0).all(axis=None)


def test_vectorbt_annualises_business_days_by_252_unless_told_otherwise():
    assert regimes.crossover(50).returns_acc.ann_factor == pytest.approx(252)
    assert regimes.crossover(50, freq="1D").returns_acc.ann_factor == 365


def test_the_grid_runs_on_given_prices():
    close = regimes.random_walk(300, seed=5)
    returns = regimes.crossover(close=close).returns()
    assert returns.index.equals(close.index[119:])
    np.testing.assert_allclose(returns[4, 120], next_bar_returns(close, 4, 120)[119:], rtol=0, atol=1e-12)


@pytest.mark.parametrize(("fast", "slow"), [([2, 3], [9]), ([], []), ([0], [9]), ([2.5], [9])])
def test_bad_windows_are_refused(fast, slow):
    with pytest.raises(OptionError, match=r"[Ww]indow"):
        regimes.crossover_portfolio(regimes.random_walk(50), fast, slow)


def test_unusable_prices_are_refused():
    with pytest.raises(DataError, match="120 prices"):
        regimes.crossover(close=regimes.random_walk(100))
    with pytest.raises(DataError, match="Series"):
        regimes.crossover(close=regimes.null(200, 2))
