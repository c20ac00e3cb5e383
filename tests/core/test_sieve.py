"""The float32 and 16-bit shortcuts against the float64 split loop, on trials that they cannot tell apart."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbo_vbt import pbo
from pbo_vbt.core.builtin import padded
from pbo_vbt.core.contest import Contest
from pbo_vbt.core.metrics import SHARPE
from pbo_vbt.core.outcome import is_overfit
from pbo_vbt.core.rough import round_off
from pbo_vbt.core.splits import Splits
from tests import naive
from tests.naive import noise

S, LENGTH = 10, 40
SPLITS, PIECES = Splits.choose(S, None, 0), np.arange(S, dtype=np.uint8)[:, None]
WITHOUT_SHORTCUT = replace(SHARPE)


def summaries_of(blocks):
    return padded(np.arange(blocks.shape[2]), np.stack([blocks.sum(axis=1), (blocks**2).sum(axis=1)], axis=1))


@given(
    seed=st.integers(0, 2**32 - 1),
    n_trials=st.sampled_from([2, 7, 33, 200, 513, 1300]),
    likeness=st.integers(0, 12),
    drift=st.sampled_from([0, -0.3, 0.3]),
    idle=st.sampled_from([0, 0.5, 0.9]),
)
def test_shortcut_changes_no_answer(seed, n_trials, likeness, drift, idle):
    rng = np.random.default_rng(seed)
    blocks = rng.normal(drift, 1, (S, LENGTH, 1)) + 10.0**-likeness * rng.normal(size=(S, LENGTH, n_trials))
    blocks *= (rng.random((S, 1, n_trials)) >= idle) * 10.0 ** rng.integers(-8, 8, n_trials)
    summaries, n = summaries_of(blocks), S * LENGTH // 2
    assert round_off(summaries, n_trials, n) is not None
    fast, exact = (
        Contest(m, summaries, n_trials, n).play(SPLITS, PIECES, exact=True)
        for m in (SHARPE, WITHOUT_SHORTCUT)
    )
    np.testing.assert_array_equal(fast, exact)


@pytest.mark.parametrize("value", [0.001, 1e-15], ids=["flat", "tiny"])
def test_shortcut_steps_aside_where_float32_will_not_do(value):
    blocks = np.random.default_rng(0).normal(0, 0.01, (S, LENGTH, 4))
    blocks[: S // 2 if value == 0.001 else 1, :, 0] = value
    assert round_off(summaries_of(blocks), 4, S * LENGTH // 2) is None


def sketched_and_exact(blocks):
    """Winners and ranks by the sketch, which needs many splits, and by the split loop."""
    n_blocks, length, n_trials = blocks.shape
    splits, pieces = Splits.choose(n_blocks, None, 0), np.arange(n_blocks, dtype=np.uint8)[:, None]
    return [
        Contest(metric, summaries_of(blocks), n_trials, n_blocks * length // 2).play(splits, pieces, exact, 1)
        for metric, exact in ((SHARPE, False), (WITHOUT_SHORTCUT, True))
    ]


@given(
    seed=st.integers(0, 2**32 - 1),
    n_trials=st.sampled_from([101, 102, 333, 1000, 2049, 4200]),
    likeness=st.sampled_from([-1, 0, 1, 2, 3, 4, 8]),
    drift=st.sampled_from([0, -0.3, 0.3, 1.5]),
    unevenness=st.sampled_from([0, 0.1, 1]),
    idle=st.sampled_from([0, 0, 0.02, 0.6]),
)
def test_sketch_puts_no_winner_on_the_wrong_side(seed, n_trials, likeness, drift, unevenness, idle):
    rng = np.random.default_rng(seed)
    blocks = rng.normal(drift, 1, (12, LENGTH, 1)) + 10.0**-likeness * rng.normal(size=(12, LENGTH, n_trials))
    blocks *= rng.lognormal(0, unevenness, (12, 1, n_trials)) * (rng.random((12, 1, n_trials)) >= idle)
    (winners, ranks), (true_winners, true_ranks) = sketched_and_exact(blocks)
    np.testing.assert_array_equal(winners, true_winners)
    np.testing.assert_array_equal(is_overfit(ranks, n_trials), is_overfit(true_ranks, n_trials))
    assert (ranks <= true_ranks).all()


def test_sketch_copes_with_trials_that_trade_on_one_side_of_the_history():
    """The winner then scores about the most that the sketch can hold, and the range of squares is widest."""
    blocks = np.random.default_rng(0).normal(0.03, 1, (12, LENGTH, 200))
    blocks[:6, :, 0] += 0.5
    blocks[6:, :, 0] += 1
    blocks[1:, :, 1] = blocks[:-1, :, 2] = 0
    (_, ranks), (_, true_ranks) = sketched_and_exact(blocks)
    np.testing.assert_array_equal(is_overfit(ranks, 200), is_overfit(true_ranks, 200))


def test_sketch_spares_most_splits_the_exact_count():
    (_, ranks), (_, true_ranks) = sketched_and_exact(np.random.default_rng(0).normal(size=(12, LENGTH, 2000)))
    assert np.mean(ranks != true_ranks) > 0.5


def test_a_result_shows_exact_ranks_that_agree_with_its_pbo():
    returns = noise(3, 12 * 10, 110)
    result = pbo(returns, S=12)
    some = Splits.choose(12, None, 0).blocks(slice(None, None, 20))
    np.testing.assert_allclose(result.logits[::20], naive.cscv(returns, 12, halves=some).logits)
    assert result.pbo == np.mean(result.logits <= 0)
