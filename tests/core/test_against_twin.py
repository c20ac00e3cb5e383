import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_vbt import pbo
from pbo_vbt.core.metrics import METRICS
from pbo_vbt.core.splits import Splits
from tests import naive

SEEDS = st.integers(0, 2**32 - 1)


@st.composite
def searches(draw, shortest_block=4):
    """Noise in which some trials idle, earn a fixed return or copy each other, for whole blocks."""
    S, length = draw(st.sampled_from([2, 4, 6])), draw(st.integers(shortest_block, 14))
    n_trials, rng = draw(st.integers(2, 19)), np.random.default_rng(draw(SEEDS))
    blocks = rng.normal(draw(st.sampled_from([0, -0.004, 0.004])), 0.01, (S, length, n_trials))
    for _ in range(draw(st.integers(0, 6))):
        chosen, trial = rng.random(S) < 0.6, rng.integers(n_trials)
        blocks[chosen, :, trial] = blocks[chosen, :, rng.integers(n_trials)] * draw(st.sampled_from([0, 1]))
    returns = np.r_[
        rng.normal(0, 0.01, (draw(st.integers(0, S - 1)), n_trials)), blocks.reshape(-1, n_trials)
    ]
    return np.asarray(returns, order=draw(st.sampled_from("CF"))), S


@given(searches(), st.integers(-8, 8), st.sampled_from(["float64", "float32", "Float64", "object"]))
def test_sharpe_at_any_scale_and_dtype(search, exponent, dtype):
    returns, S = search
    frame = pd.DataFrame(returns * 10.0**exponent, copy=False).astype(dtype)
    naive.assert_agrees(frame.pbo(S, screen=False), naive.cscv(frame.astype(float), S))


@pytest.mark.parametrize("metric", ["sharpe", "sortino", "omega", "mean"])
@given(SEEDS, st.integers(2, 20), st.sampled_from(["int8", "int64", "Int32"]))
@settings(max_examples=25)
def test_small_integers_tie_exactly(metric, seed, n_trials, dtype):
    values = np.random.default_rng(seed).choice([-2, -1, 0, 0, 0, 1, 2], (12, n_trials))
    result = pd.DataFrame(values).astype(dtype).pbo(6, metric, screen=False)
    naive.assert_agrees(result, naive.cscv(values, 6, metric))


@pytest.mark.parametrize("metric", naive.OF_RETURNS)
@given(searches(shortest_block=10), st.sampled_from([0, 2]), st.sampled_from([0, 1e-4]), SEEDS)
@settings(max_examples=20)
def test_every_metric(metric, search, embargo, risk_free, seed):
    returns, S = search
    market = np.random.default_rng([seed, 1]).normal(0, 0.01, len(returns))
    shared = {
        "embargo": embargo,
        "risk_free": risk_free,
        "benchmark": market if METRICS[metric].needs_benchmark else None,
    }
    result = pbo(returns, S, metric, screen=False, periods_per_year=12, **shared)
    naive.assert_agrees(result, naive.cscv(returns, S, metric, periods=12, **shared))


@pytest.mark.parametrize("metric", ["sharpe", "sortino", "omega", "psr", "calmar"])
def test_a_half_of_fixed_interest_scores_break_even(metric):
    returns = naive.noise(0, 80, 5) - 0.01
    returns[:40, 2] = 0.001
    result = pbo(returns, 4, metric)
    assert result.scores.in_sample[0] == naive.BREAK_EVEN.get(metric, 0)
    naive.assert_agrees(result, naive.cscv(returns, 4, metric))


@pytest.mark.parametrize("metric", ["sortino", "omega", "calmar"])
def test_a_half_without_losses_ranks_as_infinite(metric):
    returns = naive.noise(1, 80, 6)
    returns[:40, 3:5] = abs(returns[:40, 3:5])
    result = pbo(returns, 4, metric)
    assert result.scores.in_sample[0] == np.inf
    assert np.isfinite(result.slope)
    naive.assert_agrees(result, naive.cscv(returns, 4, metric))


@pytest.mark.parametrize("metric", ["total_return", "max_drawdown", "calmar"])
def test_ruin_is_final(metric):
    returns = naive.noise(2, 120, 7)
    returns[10, 1], returns[70, 4], returns[75, 4] = -1, -1.5, 3
    naive.assert_agrees(pbo(returns, 6, metric, screen=False), naive.cscv(returns, 6, metric))


@pytest.mark.parametrize("metric", ["sharpe", "sortino"])
def test_ties_across_tiles(metric):
    returns = naive.noise(3, 24, 1100)
    returns[:12, 7] += 0.03
    returns[:12, [600, 1099]] = returns[:12, [7]]
    returns[12:, 530] = returns[12:, 7]
    naive.assert_agrees(pbo(returns, 4, metric, screen=False), naive.cscv(returns, 4, metric))


@pytest.mark.parametrize(("S", "max_splits"), [(12, 41), (26, 20), (64, 20)])
@pytest.mark.parametrize("metric", ["sharpe", "calmar"])
def test_sampled_splits(S, max_splits, metric):
    returns = naive.noise(5, 3 * S, 9)
    halves = naive.blocks_of(Splits.choose(S, max_splits, seed=3))
    naive.assert_agrees(
        pbo(returns, S, metric, max_splits=max_splits, seed=3), naive.cscv(returns, S, metric, halves=halves)
    )


def trend(returns):
    """Depends on the order of the returns."""
    return returns[len(returns) // 2 :].sum() - returns[0]


@pytest.mark.parametrize("function", [trend, numba.njit(trend)], ids=["python", "compiled"])
@given(searches(), st.sampled_from([0, 2]))
@settings(max_examples=15)
def test_custom_metric(function, search, embargo):
    returns, S = search
    result = pbo(returns, S, function, screen=False, embargo=embargo)
    naive.assert_agrees(result, naive.cscv(returns, S, trend, embargo))


@pytest.mark.parametrize("metric", ["information_ratio", "alpha"])
@pytest.mark.parametrize("n_trials", [5, 10, 16, 300])
def test_trials_that_each_hold_their_benchmark_all_tie(metric, n_trials):
    returns = naive.noise(0, 80, n_trials)
    result = pbo(returns, 4, metric, benchmark=returns)
    assert result.pbo == 1
    np.testing.assert_array_equal(result.splits["rank"], (n_trials + 1) / 2)


@pytest.mark.parametrize("metric", ["information_ratio", "alpha"])
@pytest.mark.parametrize("n_trials", [10, 300])
def test_idle_trials_on_one_benchmark_all_tie(metric, n_trials):
    result = pbo(np.zeros((80, n_trials)), 4, metric, benchmark=naive.noise(0, 80, 1)[:, 0], screen=False)
    assert result.pbo == 1
    np.testing.assert_array_equal(result.splits["rank"], (n_trials + 1) / 2)
