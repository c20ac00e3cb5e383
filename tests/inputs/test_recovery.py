import numpy as np
import pandas as pd
import pytest

from pbo_vbt.inputs.recovery import LONG, SCALED, recover_benchmark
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


def test_positions_of_plus_and_minus_one():
    sides = np.sign(grid("crossover", CLOSE, direction="both", size=0.01).assets())
    returns = recovered(sides.shift(fill_value=0).mul(ASSET, axis=0)).returns[:, 0]
    assert abs(np.corrcoef(returns, ASSET)[0, 1]) > 0.9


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
