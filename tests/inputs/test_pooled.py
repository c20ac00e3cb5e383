import numpy as np
import pandas as pd

from pbo_vbt import regimes
from tests.inputs import grids


def flat_labels(seed):
    """Long-only trials without skill on three assets, one of which rises, named as in "A_7_0"."""
    rng, found = np.random.default_rng(seed), {}
    for asset, drift in zip("ABC", (0, 0.003, 0), strict=True):
        moves = grids.walk([seed, ord(asset)], drift=drift).pct_change().fillna(0)
        for trial in range(12):
            found[f"{asset}_{trial}"] = moves * ((rng.random(len(moves)) < 0.05).cumsum() % 2)
    return pd.DataFrame(found)


def test_assets_pooled_under_flat_labels_do_not_hold_up():
    searches = list(map(flat_labels, range(40)))
    assert np.mean([each.pbo(benchmark=False).verdict.code == "holds_up" for each in searches]) > 0.5
    assert np.mean([each.pbo().verdict.code == "holds_up" for each in searches]) <= 0.05


def test_each_trial_is_measured_against_its_own_asset():
    result = flat_labels(0).pbo()
    moves = grids.walk([0, ord(result.best[0])], drift=0.003).pct_change()[result.benchmark_returns.index]
    assert np.isclose(result.benchmark_returns, moves).mean() > 0.95


def test_a_few_copies_among_noise_are_no_asset():
    noise = regimes.null(400, 20)
    assert pd.concat([noise, 2 * noise], axis=1, ignore_index=True).pbo().benchmark == "cash"


def test_means_over_a_basket_show_no_edge_over_a_recovered_asset():
    def basket(seed):
        rng = np.random.default_rng(seed)
        moves, signal = rng.normal(0.001, 0.01, (1500, 3, 1)), rng.normal(size=(1500, 3, 1)).cumsum(axis=0)
        held = np.sin(signal / 5) > np.linspace(-0.3, 0.3, 12)
        return pd.DataFrame((moves * held).mean(axis=1)).pbo()

    recovered = [result for result in map(basket, range(20)) if result.benchmark != "cash"]
    assert len(recovered) > 10
    assert sum(result.edge_p_value <= 0.05 for result in recovered) <= 2
