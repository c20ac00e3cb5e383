import math

import numpy as np
import pytest
from scipy import integrate, stats

from pbo_vbt.errors import OptionError
from pbo_vbt.sharpe import (
    deflated_sharpe_ratio,
    effective_trials,
    expected_max_sharpe,
    haircut,
    min_backtest_length,
    probabilistic_sharpe_ratio,
)


def test_dsr_of_the_worked_example():
    dsr = deflated_sharpe_ratio(2.5, 1250, 100, 0.5, skew=-3, kurtosis=10, periods_per_year=250)
    assert dsr == pytest.approx(0.900397, abs=5e-7)


@pytest.mark.parametrize("n_trials", [1, 1.1])
def test_one_trial_is_not_deflated(n_trials):
    assert deflated_sharpe_ratio(0.1, 200, n_trials, 0.5) == probabilistic_sharpe_ratio(0.1, 200)


@pytest.mark.parametrize("n_trials", [3, 5, 10, 1000, 10**6, 10**18])
def test_expected_max_is_near_the_exact_integral(n_trials):
    z = np.linspace(-10, 15, 5001)
    density = n_trials * stats.norm.pdf(z) * np.exp((n_trials - 1) * stats.norm.logcdf(z))
    assert expected_max_sharpe(n_trials, 4) == pytest.approx(
        2 * integrate.trapezoid(z * density, z), rel=0.03
    )


def test_five_years_allow_45_trials_at_a_sharpe_of_one():
    assert min_backtest_length(45, 1, periods_per_year=252) < 5 * 252
    assert min_backtest_length(46, 1, periods_per_year=252) > 5 * 252


@pytest.mark.parametrize("sharpe", [0, -1])
def test_a_winner_that_does_not_earn(sharpe):
    assert min_backtest_length(10, sharpe) == math.inf
    assert math.isnan(haircut(sharpe, 100, 10))


def test_haircut_of_harvey_and_lius_example():
    # Their text gets 0.32 from the normal p-value, 0.0008. Their program takes Student's t, as here.
    single = 2 * stats.t.sf(0.75 * 20**0.5, 239)
    expected = stats.t.isf((1 - (1 - single) ** 200) / 2, 239) / 20**0.5
    assert 0.75 * (1 - haircut(0.75, 240, 200, periods_per_year=12)) == pytest.approx(expected)
    assert round(expected, 2) == 0.31


def test_haircut_of_a_short_record_uses_students_t():
    assert haircut(2, 36, 100, periods_per_year=12) == pytest.approx(0.556, abs=0.0005)


@pytest.mark.parametrize("n_obs", [100, 2500, 10**6])
@pytest.mark.parametrize("t_ratio", [10, 20, 22, 25, 40, 500])
def test_haircut_is_accurate_in_the_far_tail(t_ratio, n_obs):
    def log_tail(t):
        density = stats.t(n_obs - 1).logpdf
        return density(t) + math.log(
            integrate.quad(lambda x: math.exp(density(t + x) - density(t)), 0, np.inf)[0]
        )

    adjusted = t_ratio * (1 - haircut(t_ratio / n_obs**0.5, n_obs, 10**6))
    assert log_tail(adjusted) - log_tail(t_ratio) == pytest.approx(math.log(10**6), rel=0.003)


def test_haircut_runs_from_nothing_to_everything():
    assert haircut(0.2, 100, 1) == pytest.approx(0, abs=1e-12)
    assert haircut(0.2, 100, 10**6) == 1
    assert haircut(1e-20, 100, 2) == 1


@pytest.mark.parametrize(
    ("correlation", "count"), [(0, 101), (0.75, 26), (1, 1), (1 + 1e-12, 1), (-0.01, 101)]
)
def test_effective_trials(correlation, count):
    assert effective_trials(101, correlation) == count


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (expected_max_sharpe, (0, 1), "n_trials"),
        (expected_max_sharpe, (10, -1), "sharpe_variance"),
        (min_backtest_length, (10, None), "sharpe"),
        (haircut, (1, 1, 10), "n_obs"),
        (haircut, (1, 100, 0), "n_trials"),
        (effective_trials, (10, 1.5), "mean_correlation"),
    ],
)
def test_bad_arguments_are_named(function, arguments, name):
    with pytest.raises(OptionError, match=name):
        function(*arguments)
