import numpy as np
import pytest
from scipy import stats

from benchmarks import calibration
from benchmarks.calibration import LEAST_POWER, LEVEL, NO_SKILL, Scenario
from pbo_vbt import regimes

CHANCE = 0.001  # Of a calibrated p-value failing one of these tests on a fresh set of seeds.


def alarms(scenarios):
    return sum(scenario.audit(seed).p_value <= LEVEL for seed, scenario in enumerate(scenarios))


@pytest.mark.parametrize(("metric", "S"), [("sharpe", 16), ("sortino", 4), ("calmar", 8)])
def test_searches_with_no_skill_seldom_beat_luck(metric, S):
    scenarios = [Scenario(search, metric, S) for search in NO_SKILL] * 5
    assert alarms(scenarios) <= stats.binom.isf(CHANCE, len(scenarios), LEVEL)


def test_a_planted_edge_is_usually_found():
    assert alarms([Scenario("planted")] * 20) >= stats.binom.ppf(CHANCE, 20, LEAST_POWER)


@pytest.mark.parametrize("search", sorted(NO_SKILL.keys() - {"long_only"}))
def test_searches_with_no_skill_earn_nothing(search):
    means = [NO_SKILL[search](seed).mean() for seed in range(20)]
    assert stats.ttest_1samp(means, 0).pvalue > CHANCE


def test_the_searches_have_the_flaws_they_are_named_for():
    lagged = calibration.autocorrelated(0)
    assert np.corrcoef(lagged[1:].ravel(), lagged[:-1].ravel())[0, 1] == pytest.approx(0.3, abs=0.03)
    assert stats.skew(calibration.skewed(0), axis=None) == pytest.approx(-2, abs=0.3)
    assert (calibration.sparse(0) != 0).mean() == pytest.approx(0.05, abs=0.01)
    assert stats.kurtosis([calibration.garch(seed)[:, 0] for seed in range(5)], axis=None) > 1


@pytest.mark.parametrize(("search", "status", "bound"), [("normal", 1, "missed"), ("planted", 0, "met")])
def test_finding_skill_fails_the_script_only_where_there_should_be_none(
    search, status, bound, monkeypatch, capsys
):
    monkeypatch.setitem(calibration.SEARCHES, search, lambda seed: regimes.planted(0.3, seed=seed))
    assert calibration.main(["--matrices", "2", f"{search}:sharpe:16"]) == status
    assert bound in capsys.readouterr().out.splitlines()[-1]
