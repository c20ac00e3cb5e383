import functools

import numpy as np
import pytest
from scipy import stats
from skfolio.datasets import load_sp500_dataset

from benchmarks import calibration, searches
from benchmarks.calibration import BOTH_SOURCES, EDGE, LEVEL, P_VALUE, Share, measure
from benchmarks.searches import NO_SKILL, Grid
from pbo_vbt import regimes

CHANCE = 0.001  # Of a calibrated p-value failing one of these tests on a fresh set of seeds.
SEARCHES = 210


def most_alarms(n_searches):
    """The largest share that a true rate of 5% gives, but for `CHANCE`."""
    return stats.binom.isf(CHANCE, n_searches, LEVEL) / n_searches


def test_these_tests_catch_a_true_rate_of_15_percent():
    assert stats.binom.sf(round(most_alarms(SEARCHES) * SEARCHES), SEARCHES, 0.15) > 0.97


@pytest.mark.parametrize(("metric", "S"), [("sharpe", 16), ("sortino", 6), ("calmar", 8)])
def test_searches_with_no_skill_seldom_beat_luck_or_show_an_edge(metric, S):
    each = SEARCHES // len(NO_SKILL)
    found = [
        measure(search, [P_VALUE, EDGE], each, first_seed=each * i, metric=metric, S=S)
        for i, search in enumerate(NO_SKILL.values())
    ]
    for share in (P_VALUE, EDGE):
        assert 0 < np.mean([shares[share] for shares in found]) <= most_alarms(SEARCHES)


def shuffled_stock(rng, n_rows):
    return rng.permutation(load_sp500_dataset()["AAPL"].loc["2003":].pct_change().to_numpy()[1 : n_rows + 1])


@pytest.mark.parametrize(("prices", "fees"), [(searches.drifting, 0.003), (shuffled_stock, 0.001)])
def test_an_rsi_grid_that_rides_the_drift_is_only_exposure(prices, fees):
    """Its ranking often persists and its winner earns, though no rule can time these prices."""
    rule = functools.partial(
        searches.rsi, windows=(7, 14, 21, 28), lows=range(20, 41, 5), highs=range(60, 81, 5)
    )
    shares = measure(Grid(rule, prices, fees=fees, n_rows=2520), [Share("only_exposure"), *BOTH_SOURCES], 20)
    assert shares.pop(Share("only_exposure")) > shares[Share("holds_up")]
    assert max(shares.values()) <= most_alarms(20)


def test_a_planted_edge_is_usually_found():
    shares = measure(searches.planted, [P_VALUE, EDGE], 60)
    assert shares[P_VALUE] >= stats.binom.ppf(CHANCE, 60, 0.6) / 60
    assert shares[EDGE] >= stats.binom.ppf(CHANCE, 60, 0.55) / 60


def test_a_real_trend_is_found():
    grid = searches.TRENDING._replace(rule=searches.crossover)
    assert measure(grid, [EDGE], 20)[EDGE] >= stats.binom.ppf(CHANCE, 20, 0.9) / 20


@pytest.mark.parametrize("search", [*NO_SKILL.values(), searches.rare_losses])
def test_searches_with_no_skill_earn_nothing_but_the_drift(search):
    means = [np.asarray(search(seed)).mean() for seed in range(20)]
    invested_half_the_time = 0.0002 * (search is searches.long_only)
    assert stats.ttest_1samp(means, invested_half_the_time).pvalue > CHANCE


def test_the_searches_have_the_flaws_they_are_named_for():
    lagged = searches.autocorrelated(0)
    assert np.corrcoef(lagged[1:].ravel(), lagged[:-1].ravel())[0, 1] == pytest.approx(0.3, abs=0.03)
    assert stats.skew(searches.skewed(0), axis=None) == pytest.approx(-2, abs=0.3)
    assert (searches.sparse(0) != 0).mean() == pytest.approx(0.05, abs=0.01)
    assert stats.kurtosis([searches.garch(seed).iloc[:, 0] for seed in range(5)], axis=None) > 1


def test_stops_change_the_win_rate():
    rates = Grid(searches.stops, searches.driftless).portfolio([0]).trades.closed.win_rate()
    assert rates[0.1, 0.01, 0] > 0.7 > 0.3 > rates[0.01, 0.1, 0]


@pytest.mark.parametrize(
    ("word", "status", "bound"), [("autocorrelated", 1, "missed"), ("planted", 0, "met")]
)
def test_finding_skill_fails_the_script_only_where_there_should_be_none(
    word, status, bound, monkeypatch, capsys
):
    def skilled(seed):
        return regimes.planted(0.3, seed=seed)

    monkeypatch.setitem(NO_SKILL, "autocorrelated", skilled)
    monkeypatch.setattr(searches, "planted", skilled)
    assert calibration.main(["edge", "--searches", "2", "--only", word]) == status
    assert bound in capsys.readouterr().out.splitlines()[-1]
