import numpy as np
import pandas as pd
import pytest

from pbo_vbt import OptionError, pbo
from pbo_vbt.inputs.recovery import LONG, SCALED, recover_benchmark, sign_is_lost
from pbo_vbt.inputs.sources import to_matrix
from tests.inputs.grids import bare, grid, walk
from tests.naive import noise

CLOSE = walk(0, 2000)
ASSET = CLOSE.pct_change().fillna(0).to_numpy()


def recovered(frame):
    return recover_benchmark(to_matrix(bare(frame)), np.arange(frame.shape[1]))


@pytest.mark.parametrize("fees", [0, 0.001, 0.003])
@pytest.mark.parametrize("rule", ["rsi", "bollinger", "donchian", "crossover"])
def test_a_long_grid_gives_the_asset_wherever_a_trial_held_it(rule, fees):
    pf = grid(rule, CLOSE, fees=fees)
    returns, columns, name = recovered(pf.returns())
    held = (pf.assets().shift() > 0).any(axis=1).to_numpy()
    assert (name, columns.tolist()) == (LONG, [0] * 20)
    # A fee of 0.003 on a return of 10% differs from 0.003 by this much.
    assert np.mean(np.abs(returns[:, 0] - ASSET * held) < 3e-4) > 0.99
    assert abs((returns[:, 0] - ASSET * held).sum()) < 0.03


@pytest.mark.parametrize(
    "kwargs",
    [{"size": 0.3, "size_type": "percent"}, {"direction": "shortonly", "size": 0.1}, {"direction": "both"}],
)
def test_other_grids_give_it_up_to_sign_and_size(kwargs):
    returns, _, name = recovered(grid("crossover", CLOSE, fees=0.001, **kwargs).returns())
    signs = np.sign(returns[:, 0] * ASSET)
    assert name == SCALED
    assert abs(signs[signs != 0].mean()) > 0.9


@pytest.mark.parametrize("fees", [0, 0.003])
def test_the_sign_survives_bars_on_which_most_trials_reverse(fees):
    agreement = []
    for seed in range(6):
        close = walk(seed, 2000)
        returns = recovered(grid("donchian", close, direction="both", fees=fees).returns()).returns[:, 0]
        agreement.append(np.corrcoef(returns[1:], close.pct_change()[1:])[0, 1])
    assert np.mean(agreement) > 0.5


@pytest.mark.parametrize("sizing", [{"size": 1, "init_cash": 5000}, {"size": 50, "size_type": "value"}])
def test_the_drift_does_not_pass_for_an_edge_where_fixed_sizes_reverse_together(sizing):
    frames = (grid("donchian", walk(seed, 2500), direction="both", **sizing).returns() for seed in range(30))
    # A true rate of 5% gives more than four in 2% of such samples.
    assert sum(pbo(bare(frame)).edge_p_value <= 0.05 for frame in frames) <= 4


def test_a_lost_sign_asks_for_the_benchmark():
    frame = bare(grid("donchian", CLOSE, direction="both", size=1, init_cash=5000).returns())
    result = pbo(frame)
    forward = result.walk_forward(500, 250)
    assert np.isnan([result.edge_p_value, forward.edge_p_value]).all()
    assert np.isfinite([result.expected_sharpe, result.p_value]).all()
    assert all("benchmark=" in str(said) for said in (result.verdict, result, forward))
    with pytest.raises(OptionError, match="benchmark="):
        pbo(frame, metric="alpha")
    assert pbo(frame, benchmark=ASSET).edge_p_value > 0


def test_fixed_sizes_that_reverse_a_few_at_a_time_keep_the_sign():
    # Each trial follows the one before it, a bar later.
    side = pd.Series(np.where(np.arange(len(CLOSE)) // 100 % 2, 1, -1), CLOSE.index)
    sides = pd.concat([side.shift(lag, fill_value=-1) for lag in range(20)], axis=1)
    equity = 5000 + sides.mul(CLOSE.diff().fillna(0), axis=0).cumsum()
    returns = recovered(equity.pct_change().fillna(0)).returns[:, 0]
    assert abs(np.sign(returns * ASSET).mean()) > 0.99


def test_positions_of_plus_and_minus_one():
    agreement = []
    for close in (walk(seed, 2000) for seed in range(10)):
        asset = close.pct_change().fillna(0)
        sides = np.sign(grid("crossover", close, direction="both", size=0.01).assets())
        found = recovered(sides.shift(fill_value=0).mul(asset, axis=0))
        if not sign_is_lost(found):
            agreement.append(abs(np.corrcoef(found.returns[:, 0], asset)[0, 1]))
    assert len(agreement) > 5
    assert min(agreement) > 0.9


def test_a_bar_that_one_trial_in_a_thousand_holds_is_found():
    held = np.zeros((2000, 1000), bool)
    held[:1000], held[1500:1510, 1] = True, True
    returns = recovered(pd.DataFrame(held * ASSET[:, None])).returns[:, 0]
    np.testing.assert_array_equal(returns, ASSET * held.any(axis=1))


def test_noise_and_several_assets_give_none():
    assert recovered(pd.DataFrame(noise(0, 500, 40))) is None
    assert recovered(pd.DataFrame(noise(0, 500, 40) + 3 * noise(1, 500, 1))) is None
    assert recovered(pd.concat([grid("rsi", walk(seed)).returns() for seed in range(3)], axis=1)) is None


@pytest.mark.parametrize("rule", ["donchian", "crossover"])
def test_days_on_which_the_price_is_unchanged_leave_no_fees_in_the_asset(rule):
    asset = ASSET * (np.random.default_rng(1).random(len(ASSET)) > 0.1)
    pf = grid(rule, pd.Series(100 * np.cumprod(1 + asset), CLOSE.index), fees=0.003)
    held = (pf.assets().shift() > 0).any(axis=1).to_numpy()
    assert abs((recovered(pf.returns()).returns[:, 0] - asset * held).sum()) < 0.03
