"""A study whose trials were run on different bars, or on revised prices."""

import datetime as dt
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from dateutil import tz

from pbo_vbt.audit import pbo
from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.trials import Trials, record, study
from pbo_vbt.trials.run import to_run
from pbo_vbt.trials.store import Records
from tests.trials.helpers import assert_same_audit, crossover, noise, prices, simulate

CLOSE = prices(bars=322)
DAYS = [range(10), range(10, 40), range(40, 83)]


def grid(close, numbers, **options):
    """One trial of random signals for each number. A bar's signal does not depend on the later bars."""
    draws = pd.DataFrame({n: np.random.default_rng(n).random(len(close)) for n in numbers}, close.index)
    draws = draws.rename_axis(columns="n")
    return vbt.Portfolio.from_signals(close, draws < 0.2, draws > 0.8, **options)


def test_three_days_with_one_more_bar_each_are_one_search(tmp_path):
    for day, numbers in enumerate(DAYS):
        with record(tmp_path):
            grid(CLOSE[: 320 + day], numbers)
    trials, pf = Trials(tmp_path), grid(CLOSE[:320], range(83))
    pd.testing.assert_frame_equal(trials.returns(), pf.returns())
    result, expected = trials.pbo(8), pbo(pf, 8)
    assert_same_audit(result, expected)
    assert (result.n_trials, result.edge_p_value, result.left_out) == (83, expected.edge_p_value, {})

    last = trials.pbo(8, time_axis=2)
    assert list(last.left_out["on other bars"]) == [f"n={n}" for n in range(40)]
    assert (last.n_trials, last.dsr) == (43, pbo(grid(CLOSE, DAYS[2]), 8, n_trials=83).dsr)


@pytest.mark.parametrize("new_bars", [0, 1])
def test_a_download_rescaled_for_a_dividend_is_the_same_asset(new_bars):
    adjusted = (CLOSE * np.where(np.arange(322) < 319, 0.987, 1)).round(2)
    with record() as trials:
        grid(CLOSE[:320].round(2), DAYS[0])
        grid(adjusted[: 320 + new_bars], DAYS[1])
    assert trials.returns().columns.names == ["n"]
    assert trials.pbo(8).n_trials == 40


@pytest.mark.parametrize(
    "returns",
    [0.97 * CLOSE.pct_change() + 0.243 * prices(1, 322).pct_change(), 3 * CLOSE.pct_change()],
    ids=["correlated", "leveraged"],
)
def test_a_related_asset_is_no_revision(returns):
    with record() as trials:
        grid(CLOSE[:320], DAYS[0])
        grid(100 * (1 + returns.fillna(0)).cumprod(), DAYS[0])
    assert list(trials.pbo(8)) == ["prices 1", "prices 2"]


def test_assets_that_one_portfolio_told_apart_stay_apart():
    twin = CLOSE * (1 + noise(1, 1, 322)[0] / 100)
    close = pd.concat({"a": CLOSE, "b": twin}, axis=1, names=["fund"])
    with record() as trials:
        crossover(close[:320], [2, 3], [9, 12])
        crossover(close, [4, 5], [9, 12])
    assert {fund: result.n_trials for fund, result in trials.pbo(8).items()} == {"a": 4, "b": 4}


def test_each_asset_is_audited_on_its_own_common_bars():
    stock = prices(1, 200).set_axis(pd.bdate_range("2020-02-03", periods=200))
    with record() as trials:
        for day in range(2):
            grid(CLOSE[: 320 + day].rename("coin"), DAYS[day])
            grid(stock[: 198 + day].rename("stock"), DAYS[day])
    result = trials.pbo(8)
    for name, close in {"coin": CLOSE[:320], "stock": stock[:198]}.items():
        expected = pbo(grid(close, range(40)), 8)
        np.testing.assert_array_equal(result[name].logits, expected.logits)
        assert result[name].edge_p_value == expected.edge_p_value
        assert result[name].is_score == pytest.approx(expected.is_score, rel=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_common_bars_are_those_of_an_inner_join(seed):
    rng, trials, frames = np.random.default_rng(seed), Trials(), []
    for part in range(4):
        frame = noise(part, 2, 100).iloc[rng.integers(10) : 100 - rng.integers(10)]
        frames.append(
            frame.drop(frame.index[rng.integers(len(frame), size=2)]).sample(frac=1, random_state=0)
        )
        trials.add(frames[-1], part=part)
    expected = pd.concat(dict(enumerate(frames)), axis=1, names=["part"], join="inner", sort=True)
    pd.testing.assert_frame_equal(trials.returns(), expected, check_freq=False)


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (noise(), noise(1)[33:], "only 48% of the bars"),
        (noise(), noise(1)[::2], "only 1% of the bars"),
        (noise(), noise(1, start="2021"), "no bar in common"),
        (noise(), noise(1).tz_localize("UTC"), "no bar in common"),
        (noise(), noise(1).to_numpy(), "no bar in common"),
        (noise().to_numpy(), noise(1, bars=65).to_numpy(), "row numbers do not say"),
    ],
)
def test_axes_that_share_too_little_have_to_be_chosen(first, second, reason):
    trials = Trials()
    trials.add(first, part=0)
    trials.add(second, part=1)
    with pytest.raises(DataError, match=rf"(?s)2 different time axes.*{reason}.*time_axis=0.*bars  trials"):
        trials.pbo(8)
    with pytest.raises(OptionError, match="time_axis=2"):
        trials.pbo(time_axis=2)
    np.testing.assert_array_equal(trials.returns(time_axis=1), second)
    assert trials.exclude(time_axis=1) == 4
    np.testing.assert_array_equal(trials.returns(), first)


@pytest.mark.parametrize("start", [170, 315])
def test_a_short_window_of_the_same_asset_is_not_taken_for_another_asset(start):
    with record() as trials:
        grid(CLOSE, DAYS[0])
        grid(CLOSE[start:], DAYS[0])
    with pytest.raises(DataError, match="share only"):
        trials.pbo(8)


def test_arrays_of_prices_are_aligned_only_where_the_prices_agree():
    with record() as trials:
        for seed in range(3):
            simulate(CLOSE.to_numpy()[: 300 + seed], seed)
        assert trials.returns().shape == (300, 3)
        simulate(CLOSE.to_numpy()[5:])
    with pytest.raises(DataError, match="row numbers"):
        trials.returns()


@pytest.mark.parametrize(
    "zones",
    [
        (tz.tzutc(), "UTC"),
        (tz.gettz("America/New_York"), "America/New_York"),
        (tz.tzoffset(None, 19800), dt.timezone(dt.timedelta(hours=5, minutes=30))),
    ],
    ids=str,
)
def test_two_spellings_of_a_time_zone_are_one_axis(zones):
    trials = Trials()
    for zone in zones:
        trials.add(noise().tz_localize(zone))
    assert trials.time_axes().trials.tolist() == [4]


def test_the_same_moments_in_two_time_zones_are_the_same_bars():
    trials, frame = Trials(), noise().tz_localize("Asia/Tokyo")
    trials.add(frame[[0, 1]])
    trials.add(frame[[2, 3]].tz_convert("UTC"))
    pd.testing.assert_frame_equal(trials.returns(), frame, check_freq=False)


def test_without_stored_benchmarks_the_returns_tell_the_assets():
    trials = Trials()
    for day in range(2):
        for close in CLOSE, prices(1, 322):
            run = to_run(grid(close[: 320 + day], DAYS[day])).records()
            trials.writer.save(Records(run.trials, (), run.axes))  # As version 1 wrote it.
    assert [result.n_trials for result in trials.pbo(8).values()] == [40, 40]


@pytest.mark.parametrize("metric", ["sharpe", "alpha", "information_ratio"])
@pytest.mark.parametrize("kind", ["one asset", "two assets", "shared cash", "stops", "gaps"])
def test_the_benchmark_is_that_of_the_portfolio(kind, metric):
    two = pd.concat({"a": CLOSE, "b": prices(1, 322)}, axis=1, names=["symbol"])
    close, options = {
        "one asset": (CLOSE, {}),
        "two assets": (two, {}),
        "shared cash": (two, {"cash_sharing": True, "group_by": ["fast_window", "slow_window"]}),
        "stops": (CLOSE, {"sl_stop": 0.01, "low": CLOSE * 0.995, "stop_exit_price": "stopmarket"}),
        "gaps": (CLOSE.mask(np.arange(322) % 50 == 7), {}),
    }[kind]
    with record() as trials:
        pf = crossover(close, [2, 3, 4, 5], [9, 12, 15, 18], fees=0.001, **options)
    results = trials.pbo(8, metric), pbo(pf, 8, metric)
    pairs = zip(*(result.values() for result in results), strict=True) if kind == "two assets" else [results]
    for result, expected in pairs:
        assert_same_audit(result, expected)
        for figure in ("edge_p_value", "benchmark", "benchmark_sharpe"):
            assert getattr(result, figure) == getattr(expected, figure)


def test_a_benchmark_is_stored_once(tmp_path):
    for seed in range(3):
        Trials(tmp_path).add(simulate(CLOSE, seed))
    [stored] = pd.concat(map(pd.read_feather, tmp_path.glob("benchmarks/*"))).returns
    np.testing.assert_allclose(stored, CLOSE.pct_change().fillna(0), atol=1e-15)


def test_plain_returns_share_the_benchmark_of_their_own_asset_only():
    trials = Trials()
    trials.add(grid(CLOSE, range(5)), symbol="A")
    trials.add(grid(CLOSE, range(5, 9)).returns(), symbol="A")
    trials.add(grid(prices(1, 322), range(9)).returns(), symbol="B")
    result = trials.pbo(8)
    assert result["A"].edge_p_value == pbo(grid(CLOSE, range(9)), 8).edge_p_value
    assert result["A"].benchmark == "buy-and-hold"
    assert "recovered" in result["B"].benchmark


@pytest.mark.parametrize("large", [False, True])
def test_a_result_prints_after_its_store_has_changed(tmp_path, monkeypatch, large):
    monkeypatch.setattr(study, "STABLE_CELLS", 0 if large else study.STABLE_CELLS)
    trials = Trials(path := Path(tmp_path, "study"))
    trials.add(pf := grid(CLOSE, DAYS[0]))
    assert trials.to_matrix().stable == large
    result = trials.pbo(8)
    trials.add(grid(CLOSE[1:], DAYS[1]))
    if not large:
        shutil.rmtree(path)
    assert str(result) == str(pbo(pf, 8))


def test_a_column_headed_benchmark_is_no_trial():
    trials, frame = Trials(), noise().set_axis(["x", "benchmark", "y", "z"], axis=1)
    trials.add(frame)
    assert trials.pbo(8).to_dict() == pbo(frame, 8).to_dict()
    pd.testing.assert_frame_equal(trials.returns(), frame)


def test_rows_by_ticker_and_date_are_audited_as_their_frame_is():
    trials, frame = Trials(), pd.concat({"A": noise(0), "B": noise(1)}, names=["ticker", "date"])
    trials.add(frame)
    assert list(trials.pbo(8)) == ["A", "B"]
    pd.testing.assert_series_equal(trials.pbo(8).pbo, pbo(frame, 8).pbo)
