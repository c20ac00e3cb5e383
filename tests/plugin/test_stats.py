import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

ROWS = ["PBO", "Probability of Loss", "DSR of Best Trial"]

pytestmark = pytest.mark.filterwarnings("ignore:Object has multiple columns")


def figures(result):
    return [result.pbo, result.prob_loss, result.dsr]


@pytest.mark.parametrize("method", ["stats", "returns_stats"])
@pytest.mark.parametrize("arguments", [{}, {"column": (5, 20)}, {"column": 2}])
def test_rows_are_added_and_the_others_unchanged(pf, method, arguments):
    stats = getattr(pf, method)(**arguments)
    assert list(stats[ROWS]) == figures(pf.pbo())
    pd.testing.assert_series_equal(stats.drop(ROWS), getattr(pf, method)(metrics="all", **arguments))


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
    monkeypatch.setattr("pbo_vbt.plugin.searches._audit_search", lambda *_: 1 / 0)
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
