"""A validation's figures, tables and pictures, and where it comes from."""

import json
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from skfolio.model_selection import CombinatorialPurgedCV
from sklearn.model_selection import KFold

import pbo_vbt
from pbo_vbt import DataError, OptionError, ReturnsUnavailableError, regimes
from pbo_vbt.inputs import model
from pbo_vbt.inputs.sources import to_matrix
from tests import naive
from tests.validation import loop

RETURNS = loop.grid(0)


def audit(returns=RETURNS, **options):
    return pbo_vbt.pbo(returns, S=4, periods_per_year=250, **options)


def text(validation):
    return " ".join(repr(validation).split())


def test_the_figures_equal_plain_formulas():
    market = pd.Series(naive.noise(1, 240, 1)[:, 0], RETURNS.index)
    result = audit(benchmark=market, risk_free=1e-4)
    found = result.walk_forward(80, 40, top=2)
    figures = found.to_dict()
    series = {
        "": found.returns,
        "benchmark_": market,
        "average_trial_": RETURNS.mean(axis=1),
        "hindsight_winner_": RETURNS[result.best],
    }
    for whose, returns in series.items():
        x = returns[-160:].to_numpy()
        assert figures[f"{whose}sharpe"] == pytest.approx(naive.score("sharpe", x, None, 1e-4, 250))
        assert figures[f"{whose}annual_return"] == pytest.approx(
            naive.score("annualized_return", x, periods=250)
        )
        assert figures[f"{whose}max_drawdown"] == pytest.approx(naive.drawdown(x))
    assert json.loads(json.dumps(figures, allow_nan=False))["current"] == [
        list(each) for each in found.current
    ]
    assert isinstance(found, pbo_vbt.Validation)


def test_efficiency_needs_a_gain_in_sample():
    expected = loop.validate(RETURNS, loop.windows(240, 80, 40), top=3)
    inside, outside = (
        naive.score("annualized_return", x.to_numpy(), periods=250)
        for x in (expected.in_sample, expected.returns)
    )
    assert audit().walk_forward(80, 40, top=3).efficiency == pytest.approx(outside / inside)
    assert np.isnan(audit(RETURNS - 0.005).walk_forward(80, 40).efficiency)


def test_a_rising_market_is_not_called_an_edge():
    """Random exposure to an asset that rises: efficient by the usual measure, and without skill."""
    efficiencies, edges = [], 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        market = rng.normal(0.0015, 0.01, 1000)
        held = (rng.random((50, 20)) < 0.7).repeat(20, axis=0)
        found = audit(market[:, None] * held, benchmark=market).walk_forward(250, 50)
        efficiencies.append(found.efficiency)
        edges += "show an edge" in text(found)
        if found.edge_p_value > 0.05 and found.efficiency > 0:
            assert "Neither proves skill" in text(found)
    assert np.median(efficiencies) > 0.5
    assert edges <= 8  # Luck gives 3 on average, and over 8 in under 1% of such runs.


def test_the_survivors_of_a_larger_search_show_no_edge():
    returns = regimes.null(1000, 1000)
    survivors = returns[returns.mean().nlargest(10).index]
    assert audit(survivors).walk_forward(250, 50).edge_p_value < 0.05
    result = audit(survivors, n_trials=1000)
    assert np.isnan(result.walk_forward(250, 50).edge_p_value)
    assert all("not at hand" in text(result.walk_forward(250, test)) for test in (50, [50, 100]))


def test_a_real_edge_is_found():
    found = audit(regimes.planted(0.25, 3, 1000, 30)).walk_forward(250, 50)
    assert "the picks show an edge over cash" in text(found)
    assert found.mean_rank > 0.8


def test_paths_that_saw_later_rows_claim_no_edge():
    found = audit(regimes.planted(0.25, 3, 400, 10)).cross_validate(CombinatorialPurgedCV(5, 2))
    assert "could not have been traded" in text(found)
    assert "share one history" in text(found)


def test_a_table_compares_its_settings_on_the_same_rows():
    result = audit()
    table = result.walk_forward([60, "6M", 60], [20, 50])
    assert list(table) == [(60, 20), (60, 50), ("6M", 20), ("6M", 50)]
    pd.testing.assert_frame_equal(table[60, 50].picks, result.walk_forward(60, 50).picks)
    common = table[60, 50].returns[table["6M", 20].returns.index].to_numpy()
    assert table.sharpe.loc["60 rows", "50 rows"] == pytest.approx(naive.score("sharpe", common, periods=250))
    assert table.stats().loc[("6M", "20 rows"), "Sharpe Ratio"] == table["6M", 20].sharpe
    assert table.to_dict()["settings"][1]["common_sharpe"] == table.sharpe.iloc[0, 1]
    np.testing.assert_array_equal(table.plot().data[0].z, table.sharpe)
    assert "a search too" in text(table)


def test_groups_give_one_validation_each():
    returns = loop.grid(2, assets=["A", "B", "short"])
    returns.iloc[:170, 2::3] = np.nan
    grouped = audit(returns, by="symbol")
    found = grouped.walk_forward(80, 40)
    assert list(found) == ["A", "B"]
    pd.testing.assert_frame_equal(found["B"].picks, grouped["B"].walk_forward(80, 40).picks)
    with pytest.raises(DataError, match="nothing to test"):
        found["short"]
    assert found.stats()["Sharpe Ratio"].isna().tolist() == [False, False, True]
    assert "nothing to test" in found.to_dict()["groups"][2]["error"]
    assert "symbol=short could not be validated" in text(found)
    assert len(found.plot().data) == 6
    tables = grouped.walk_forward([80, 100], 40)
    assert tables.stats().index.names == ["symbol", "train", "test"]
    assert "a search too" in text(tables)
    assert len(tables.plot().data) == 2
    assert "no test of an edge" in text(grouped.cross_validate(KFold(3)))
    with pytest.raises(OptionError, match="top must be"):
        grouped.walk_forward(80, 40, top=0)


def test_a_store_gives_what_its_frame_gives(tmp_path, monkeypatch):
    expected = audit().walk_forward(80, 40, top=5)
    monkeypatch.setattr(model, "_CELLS_IN_A_PART", 2 * 240)
    trials = pbo_vbt.Trials(tmp_path / "study")
    for start in range(0, 12, 4):
        trials.add(RETURNS.iloc[:, start : start + 4])
    found = audit(pbo_vbt.Trials(tmp_path / "study")).walk_forward(80, 40, top=5)
    pd.testing.assert_frame_equal(found.picks, expected.picks, check_dtype=False, atol=1e-6)
    np.testing.assert_allclose(found.returns, expected.returns, atol=1e-8)


def test_only_the_picks_are_copied(monkeypatch):
    result, taken, take = audit(), set(), model.Matrix.take
    monkeypatch.setattr(
        model.Matrix, "take", lambda self, at, *rows: taken.update(at) or take(self, at, *rows)
    )
    picks = result.walk_forward(80, 80).picks["trial"]
    assert taken - {result.best_position} <= set(RETURNS.columns.get_indexer(picks.tolist()))
    assert taken


def test_what_cannot_be_replayed_is_refused():
    with pytest.raises(OptionError, match="holdout="):
        audit(adaptive=True).walk_forward(80, 40)
    recorded = SimpleNamespace(to_matrix=lambda: replace(to_matrix(RETURNS, True), adaptive=True))
    with pytest.raises(OptionError, match="holdout="):
        audit(recorded).cross_validate(KFold(3))
    with pytest.raises(ReturnsUnavailableError, match="Audit them again"):
        pickle.loads(pickle.dumps(audit())).walk_forward(80, 40)
    values = RETURNS.to_numpy(copy=True)
    result = audit(values)
    values[5, 3] += 0.001
    with pytest.raises(ReturnsUnavailableError, match="edited"):
        result.walk_forward(80, 40)


def test_a_recovered_benchmark_may_not_steer_the_picks():
    rng = np.random.default_rng(0)
    returns = rng.normal(0, 0.01, (400, 1)) * (rng.random((20, 12)) < 0.7).repeat(20, axis=0)
    assert "recovered" in audit(returns).walk_forward(100, 50).benchmark
    with pytest.raises(OptionError, match="benchmark=its_returns"):
        audit(returns, metric="information_ratio").walk_forward(100, 50)


def test_a_validation_can_be_pickled():
    found = audit(metric=lambda r: r.mean()).walk_forward(80, 40)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_the_pictures_show_the_figures():
    found = audit().walk_forward(80, 40)
    traces = {trace.name: trace for trace in found.plot("equity").data}
    assert traces["Out of sample"].y[-1] == pytest.approx((1 + found.returns).prod())
    assert traces["Average trial"].y[-1] == pytest.approx((1 + RETURNS[80:].mean(axis=1)).prod())
    figure = found.plot("picks")
    above = found.picks[found.picks["rank"] > 0.5]
    assert len(above)
    assert [figure.layout.yaxis.ticktext[at] for at in figure.data[0].y[::3]] == [
        f"{a}, {b}" for a, b in above["trial"]
    ]
    np.testing.assert_array_equal(pd.to_datetime(figure.data[0].x[::3], unit="ms"), above["test_start"])
    fan = audit().cross_validate(CombinatorialPurgedCV(5, 2))
    ends = fan.plot("equity").data[0].y.reshape(4, -1)[:, -2]
    np.testing.assert_allclose(ends, np.sort((1 + fan.paths).prod()))
    with pytest.raises(OptionError, match="equity, picks"):
        found.plot("logits")


def test_labels_stay_text():
    found = audit(RETURNS.set_axis([f"<b>\x1b${j}" for j in range(12)], axis=1)).walk_forward(80, 40)
    assert "\x1b" not in repr(found)
    assert "<b>\\x1b" in repr(found)
    assert "<b>" not in found._repr_html_()
    assert all(name.startswith("&lt;b&gt;") for name in found.plot("picks").layout.yaxis.ticktext)
