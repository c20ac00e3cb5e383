import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from pbo_vbt import DataError, GroupedResult, PBOResult
from pbo_vbt.inputs.groups import find_groups
from pbo_vbt.inputs.sources import to_matrix
from tests.inputs import grids
from tests.naive import noise

SYMBOLS = ["D", "A", "C", "B"]


def grid(names=("window", "symbol")):
    frame = pd.DataFrame(
        noise(0, 320, 48), columns=pd.MultiIndex.from_product([range(12), SYMBOLS], names=names)
    )
    frame.iloc[:, ::4] += 0.004  # One asset drifts, and would win every pooled split.
    return frame


@pytest.mark.parametrize("name", ["symbol", "Tickers", "pair", "ASSET", "split_idx", None])
def test_each_asset_or_window_is_its_own_search(name):
    frame = grid(["window", name])
    result = frame.pbo()
    assert list(result) == list(result.pbo.index) == SYMBOLS
    for symbol in SYMBOLS:
        alone = frame.xs(symbol, axis=1, level=1).pbo()
        assert (result[symbol].pbo, result[symbol].best) == (alone.pbo, (alone.best, symbol))
    assert frame.pbo(by=False).pbo < 0.01 < result.pbo.min()


@pytest.mark.parametrize("by", ["book", ["book"], 1, -1])
def test_by_names_levels(by):
    np.testing.assert_array_equal(grid(["window", "book"]).pbo(by=by).pbo, grid().pbo().pbo)


@pytest.mark.parametrize("names", [("fast", "slow"), (None, None)])
def test_parameters_are_not_groups(names):
    assert isinstance(grid(names).pbo(), PBOResult)


def test_unnamed_keys_of_a_concat_are_assets():
    frame = pd.concat({symbol: grid().xs(symbol, axis=1, level=1) for symbol in SYMBOLS}, axis=1)
    np.testing.assert_array_equal(frame.pbo().pbo, grid().pbo().pbo)


def test_where_only_assets_vary_they_are_the_trials():
    assert grid()[0].pbo().n_trials == grid()[[0]].pbo().n_trials == 4


def test_one_asset_is_one_search():
    assert isinstance(grid().iloc[:, ::4].pbo(), PBOResult)


def test_assets_within_windows():
    windows = pd.concat({0: grid(), 1: -grid()}, axis=1, names=["split_idx"])
    assert windows.pbo()[0, "A"].pbo == grid().pbo()["A"].pbo
    assert windows.xs(3, axis=1, level="window").pbo()[1].n_trials == 4
    with pytest.raises(DataError, match="windows of time with one trial each"):
        grid(["split_idx", "symbol"]).xs("A", axis=1, level=1).pbo()


def test_screening_is_per_group_and_a_failed_group_does_not_stop_the_others():
    frame = grid()
    frame.iloc[:200, 1::4] = np.nan  # Listed late.
    frame.iloc[:, 2::4] = 0
    result = pickle.loads(pickle.dumps(frame.pbo()))
    assert isinstance(result, GroupedResult)
    assert (result["A"].n_obs, result["D"].n_obs) == (112, 320)
    assert result.pbo.isna().tolist() == [False, False, True, False]
    assert "2 distinct trials" in result.stats().loc["C", "Screening"]
    assert result.worst == result.pbo.idxmax()
    assert "symbol=C could not be scored" in repr(result)
    assert "symbol=C could not be scored" in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["groups"][2]["pbo"] is None
    with pytest.raises(DataError, match="symbol=C could not be scored"):
        result["C"]
    with pytest.raises(DataError, match="None of the 4 groups"):
        (frame * 0).pbo()


@cache
def traded(seed, rule="crossover", **kwargs):
    """A grid on one of several assets that are correlated by 0.8."""
    return grids.grid(rule, grids.walk(99) ** 2 * grids.walk(seed) / 1e4, **kwargs).returns()


def reasons(frame, **known):
    groups = find_groups(replace(to_matrix(grids.bare(frame)), **known), None)
    return groups and groups.reasons


@pytest.mark.parametrize(
    ("name", "keys"), [("underlying", "XYZ"), (None, "XYZ"), (None, [7, 8]), ("id", [0.5, 1.5])]
)
@pytest.mark.parametrize("kwargs", [{"fees": 0.001}, {"direction": "both", "size": 0.01}])
def test_the_returns_show_assets_whatever_the_level_is_called(name, keys, kwargs):
    frame = pd.concat({key: traded(i, **kwargs) for i, key in enumerate(keys)}, axis=1, names=[name])
    assert reasons(frame) == {name or "level 0": "the returns show that its values are different assets"}
    assert list(frame.rename_axis(columns=[None] * 3).pbo(S=4)) == list(keys)


def test_a_concat_without_keys_separates_assets_but_not_rules():
    assert list(pd.concat([traded(0), traded(1), traded(2)], axis=1).pbo(S=4)) == [1, 2, 3]
    assert reasons(pd.concat([traded(0), traded(0, "rsi"), traded(0)], axis=1)) is None


def test_assets_need_not_have_the_same_parameters():
    frame = pd.concat({i: traded(i).iloc[:, i::3] for i in range(3)}, axis=1, names=["id"])
    assert list(reasons(frame)) == ["id"]


def test_two_levels_of_assets_both_separate():
    frame = pd.concat(
        {(i, j): traded(2 * i + j) for i in (0, 1) for j in (0, 1)}, axis=1, names=["era", "id"]
    )
    assert list(reasons(frame)) == ["era", "id"]


@pytest.mark.parametrize("name", ["ma_type", None, "market"])
def test_a_real_parameter_stays_pooled_whatever_it_is_called(name):
    rules = {rule: traded(0, rule) for rule in ("rsi", "donchian", "crossover")}
    sides = {side: traded(0, direction=side, size=0.01) for side in ("longonly", "shortonly", "both")}
    assert reasons(pd.concat(rules, axis=1, names=[name])) is None
    assert reasons(pd.concat(sides, axis=1, names=[name])) is None


def test_a_window_that_sets_a_new_position_on_every_bar_stays_pooled():
    def search(close):
        scores = {
            w: ((close - close.rolling(w).mean()) / close.rolling(w).std()).shift() for w in (3, 10, 50)
        }
        trials = {
            (w, k): z * (z.abs() > k) * close.pct_change() for w, z in scores.items() for k in (0, 0.5, 1)
        }
        return pd.concat(trials, axis=1, names=["window", "threshold"]).fillna(0)

    assert reasons(search(grids.walk(0))) is None
    both = pd.concat({"X": search(grids.walk(0)), "Y": search(grids.walk(1))}, axis=1, names=["book"])
    assert list(reasons(both)) == ["book"]


def test_trials_that_are_far_more_alike_within_a_value_separate():
    frame = grid(["window", "book"]) + np.tile(noise(1, 320, 4), 12)
    assert reasons(frame) == {"book": "trials are far more alike within each of its values than across them"}


def test_a_parameter_is_not_taken_for_the_asset_where_named_assets_are_correlated():
    assert list(reasons(grid() + 2 * np.repeat(noise(1, 320, 12), 4, axis=1))) == ["symbol"]


@pytest.mark.parametrize("name", ["fees", "fixed_fees", "Slippage", "commission"])
def test_costs_always_separate(name):
    frame = pd.concat({fee: traded(0, fees=fee) for fee in (0, 0.001, 0.003)}, axis=1, names=[name])
    assert (
        reasons(frame) == reasons(frame, price_ids=np.zeros(60, int)) == {name: "nobody chooses their costs"}
    )
    assert reasons(frame.iloc[:, :20]) is None
    with pytest.raises(DataError, match="nobody chooses their costs"):
        frame.iloc[:, ::20].pbo()


@pytest.mark.parametrize(("name", "factor", "charge"), [("leverage", 2, 0), ("fees", 1, 1e-4)])
def test_near_copies_do_not_make_assets_of_the_other_parameters(name, factor, charge):
    frame = grid(["lookback", "rule"])
    found = reasons(pd.concat({0: frame, 1: frame * factor - charge}, axis=1, names=[name]))
    assert list(found or []) == ["fees"] * bool(charge)


def test_where_some_prices_are_unknown_the_returns_decide():
    frame = pd.concat({i: traded(i) for i in range(3)}, axis=1, names=["id"])
    assert list(reasons(frame, price_ids=np.repeat([0, -1, -1], 20))) == ["id"]


def test_the_result_says_why_it_has_groups():
    result = pd.concat({0: grid(), 0.001: grid() - 1e-4}, axis=1, names=["fees"]).pbo(S=4)
    assert list(result.reasons) == list(result.to_dict()["reasons"]) == ["fees", "symbol"]
    text = " ".join(repr(result).split())
    assert "fees separates them, as nobody chooses their costs" in text
    assert "across='symbol'" in text
    assert result.group_of(49) == (0.001, "A")


def test_windows_are_named_by_their_dates_where_the_rows_have_them():
    frame = pd.DataFrame(noise(0, 320, 4), pd.date_range("2020", periods=320))
    windows = pd.concat({0: frame[:160], 1: frame[160:]}, axis=1, names=["split_idx", "rule"])
    assert windows.pbo().name(1) == "split_idx=1 (2020-06-09 to 2020-11-15)"
    assert windows.reset_index(drop=True).pbo().name(1) == "split_idx=1"


def test_rows_by_ticker_separate_where_the_trials_are_plain_names():
    dates = pd.bdate_range("2021", periods=240)
    each = {name: pd.DataFrame(noise(seed, 240, 4), dates, list("abcd")) for seed, name in enumerate("XY")}
    assert pd.concat(each, names=["ticker"]).pbo().pbo.to_dict() == {k: v.pbo().pbo for k, v in each.items()}
