import tracemalloc

import numpy as np
import pytest
from arch.bootstrap import SPA
from scipy import stats
from scipy.signal import lfilter

from pbo_vbt.inference import edge
from pbo_vbt.inference.edge import edge_p_value
from pbo_vbt.inference.pieces import PieceSums, n_pieces

SMALLEST = 1 / 501
ROWS, TRIALS = 600, 30


def piece_sums(returns, market=None):
    pieces = np.array_split(np.arange(len(returns)), n_pieces(len(returns)))
    terms = [returns, returns**2]
    if market is not None:
        market = market.reshape(len(returns), -1)
        terms += [returns * market, market, market**2]
    starts = [piece[0] for piece in pieces]
    return PieceSums(np.array([*map(len, pieces)]), *(np.add.reduceat(term, starts) for term in terms))


def p_value(returns, market=None, seed=0):
    return edge_p_value(piece_sums(returns, market), seed)


def noise(seed, rows=ROWS, trials=TRIALS):
    return np.random.default_rng(seed).normal(0, 0.01, (rows, trials))


def rising(seed, rows=ROWS):
    return np.random.default_rng([seed, 1]).normal(0.002, 0.01, (rows, 1))


def test_independent_trials_get_the_p_value_of_the_largest_of_as_many_normal_numbers():
    for seed in range(10):
        returns = noise(seed, rows=5000)
        best = stats.ttest_1samp(returns, 0).statistic.max()
        assert p_value(returns) == pytest.approx(1 - stats.norm.cdf(best) ** TRIALS, abs=0.15)


def test_copies_of_a_trial_cost_nothing_and_other_trials_do():
    trial = noise(0, trials=1)
    trial += 0.001 - trial.mean()
    assert p_value(np.tile(trial, 200)) == p_value(trial) < 0.02
    assert p_value(np.hstack([trial, noise(1, trials=199) - 0.001])) > 0.3


@pytest.mark.parametrize(("alpha", "found"), [(0.003, True), (-0.0008, False)])
@pytest.mark.parametrize("seed", range(3))
def test_clear_cases_agree_with_hansens_test(alpha, found, seed):
    returns = noise(seed) - 0.0008
    returns[:, 7] += alpha + 0.0008
    spa = SPA(np.zeros(ROWS), -returns, reps=200, seed=seed)
    spa.compute()
    both = np.array([p_value(returns), spa.pvalues["upper"]])
    assert (both < 0.01).all() if found else (both > 0.2).all()


def test_exposure_is_an_edge_over_cash_but_not_over_the_benchmark():
    market = rising(0)
    returns = market * np.linspace(0.5, 2, TRIALS) + noise(0) / 4
    assert p_value(returns) == SMALLEST
    assert p_value(returns, market) > 0.05
    returns[:, 3] += 0.001
    assert p_value(returns, market) == SMALLEST


@pytest.mark.parametrize("risk_free", [0, 1e-4])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_multiple_of_the_benchmark_is_never_an_edge(risk_free, dtype):
    for seed in range(20):
        market = rising(seed)
        returns = (market * [1, 0.3, 2, -1, 0]).astype(dtype).astype(float)
        assert p_value(returns - risk_free, market - risk_free) == 1


def test_a_trial_without_a_residual_hides_no_edge():
    market = rising(0)
    assert p_value(np.hstack([market, 0 * market, noise(0, trials=1) + 0.003]), market) == SMALLEST


@pytest.mark.parametrize(("rate", "hurdle"), [(0, 0), (-0.003, 0), (0.0005, 0.0005)])
def test_a_trial_must_beat_both_a_flat_benchmark_and_cash(rate, hurdle):
    returns = noise(0) + 0.0003
    assert p_value(returns, np.full(ROWS, rate)) == pytest.approx(p_value(returns - hurdle), abs=0.005)


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_units_do_not_matter(scale):
    returns, market = noise(0) + 0.0002, rising(0)
    scales = np.geomspace(1, scale, TRIALS)
    assert p_value(returns * scales, market * scale) == p_value(returns, market)


def test_a_handful_of_winning_trades_proves_nothing():
    returns = np.zeros((ROWS, 1))
    returns[[10, 200, 400]] = 0.05
    assert p_value(returns) == pytest.approx(1 / 8, abs=0.04)


def test_each_trial_may_have_its_own_benchmark(monkeypatch):
    markets = noise(1) + 0.002
    returns = markets + noise(0) / 4
    whole = p_value(returns, markets)
    assert whole > 0.05
    assert p_value(returns, markets[:, 0]) == SMALLEST
    monkeypatch.setattr(edge, "TRIALS_AT_ONCE", 7)
    assert p_value(returns, markets) == whole


def test_the_seed_decides_the_draws():
    returns = noise(0)
    assert p_value(returns, seed=1) == p_value(returns, seed=1)
    assert len({p_value(returns, seed=seed) for seed in range(5)}) > 1


def test_memory_does_not_grow_as_draws_times_trials():
    sums = piece_sums(noise(0, rows=16, trials=100_000))
    tracemalloc.start()
    edge_p_value(sums, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 100_000  # Bytes. All the draws at once would take 2,000 for each trial.


def autocorrelated(seed):
    return lfilter([1], [1, -0.3], noise(seed), axis=0), None


def rare_losses(seed):
    """A steady premium, paid back in about three losses."""
    rng = np.random.default_rng([seed, 2])
    losses = (rng.random((ROWS, TRIALS)) < 0.005) * rng.exponential(2, (ROWS, TRIALS))
    return 0.01 + noise(seed) - losses, None


def buying_low(seed):
    """Positions that grow with the fall from a slow average of the price."""
    market = noise(seed, trials=1)
    falls = np.hstack([lfilter([0, -1], [1, -memory], market, axis=0) for memory in (0.99, 0.997, 1)])
    return falls * market, market


def steady_benchmark(seed):
    """Beta is poorly known, and the benchmark's mean is large, as with a bond's."""
    return noise(seed), rising(seed) / 10 + 0.002


def three_years_of_months(seed):
    market = rising(seed, 36)
    return market + noise(seed, 36), market


@pytest.mark.parametrize(
    "search", [autocorrelated, rare_losses, buying_low, steady_benchmark, three_years_of_months]
)
def test_searches_that_inflate_a_plain_t_ratio_seldom_show_an_edge(search):
    alarms = sum(p_value(*search(seed)) <= 0.05 for seed in range(400))
    assert alarms <= stats.binom.isf(0.001, 400, 0.05)
