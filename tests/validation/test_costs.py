"""What a change of pick costs."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

import pbo_vbt
from pbo_vbt.regimes import random_walk
from tests.validation import loop

CLOSE = random_walk(400, 3).rename(None)


def targets(sides):
    """Eight trials that each keep a side for 25 bars at a time."""
    held = np.random.default_rng(1).choice(sides, (16, 8)).repeat(25, axis=0)
    held[:5] = 1
    return pd.DataFrame(np.roll(held, 7, axis=0), CLOSE.index).rename_axis(columns="rule")


def simulate(held, close=CLOSE, **costs):
    orders = held.where(held != held.shift())
    return vbt.Portfolio.from_orders(close, orders, "targetpercent", "both", freq="1D", **costs)


def stitched(found, held):
    """Each pick's position from the close before its test window."""
    positions = pd.Series(0.0, held.index)
    for pick in found.picks.itertuples():
        start = held.index.get_loc(pick.test_start) - 1
        positions.iloc[start:] = held[pick.trial].iloc[start:]
    return positions


@pytest.mark.parametrize("costs", [{"fees": 0.01}, {"fees": 0.002, "slippage": 0.003}])
def test_the_charge_equals_a_simulation_of_the_stitched_positions(costs):
    held = targets([0.0, 1.0])
    result = simulate(held, **costs).pbo(S=4)
    found, free = result.walk_forward(40, 20), result.walk_forward(40, 20, switch_cost=0)
    simulated = np.log1p(simulate(stitched(found, held), **costs).total_return())
    missing = np.log1p(free.returns).sum() - simulated
    assert missing > 5 * sum(costs.values())
    # What is left is of the order of the cost squared, for each change.
    assert np.log1p(found.returns).sum() == pytest.approx(simulated, abs=missing * sum(costs.values()))
    assert found.switching == "positions"
    assert found.switching_cost == pytest.approx(missing, rel=0.02)


def test_going_from_long_to_short_pays_twice_and_leaders_are_netted():
    held = pd.DataFrame({"long": 1.0, "short": -1.0, "half": 0.5, "less": -0.5}, CLOSE.index)
    noise = np.random.default_rng(0).normal(0, 0.01, 400)
    close = pd.Series(100 * np.cumprod(1 + noise + np.repeat([0.01, -0.01, 0.01, 0], 100)), CLOSE.index)
    pf = vbt.Portfolio.from_orders(close, held, "targetpercent", "both", fees=0.001, freq="1D")
    result = pf.pbo(S=4, metric="total_return")
    for top, traded in ((1, [1, 2, 2]), (2, [0.75, 1.5, 1.5]), (3, [1 / 3, 2 / 3, 2 / 3])):
        found, free = (result.walk_forward(100, 100, top=top, switch_cost=cost).returns for cost in (None, 0))
        paid = 1 - (1 + found) / (1 + free)
        np.testing.assert_allclose(paid[::100], np.multiply(traded, 0.001), rtol=0.01)
        assert np.count_nonzero(paid) == 3


def test_across_assets_each_pays_for_its_share():
    held, closes = targets([0.0, 1.0]), {"A": CLOSE, "B": random_walk(400, 4)}
    both = pd.concat(dict.fromkeys(closes, held), axis=1, names=["symbol"])
    close = np.column_stack(list(closes.values())).repeat(8, axis=1)
    found = simulate(both, close, fees=0.01).pbo(S=4, across="symbol").walk_forward(40, 20)
    trials = [None, *found.picks["trial"]]
    before = held.iloc[39:-1:20].to_numpy()
    moves = [
        abs(row[new] - (0 if old is None else row[old]))
        for row, old, new in zip(before, trials, trials[1:], strict=False)
    ]
    assert found.switching_cost == pytest.approx(0.01 * sum(moves))
    assert sum(moves) > 3


@pytest.mark.parametrize("top", [1, 4])
def test_switch_cost_is_charged_on_the_share_that_changes(top):
    result = pbo_vbt.pbo(loop.grid(0), S=4)
    free, found = (result.walk_forward(60, 10, top=top, switch_cost=cost) for cost in (None, 0.01))
    sets = [{each} if top == 1 else set(each) for each in found.picks["trial"]]
    moved = np.array([0] + [len(new - old) / top for old, new in pairwise(sets)])
    expected = 1 + free.returns.to_numpy()
    expected[::10] *= 1 - 0.01 * moved
    np.testing.assert_allclose(1 + found.returns, expected)
    assert found.n_changes == free.n_changes == np.count_nonzero(moved) > 3
    assert "none charged" in free.stats()["Switching Costs"]
    assert "switch_cost" in found.stats()["Switching Costs"]


def test_profit_and_loss_adds_up():
    result = pbo_vbt.pbo(loop.grid(0) * 10_000, S=4, periods_per_year=250)
    free, found = (result.walk_forward(60, 10, switch_cost=cost) for cost in (None, 20))
    assert free.returns.sum() - found.returns.sum() == pytest.approx(20 * found.n_changes)
    assert found.stats()["Annual Return"] == pytest.approx(250 * found.returns.mean())
    assert "%" not in repr(found)
