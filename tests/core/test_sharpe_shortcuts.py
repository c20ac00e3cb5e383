"""The shortcuts for Sharpe against the general path, on trials that they can hardly tell apart."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pbo_vbt import pbo
from pbo_vbt.core.fast.scorers import Compiled
from pbo_vbt.core.fast.sharpe.median import ShortSums
from pbo_vbt.core.fast.sharpe.null import sharpe_null
from pbo_vbt.core.fast.sharpe.outcome import sharpe_outcome
from pbo_vbt.core.metrics import SHARPE
from pbo_vbt.core.null import Draws, null
from pbo_vbt.core.outcome import outcome
from pbo_vbt.core.rules import Rule
from pbo_vbt.core.splits import Splits
from tests import naive
from tests.naive import noise

S, LENGTH = 10, 40


def scorer_of(blocks, n=None):
    """From blocks x rows x trials."""
    summaries = np.stack([blocks.sum(axis=1), (blocks**2).sum(axis=1)], axis=1)
    return Compiled(SHARPE, summaries, n or blocks.shape[0] * blocks.shape[1] // 2, 252)


def fast_and_general(blocks):
    scorer, splits = scorer_of(blocks), Splits.choose(len(blocks), None, 0)
    return sharpe_outcome(scorer, splits), outcome(scorer, splits, Rule(), 1)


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
    if not idle:  # What rounding leaves in a block that a trial spent in cash.
        blocks[:3, :, ::2] *= 1e-15
    fast, general = fast_and_general(blocks)
    np.testing.assert_array_equal(fast.winners, general.winners)
    np.testing.assert_array_equal(fast.ranks, general.ranks)
    for found, expected in zip(fast.figures, general.figures, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("value", [0.001, 1e-15], ids=["flat", "tiny"])
def test_shortcut_steps_aside_where_float32_will_not_do(value):
    blocks = np.random.default_rng(0).normal(0, 0.01, (S, LENGTH, 4))
    blocks[: S // 2, :, 0] = value * (1 if value == 0.001 else np.arange(LENGTH) == 3)
    assert fast_and_general(blocks)[0] is None


@given(
    seed=st.integers(0, 2**32 - 1),
    n_trials=st.sampled_from([101, 102, 333, 1000, 2049, 4200]),
    likeness=st.sampled_from([-1, 0, 1, 2, 3, 4, 8]),
    drift=st.sampled_from([0, -0.3, 0.3, 1.5]),
    unevenness=st.sampled_from([0, 0.1, 1]),
    idle=st.sampled_from([0, 0, 0.02, 0.6]),
)
def test_short_sums_put_no_winner_on_the_wrong_side(seed, n_trials, likeness, drift, unevenness, idle):
    rng = np.random.default_rng(seed)
    blocks = rng.normal(drift, 1, (12, LENGTH, 1)) + 10.0**-likeness * rng.normal(size=(12, LENGTH, n_trials))
    blocks *= rng.lognormal(0, unevenness, (12, 1, n_trials)) * (rng.random((12, 1, n_trials)) >= idle)
    fast, general = fast_and_general(blocks)
    assume(fast is not None)  # With the largest drift, a half could be flat.
    np.testing.assert_array_equal(fast.winners, general.winners)
    np.testing.assert_array_equal(fast.overfit, general.overfit)


def test_short_sums_cope_with_trials_that_trade_on_one_side_of_the_history():
    """The winner then scores about the most that 16 bits can hold, and the range of squares is widest."""
    blocks = np.random.default_rng(0).normal(0.03, 1, (12, LENGTH, 200))
    blocks[:6, :, 0] += 0.5
    blocks[6:, :, 0] += 1
    blocks[1:, :, 1] = blocks[:-1, :, 2] = 0
    fast, general = fast_and_general(blocks)
    np.testing.assert_array_equal(fast.overfit, general.overfit)


def test_short_sums_spare_most_splits_the_exact_count():
    fast, general = fast_and_general(np.random.default_rng(0).normal(size=(12, LENGTH, 2000)))
    _, bounds = fast._select(ShortSums.of(fast._rounded))
    assert (bounds <= general.ranks).all()
    assert np.mean(bounds != general.ranks) > 0.5


def both_nulls(blocks, S):
    flipped = scorer_of(
        np.stack([blocks, -blocks], axis=1).reshape(-1, *blocks.shape[1:]), blocks[..., 0].size // 2
    )
    draws = Draws.choose(Splits.choose(S, 40, 0), len(blocks), True, 0)
    return sharpe_null(flipped.summaries[::2], draws), null(flipped, draws, Rule())


@given(
    seed=st.integers(0, 2**32 - 1),
    n_trials=st.sampled_from([2, 7, 100, 513, 1100]),
    shape=st.sampled_from([(2, 4), (4, 16), (6, 18), (16, 16), (30, 30)]),
    likeness=st.sampled_from([-1, 0, 1]),
    idle=st.sampled_from([0, 0.7]),
)
@settings(max_examples=25)
def test_the_fast_null_gives_the_draws_of_the_general_one(seed, n_trials, shape, likeness, idle):
    (S, n_pieces), rng = shape, np.random.default_rng(seed)
    blocks = rng.normal(size=(n_pieces, 9, 1)) + 10.0**-likeness * rng.normal(size=(n_pieces, 9, n_trials))
    blocks[1:] *= rng.random((n_pieces - 1, 1, n_trials)) >= idle
    fast, general = both_nulls(blocks * 10.0 ** rng.integers(-8, 8, n_trials), S)
    assert np.mean(abs(fast - general) > 1e-12) <= 0.02
    assert abs(fast - general).max() <= 1.01 / min(40, Splits.choose(S, None, 0).count)


def test_the_fast_null_steps_aside_for_trials_that_differ_in_size_alone():
    blocks = np.random.default_rng(0).normal(size=(16, 9, 1)) * np.linspace(0.1, 1, 30)
    assert both_nulls(blocks, 16)[0] is None


def test_a_result_shows_exact_ranks_that_agree_with_its_pbo():
    returns = noise(3, 12 * 10, 110)
    result = pbo(returns, S=12)
    some = naive.blocks_of(Splits.choose(12, None, 0))[::20]
    np.testing.assert_allclose(result.logits[::20], naive.cscv(returns, 12, halves=some).logits)
    assert result.pbo == np.mean(result.logits <= 0)
