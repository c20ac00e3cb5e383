import json
import pickle

import numpy as np
import pandas as pd
import pytest

from pbo_vbt import DataError, GroupedResult, PBOResult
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
