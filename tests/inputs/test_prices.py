import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt import PBOResult
from pbo_vbt.inputs.benchmark import stated_benchmark
from pbo_vbt.inputs.prices import asset_ids
from pbo_vbt.inputs.sources import to_matrix
from tests.inputs.grids import grid, portfolio, walk


@pytest.mark.parametrize(
    ("kwargs", "distinct"),
    [
        ({}, 3),
        ({"init_cash": "auto"}, 3),
        ({"group_by": "trial"}, 1),
        ({"group_by": "trial", "cash_sharing": True}, 1),
        ({"group_by": np.array([0, 0, 1, 2, 2, 2, 3, 3, 4, 5, 6, 6])}, 5),
        ({"fillna_close": False}, 3),
    ],
)
def test_buy_and_hold_is_vectorbts_with_one_column_for_each_asset(kwargs, distinct):
    pf = portfolio(**kwargs)
    returns, columns, name = to_matrix(pf).benchmark
    assert (returns.shape[1], name) == (distinct, "buy-and-hold")
    np.testing.assert_allclose(returns[:, columns], pf.benchmark_returns(), atol=1e-14)


def test_stop_fills_in_close_are_one_asset():
    close = walk(0)
    pf = grid("crossover", close, fees=0.001)
    rng = np.random.default_rng(0)
    filled = pf.close * np.where(rng.random(pf.close.shape) < 0.1, rng.uniform(0.98, 1, pf.close.shape), 1)
    pf = vbt.Portfolio.from_orders(filled, pf.asset_flow())
    assert isinstance(pf.pbo(), PBOResult)
    np.testing.assert_allclose(to_matrix(pf).benchmark.returns[1:, 0], close.pct_change()[1:], atol=1e-14)


def test_assets_with_a_common_past_or_a_late_listing_are_told_apart():
    close = np.column_stack([walk(seed) for seed in (0, 1, 2, 3, 0)])
    close[:700, 1] = close[:700, 0]
    close[:950, 2:4] = np.nan
    assert asset_ids(close).tolist() == [0, 1, 2, 3, 0]


def test_equal_columns_of_a_given_benchmark_are_merged():
    pf = portfolio(init_cash=np.linspace(100, 1e4, 12))
    given = pf.benchmark_returns().copy()
    given.iloc[5, 0] = np.nan
    given.iloc[7, 1] += 1e-6
    returns, columns, name = stated_benchmark(to_matrix(pf), given)
    assert (returns.shape[1], name) == (5, "given")
    np.testing.assert_allclose(returns[:, columns], given, atol=1e-14)


def test_an_accessor_keeps_the_benchmark_that_it_was_given():
    pf = portfolio(freq="1D")
    assert to_matrix(pf.returns_acc).benchmark.name == "buy-and-hold"
    other = pd.Series(walk(9, 300).pct_change().fillna(0).to_numpy(), pf.wrapper.index)
    returns, _, name = to_matrix(pf.get_returns_acc(benchmark_rets=other.to_frame())).benchmark
    assert name == "given"
    np.testing.assert_array_equal(returns, other.to_frame())
