import numpy as np
import pytest

from pbo_vbt import pbo
from pbo_vbt.core.metrics import METRICS
from tests import naive


@pytest.mark.parametrize("metric", naive.OF_RETURNS)
def test_a_draw_is_the_pbo_of_the_centred_returns_with_pieces_flipped(metric):
    returns, market = naive.noise(0, 96, 5) + np.arange(5) * 0.002, naive.noise(1, 96, 1)[:, 0] + 0.001
    returns[20:45, 1] = 0
    needs_benchmark = METRICS[metric].needs_benchmark
    result = pbo(returns, 4, metric, benchmark=market if needs_benchmark else None, seed=7)

    centred = np.where(returns == 0, 0, returns - returns.sum(axis=0) / np.count_nonzero(returns, axis=0))
    flips = np.random.default_rng([7, 1]).integers(2, size=(len(result.null), 16), dtype=np.uint8)
    for draw in range(25):
        signs = np.repeat(1 - 2.0 * flips[draw], 6)
        twin = naive.cscv(centred * signs[:, None], 4, metric, benchmark=(market - market.mean()) * signs)
        assert result.null[draw] == twin.pbo


def test_the_null_is_seeded():
    returns = naive.noise(0, 320, 10)
    np.testing.assert_array_equal(pbo(returns).null, pbo(returns).null)
    assert not np.array_equal(pbo(returns).null, pbo(returns, seed=1).null)


@pytest.mark.parametrize(("n_trials", "expected"), [(3, 2 / 3), (4, 1 / 2), (5, 3 / 5), (6, 1 / 2)])
def test_few_trials_are_shown_their_true_null(n_trials, expected):
    shown = [pbo(naive.noise(seed, 400, n_trials), S=8).luck for seed in range(12)]
    assert np.mean(shown) == pytest.approx(expected, abs=0.025)
