import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

import pbo_vbt

ROWS = ["Verdict", "Edge P-Value", "PBO", "Probability of Loss", "DSR of Best Trial"]

pytestmark = pytest.mark.filterwarnings("ignore:Object has multiple columns")


def figures(result):
    return [result.verdict.code, result.edge_p_value, result.pbo, result.prob_loss, result.dsr]


@pytest.mark.parametrize("method", ["stats", "returns_stats"])
@pytest.mark.parametrize("arguments", [{}, {"column": (5, 20)}, {"column": 2}])
def test_rows_are_added_and_the_others_unchanged(pf, method, arguments):
    stats = getattr(pf, method)(**arguments)
    assert list(stats[ROWS]) == figures(pf.pbo())
    own = list((pf if method == "stats" else pf.returns_acc).metrics)
    pd.testing.assert_series_equal(stats.drop(ROWS), getattr(pf, method)(metrics=own, **arguments))


@pytest.mark.parametrize("method", ["stats", "returns_stats"])
def test_several_assets_show_the_columns_group_or_the_worst(assets, method):
    result, stats = assets.pbo(), getattr(assets, method)
    assert list(stats()[[*ROWS, "PBO Group"]]) == [
        *figures(result[result.worst]),
        f"book={result.worst} (worst of 3)",
    ]
    for column, book in [((3, 5, "BTC"), "BTC"), (2, "ADA")]:
        assert list(stats(column=column)[[*ROWS, "PBO Group"]]) == [*figures(result[book]), f"book={book}"]
    table = stats(agg_func=None)
    np.testing.assert_array_equal(table["PBO"], result.pbo[table.index.get_level_values("book")])


def test_rows_are_absent_where_pbo_does_not_apply(pf):
    assert "PBO" not in pf[5, 20].stats()
    assert "PBO" not in pf[5, 20].returns_stats()
    assert "PBO" not in pf.stats(group_by=True)
    assert list(pf.stats("sharpe_ratio").index) == ["Sharpe Ratio"]
    assert "PBO" not in pf.stats(tags="trades")
    assert list(pf.stats(tags="pbo").index) == ROWS


@pytest.mark.parametrize("arguments", [{}, {"column": 0}, {"agg_func": None}])
def test_refused_data_shows_nan_and_the_reason(simulate, prices, arguments):
    stats = simulate(prices["ETH"][:25]).stats(**arguments)
    assert stats[ROWS].isna().all(axis=None)
    assert "under 2 rows" in np.ravel(stats["PBO Note"])[0]


def test_a_fault_in_the_plugin_does_not_make_stats_raise(pf, monkeypatch):
    monkeypatch.setattr("pbo_vbt.plugin.searches.pbo", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in pf.copy().stats()["PBO Note"]


def test_portfolios_from_before_the_import_and_from_disk(pf, tmp_path):
    pf.save(tmp_path / "grid")
    script = """
import sys, vectorbt as vbt
pf = vbt.Portfolio.load(sys.argv[1])
assert "pbo_vbt" not in sys.modules
import pbo_vbt
print(pf.stats(tags="pbo")["PBO"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "grid"], capture_output=True, text=True, check=True
    )
    assert float(done.stdout) == pf.pbo().pbo == vbt.Portfolio.load(tmp_path / "grid").stats()["PBO"]


def test_subplots(pf, assets):
    figure = pf.plots(subplots=["cum_returns", "pbo", "pbo_wins"], column=(5, 20))
    assert {trace.xaxis for trace in figure.data} == {"x", "x2", "x3"}
    assert figure.layout.xaxis.matches is None
    assert figure.layout.xaxis2.title.text != "Index"
    assert any("worst of 3" in note.text for note in assets.plots("pbo_luck").layout.annotations)


@pytest.mark.parametrize("method", ["stats", "returns_stats"])
def test_the_rows_can_be_asked_for_by_name(pf, method):
    stats = getattr(pf, method)
    assert list(stats(metrics=["pbo"]).index) == list(stats(metrics="pbo").index) == ROWS
    assert list(stats(metrics=["pbo", "sharpe_ratio"]).index) == [*ROWS, "Sharpe Ratio"]
    pd.testing.assert_series_equal(stats(metrics="all"), stats())


@pytest.mark.parametrize("method", ["stats", "returns_stats"])
def test_a_portfolio_is_audited_once(assets, method, monkeypatch):
    audits, stats = [], getattr(assets.copy(), method)
    monkeypatch.setattr(
        "pbo_vbt.plugin.searches.pbo", lambda source, **options: audits.append(options) or pbo_vbt.pbo(source)
    )
    assert len({stats(column=column, tags="pbo")["PBO"] for column in range(6)}) == 3
    stats(tags="pbo", settings={"risk_free": 1e-4})
    assert audits == [{"risk_free": 0}, {"risk_free": 1e-4}]


def test_an_edited_frame_is_audited_again(pf):
    returns = pf.returns().copy()
    accessor = returns.vbt.returns
    before = accessor.stats(tags="pbo")["PBO"]
    accessor.obj.iloc[:, 0] += 0.005
    assert accessor.stats(tags="pbo")["PBO"] == accessor.obj.pbo().pbo != before
