import math

import numpy as np
import pytest
from scipy import stats

from pbo_vbt.errors import OptionError
from pbo_vbt.sharpe import min_track_record_length, probabilistic_sharpe_ratio


def test_psr_holds_its_level_on_skewed_returns_where_the_normal_form_does_not():
    returns = 1.3 - np.random.default_rng(0).exponential(size=(4000, 1000))
    sharpes = returns.mean(axis=1) / returns.std(axis=1, ddof=1)

    def false_alarms(**moments):
        return np.mean(
            [probabilistic_sharpe_ratio(s, 1000, threshold=0.3, **moments) > 0.95 for s in sharpes]
        )

    assert false_alarms(skew=-2, kurtosis=9) == pytest.approx(0.05, abs=0.012)
    assert false_alarms() > 0.08


def test_psr_is_accurate_in_the_far_tail():
    expected = stats.norm.cdf(-0.5 * 60 / math.sqrt(1.125))
    assert probabilistic_sharpe_ratio(-0.5, 3601) == pytest.approx(expected, rel=1e-11, abs=0)


def test_annual_ratios_give_what_their_per_period_forms_give():
    annual = probabilistic_sharpe_ratio(2, 300, threshold=1, skew=-1, periods_per_year=100)
    assert annual == pytest.approx(probabilistic_sharpe_ratio(0.2, 300, threshold=0.1, skew=-1))


@pytest.mark.parametrize(("periods", "years"), [(252, 2.73), (52, 2.83), (12, 3.24)])
def test_track_record_length_is_the_papers(periods, years):
    length = min_track_record_length(2, threshold=1, periods_per_year=periods)
    assert length / periods == pytest.approx(years, abs=0.005)


def test_psr_reaches_the_confidence_at_the_minimum_length():
    record = {"skew": -0.7, "kurtosis": 6, "threshold": 0.5, "periods_per_year": 12}
    length = min_track_record_length(1.5, confidence=0.99, **record)
    assert probabilistic_sharpe_ratio(1.5, length, **record) == pytest.approx(0.99)


@pytest.mark.parametrize(("sharpe", "threshold"), [(1, 1), (-1, 0), (1e-200, 0)])
def test_no_record_is_long_enough_without_a_lead(sharpe, threshold):
    assert min_track_record_length(sharpe, threshold=threshold) == math.inf


@pytest.mark.parametrize(
    "bad",
    [
        {"sharpe": math.nan},
        {"sharpe": "1"},
        {"n_obs": 1},
        {"n_obs": True},
        {"kurtosis": 0},
        {"skew": 5},
        {"threshold": math.inf},
        {"periods_per_year": 0},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(OptionError, match=next(iter(bad))):
        probabilistic_sharpe_ratio(**{"sharpe": 1, "n_obs": 100, **bad})


@pytest.mark.parametrize("confidence", [0.05, 1, 95])
def test_bad_confidence_is_refused(confidence):
    with pytest.raises(OptionError, match="confidence"):
        min_track_record_length(1, confidence=confidence)
