import gc
import inspect
import weakref

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from arch.data import sp500

import pbo_vbt
from pbo_vbt import NotASearchError


def test_every_entry_point_gives_the_same_result(pf):
    returns = pf.returns()
    expected = pbo_vbt.pbo(pf, S=8).stats()
    for entry in (pf.pbo, returns.pbo, returns.vbt.pbo, returns.vbt.returns.pbo, pf.returns_acc.pbo):
        pd.testing.assert_series_equal(entry(S=8).stats(), expected)
        assert inspect.signature(entry).parameters["S"].default == 16
    assert pbo_vbt.pbo(returns.to_numpy(), 8).pbo == expected["PBO"]


def test_one_trial_is_not_a_search(pf):
    one = pf.iloc[0]
    returns = one.returns()
    for entry in (one.pbo, returns.pbo, returns.vbt.pbo, returns.vbt.returns.pbo, returns.to_frame().pbo):
        with pytest.raises(NotASearchError, match="needs the whole search"):
            entry()


def test_the_best_trial_is_the_one_that_vectorbt_shows(pf):
    result = pf.pbo()
    assert result.best == pf.sharpe_ratio().idxmax()
    assert result.deflation.sharpe == pytest.approx(pf[result.best].sharpe_ratio())


@pytest.mark.parametrize(
    ("metric", "arguments"),
    [
        ("sharpe_ratio", {"risk_free": 1e-4}),
        ("sortino_ratio", {"required_return": 1e-4}),
        ("omega_ratio", {"risk_free": 1e-4}),
        ("total", {}),
        ("information_ratio", {}),
        ("alpha", {"risk_free": 1e-4}),
        ("max_drawdown", {}),
        ("calmar_ratio", {}),
    ],
)
def test_each_metric_is_vectorbts_on_the_same_rows(pf, metric, arguments):
    result = pf.pbo(2, metric, risk_free=1e-4)
    rows = result.best_returns.index[: result.n_obs // 2]
    half = pf.returns().loc[rows].vbt.returns(benchmark_rets=pf.benchmark_returns().loc[rows], freq="D")
    expected = getattr(half, metric)(**arguments)
    assert result.splits["winner"][0] == expected.idxmax()
    assert result.scores.in_sample[0] == pytest.approx(expected.max(), rel=1e-9)
    assert result.best == getattr(pf.returns_acc, metric)(**arguments).idxmax()


def test_a_stated_frequency_and_year_are_used(pf, simulate, prices):
    undated = pf.returns().reset_index(drop=True)
    assert undated.vbt.returns(freq="h", year_freq="252 days").pbo().annualising.periods == 252 * 24
    assert simulate(prices["ETH"].reset_index(drop=True), freq="4h").pbo().annualising.periods == 365 * 6


@pytest.mark.parametrize("calendar", ["holidays", "business days"])
def test_stock_data_without_a_frequency_gets_a_full_report(simulate, calendar):
    close = sp500.load()["Close"][-1000:]
    if calendar == "business days":
        close.index = pd.bdate_range("2015", periods=1000)
    assert simulate(close).pbo().stats().drop("Sharpe Haircut [%]").notna().all()


def test_trials_that_never_trade_never_win():
    close = sp500.load()["Close"]
    rsi, thresholds = (
        vbt.RSI.run(close).rsi.to_numpy()[:, None],
        pd.Index([-2, -1, 0, 20, 25, 30], name="under"),
    )
    entries = pd.DataFrame(rsi < thresholds.to_numpy(), close.index, thresholds)
    result = vbt.Portfolio.from_signals(close, entries, rsi > 50, fees=0.02).pbo()
    assert result.screening.constant == 3
    assert set(result.splits["winner"]) <= {20, 25, 30}


def test_a_portfolio_groups_by_the_level_that_prices_vary_with(assets, pf):
    assert list(assets.pbo()) == list(assets.returns_acc.pbo()) == ["ETH", "BTC", "ADA"]
    for metric in ("sharpe", "alpha"):
        np.testing.assert_array_equal(assets.pbo(metric=metric)["ETH"].logits, pf.pbo(metric=metric).logits)


def test_prices_that_no_level_tells_apart_are_still_groups(assets):
    bare = vbt.Portfolio.from_orders(assets.close.to_numpy(), assets.asset_flow().to_numpy(), fees=0.001)
    result = bare.pbo()
    assert [result.name(group) for group in result] == ["prices=1", "prices=2", "prices=3"]
    np.testing.assert_array_equal(result.pbo, assets.pbo().pbo)


def test_an_unnamed_level_on_one_asset_is_a_parameter(pf):
    labels = pd.MultiIndex.from_product([[0.1, 0.2], list("abcde")], names=["stop", None])
    orders = pf.asset_flow().set_axis(labels, axis=1)
    assert vbt.Portfolio.from_orders(pf.close.iloc[:, 0].rename(None), orders).pbo().n_trials == 10


def test_a_shared_benchmark_neither_pools_assets_nor_ruins_percentages(assets):
    returns, market = (
        assets.returns().rename_axis(columns={"book": None}),
        assets.benchmark_returns().iloc[:, 0],
    )
    # A power of two scales without rounding, which would break ties.
    accessor = (returns * 128).vbt.returns(benchmark_rets=market.to_numpy()[:, None] * 128)
    np.testing.assert_array_equal(accessor.pbo().pbo, assets.pbo().pbo)


def test_with_cash_sharing_the_groups_are_the_trials(simulate, prices):
    shared = simulate(prices, group_by=["fast_window", "slow_window"], cash_sharing=True, size=0.2)
    result = shared.pbo()
    assert (result.n_trials, result.best) == (10, shared.sharpe_ratio().idxmax())


def test_repeated_labels_are_told_apart_by_position(pf):
    relabelled = pf.returns().set_axis(["same"] * 10, axis=1).pbo()
    assert (relabelled.pbo, relabelled.best_position) == (pf.pbo().pbo, pf.pbo().best_position)


def test_a_bust_account_ends_at_ruin(prices):
    close = prices["BTC"].rename(None) * np.r_[np.linspace(1, 4, 150), np.linspace(4, 0.5, 250)]
    entries = pd.DataFrame(np.arange(400)[:, None] == [0, 20, 160, 200], close.index)
    pf = vbt.Portfolio.from_signals(close, entries, False, direction="shortonly")
    bust = (pf.value() <= 0).cummax()
    expected = pf.returns().mask(bust, -1).mask(bust.shift(fill_value=False), 0)
    result = pf.pbo()
    assert result.screening.ruined == bust.any().sum() == 2
    np.testing.assert_array_equal(result.splits, expected.pbo().splits)
    assert pf.returns().pbo().screening.ruined == 2
    assert pf.returns_stats(column=0)["PBO"] == pf.stats(column=0)["PBO"] == result.pbo


def test_a_result_keeps_no_portfolio_alive(simulate, prices):
    pf = simulate(prices["ETH"])
    result, alive = pf.pbo(metric="alpha"), weakref.ref(pf)
    del pf
    gc.collect()
    assert alive() is None
    assert result.returns().shape[1] == 10


def test_a_column_or_label_named_pbo_stays_reachable(pf):
    figures = pd.DataFrame([pf.pbo().to_dict()] * 2)
    assert figures.pbo.tolist() == [figures.iloc[0].pbo] * 2 == [pf.pbo().pbo] * 2
    figures.pbo = 0.25
    assert figures["pbo"].tolist() == [0.25] * 2
    assert callable(figures.drop(columns="pbo").pbo)


def test_a_winner_among_equal_labels_is_named_and_selected_by_position(prices):
    close = prices["ETH"].rename("Close")
    stops = np.array([[0.01, 0.02, 0.04, 0.08]])
    pf = vbt.Portfolio.from_signals(close, close < close.shift(), sl_stop=stops, tp_stop=0.03)
    result = pf.pbo()
    assert result.best_name == f"Close (column {pf.sharpe_ratio().argmax()})"
    assert pf.iloc[result.best_position].sharpe_ratio() == pytest.approx(result.deflation.sharpe)
