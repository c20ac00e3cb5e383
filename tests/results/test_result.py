import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from arch.bootstrap import RealityCheck

from pbo_vbt import OptionError, ReturnsUnavailableError, pbo, regimes
from pbo_vbt.inference.dominance import compare
from pbo_vbt.inputs.frames import COPY_ON_WRITE
from pbo_vbt.results.verdict import Facts, judge
from tests import naive

LABELS = pd.MultiIndex.from_product([[5, 10, 20], [50, 100, 150, 200]], names=["fast", "slow"])
GRID = pd.DataFrame(naive.noise(0, 320, 12), pd.date_range("2020", periods=320), LABELS)
needs_vectorbt_dsr = pytest.mark.skipif(
    np.lib.NumpyVersion(vbt.__version__) < "1.1.2", reason="vectorbt's own DSR is wrong before 1.1.2"
)


def test_the_figures_follow_from_the_splits():
    result, twin = GRID.pbo(S=8), naive.cscv(GRID, 8, periods=365)
    assert float(result) == twin.pbo
    assert (result.n_trials, result.n_obs, result.n_splits) == (12, 320, 70)
    assert (result.is_score, result.oos_score) == pytest.approx((twin.inside.mean(), twin.outside.mean()))
    assert (result.slope, result.intercept) == pytest.approx(np.polyfit(twin.inside, twin.outside, 1))
    assert list(result.splits["winner"]) == list(LABELS[twin.winners])
    for fast in (5, 10, 20):
        assert result.wins_by("fast")[fast] == pytest.approx(
            np.mean(LABELS.get_level_values(0)[twin.winners] == fast)
        )
    with pytest.raises(OptionError, match="parameters"):
        result.wins_by("medium")


def test_the_best_trial_is_the_best_over_every_row_given():
    frame = pd.concat([GRID, GRID[:3].set_axis(pd.date_range("2019-12-29", periods=3))]).sort_index()
    frame.iloc[:3] = -0.2  # In rows that the blocks drop.
    frame.iloc[:3, 7] = 0.02
    result = frame.pbo(S=8)
    assert result.best == (10, 200) == frame.vbt.returns.sharpe_ratio().idxmax() != GRID.pbo(S=8).best
    assert result.best_name == "fast=10, slow=200"


def test_a_winner_that_ranks_top_has_a_finite_logit():
    result = (GRID + 0.02 * (np.arange(12) == 3)).pbo(S=8)
    np.testing.assert_allclose(result.logits, np.log(12))


@pytest.mark.parametrize("metric", ["sharpe", "sortino"])
@pytest.mark.parametrize("as_frame", [True, False])
def test_later_edits_and_pickling_change_nothing(metric, as_frame):
    data = GRID.copy() if as_frame else GRID.to_numpy().copy()
    expected = pbo(data.copy(), 8, metric).stats()
    result = pbo(data, 8, metric)
    restored = pickle.loads(pickle.dumps(result))
    (data.iloc if as_frame else data)[:, :] = 0.5
    if as_frame:
        data.columns.names = ["a", "b"]
    pd.testing.assert_series_equal(result.stats(), expected)
    pd.testing.assert_series_equal(restored.stats(), expected)
    with pytest.raises(ReturnsUnavailableError, match="pickled"):
        restored.returns()
    if as_frame and COPY_ON_WRITE:
        np.testing.assert_array_equal(result.returns([1, 4]), GRID.iloc[:, [1, 4]])
    else:
        with pytest.raises(ReturnsUnavailableError, match="edited"):
            result.returns()


def test_a_result_with_a_lambda_as_metric_can_be_pickled():
    result = GRID.pbo(4, lambda x: x.mean())
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_a_result_is_immutable():
    result = GRID.pbo(S=8)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pbo = 0
    for array in (result.logits, result.null, result.scores.in_sample, result.dominance.grid):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    table = result.splits
    table.loc[:, "rank"] = 0
    assert result.splits["rank"].min() >= 1


def test_it_prints_the_scale_and_keeps_labels_as_text():
    result = GRID.set_axis([f"<b>{i}</b>" for i in range(12)], axis=1).pbo(S=8)
    assert result.stats().index[0] == "PBO"
    assert "Luck scores about 0.5, not 0" in repr(result)
    assert max(map(len, repr(result).splitlines())) <= 88
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_to_dict_is_strict_json():
    labels = pd.MultiIndex.from_product(
        [pd.date_range("2020", periods=3), [np.nan, 1, 2, 3]], names=["a", "b"]
    )
    result = (GRID.set_axis(labels, axis=1) - 0.01).pbo(S=8)
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (found["pbo"], found["min_track_record"], found["screening"]["constant"]) == (result.pbo, None, 0)


class TestDeflation:
    @needs_vectorbt_dsr
    @pytest.mark.parametrize("risk_free", [0, 1e-4])
    def test_equals_vectorbt_and_survives_an_idle_trial(self, risk_free):
        expected = GRID.vbt.returns.deflated_sharpe_ratio(risk_free=risk_free)
        result = GRID.reindex(columns=LABELS.insert(0, (0, 0)), fill_value=0.0).pbo(S=14, risk_free=risk_free)
        assert result.dsr == pytest.approx(expected[result.best], rel=1e-9)

    @needs_vectorbt_dsr
    def test_nan_padding_is_not_observed(self):
        padded = GRID.copy()
        padded.iloc[:100, :6] = np.nan
        result = padded.pbo(S=8)
        assert result.best == padded.vbt.returns.sharpe_ratio().idxmax()
        assert result.dsr == pytest.approx(padded.vbt.returns.deflated_sharpe_ratio()[result.best], rel=1e-9)

    @pytest.mark.parametrize("screen", [True, False])
    def test_constant_returns_get_no_dsr_of_one(self, screen):
        assert pbo(np.c_[GRID - 0.002, np.full(320, 0.001)], screen=screen).dsr < 0.5

    @needs_vectorbt_dsr
    def test_declared_trials_deflate_further_and_leave_pbo_alone(self):
        plain, declared = GRID.pbo(S=8), GRID.pbo(S=8, n_trials=500)
        assert declared.dsr == pytest.approx(
            GRID.vbt.returns.deflated_sharpe_ratio(nb_trials=500)[plain.best]
        )
        assert (declared.pbo, declared.stats()["Trials Declared"]) == (plain.pbo, 500)

    @pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
    def test_effective_trials(self, correlation):
        returns = correlation**0.5 * naive.noise(1, 2000, 1) + (1 - correlation) ** 0.5 * naive.noise(
            2, 2000, 300
        )
        expected = correlation + (1 - correlation) * 300
        assert pbo(returns, S=4).deflation.effective_trials == pytest.approx(expected, rel=0.2)


def test_the_declared_best_of_many_lucky_trials_show_no_edge_and_promise_nothing():
    searches = [regimes.null(400, 2000, seed) for seed in range(20)]
    survivors = [each[each.mean().nlargest(20).index] for each in searches]
    assert np.mean([each.pbo().edge_p_value <= 0.05 for each in survivors]) > 0.5
    declared = [each.pbo(n_trials=2000) for each in survivors]
    assert np.mean([each.edge_p_value <= 0.05 for each in declared]) <= 0.1
    assert np.mean([each.dsr >= 0.95 for each in declared]) <= 0.1
    assert np.isnan([declared[0].expected_sharpe, *declared[0].sharpe_interval]).all()
    assert np.isfinite(searches[0].pbo(n_trials=2100).expected_sharpe)


def test_the_reality_check_is_that_of_arch():
    check = RealityCheck(np.zeros(320), -GRID.to_numpy(), reps=200, studentize=False, seed=0)
    check.compute()
    assert GRID.pbo(S=8).reality_check(reps=200) == check.pvalues["upper"] > 0.05
    assert (GRID + 0.004 * (np.arange(12) == 3)).pbo(S=8).reality_check(reps=200) < 0.05


class TestDominance:
    def test_a_shift_dominates_in_both_orders(self):
        field = np.linspace(0, 1, 1000)
        assert (compare(field + 0.2, field).first_order, compare(field + 0.2, field).second_order) == (
            True,
            True,
        )
        assert (compare(field, field).first_order, compare(field, field).second_order) == (False, False)
        assert not compare(field - 0.2, field).second_order

    def test_the_second_order_integrates(self):
        wide = np.linspace(-1, 1, 2001)
        found = compare(wide / 2, wide)
        assert (found.first_order, found.second_order) == (False, True)
        assert found.integral.max() == pytest.approx(1 / 8, abs=2e-3)
        assert not compare(wide, wide / 2).second_order

    def test_the_field_is_every_trial_out_of_sample(self):
        halves = [naive.score("sharpe", half) for trial in GRID.to_numpy().T for half in np.split(trial, 2)]
        found = GRID.pbo(S=2, periods_per_year=1).dominance
        np.testing.assert_allclose(found.field[1:-1], [np.mean(halves <= x) for x in found.grid[1:-1]])

    def test_a_real_edge_dominates(self):
        assert regimes.planted().pbo().dominance.first_order


class TestVerdict:
    NULL = np.linspace(0.25, 0.75, 399)

    @pytest.mark.parametrize(
        ("value", "prob_loss", "earns", "all_earn", "code"),
        [
            (0.01, 0.02, True, False, "holds_up"),
            (0.2, 0.02, True, False, "unreliable"),
            (0.01, 0.3, True, False, "unreliable"),
            (0.01, 0.9, True, False, "persistent_loser"),
            (0.01, 0.0, False, False, "persistent_loser"),
            (0.5, 0.5, True, False, "luck"),
            (0.5, 0.4, True, True, "luck"),
            (0.5, 0.0, True, True, "all_earn"),
            (0.9, 0.9, False, False, "worse_than_luck"),
        ],
    )
    def test_rules(self, value, prob_loss, earns, all_earn, code):
        assert judge(Facts(value, self.NULL, prob_loss, earns, all_earn, 0.01)).code == code

    @pytest.mark.parametrize(
        ("benchmark", "code"), [("cash", "unreliable"), ("buy-and-hold", "only_exposure")]
    )
    def test_nothing_holds_up_without_an_edge(self, benchmark, code):
        verdict = judge(Facts(0.01, self.NULL, 0.02, True, 1.0, 0.06, benchmark))
        assert verdict.code == code
        assert "o trial shows an edge" in verdict.text

    @pytest.mark.parametrize("no_gain", [0, 0.5])
    def test_luck_says_whether_there_is_an_edge(self, no_gain):
        with_edge, without = (judge(Facts(0.5, self.NULL, no_gain, True, 1.0, p)).text for p in (0.01, 0.5))
        assert "there is an edge over cash" in with_edge
        assert "No trial shows an edge over cash" in without

    def test_a_low_pbo_that_luck_matches_does_not_reassure(self):
        assert judge(Facts(0.0, np.tile([0, 0.5, 1], 133), 0, True, False, 0.01)).code == "inconclusive"

    def test_an_edge_holds_up_and_fees_make_a_persistent_loser(self):
        assert regimes.planted().pbo().verdict.code == "holds_up"
        assert (regimes.null() - np.linspace(0.002, 0.01, 200)).pbo().verdict.code == "persistent_loser"

    def test_a_trial_that_hardly_trades_does_not_hold_up_among_losers(self):
        result = pbo(np.c_[naive.noise(4, 480, 21) - 0.002, 0.001 * (np.arange(480) == 200)])
        assert max(result.pbo, result.prob_loss) < 0.05
        assert result.verdict.code == "persistent_loser"

    def test_a_winner_that_went_bust_does_not_hold_up(self):
        returns = naive.noise(0, 2000, 20) + 0.004 * (np.arange(20) == 0)
        returns[-10:, 0] = np.r_[-1, np.zeros(9)]
        assert (pbo(returns).best, pbo(returns).verdict.code) == (0, "ruined")

    def test_a_reversal_is_worse_than_luck(self):
        noise = regimes.null()
        assert (noise - noise.mean()).pbo().verdict.code == "worse_than_luck"

    def test_a_shared_drift_is_mostly_luck_that_earns(self):
        codes = [(regimes.null(480, 20, seed) + 0.003).pbo().verdict.code for seed in range(20)]
        assert codes.count("all_earn") >= 14
