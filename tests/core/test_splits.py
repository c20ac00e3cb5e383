import itertools
import math

import numpy as np
import pytest

from pbo_vbt import OptionError, pbo
from pbo_vbt.core.fast.sharpe.batches import batches as plan
from pbo_vbt.core.splits import Splits
from tests.naive import blocks_of, noise


@pytest.mark.parametrize("S", [2, 4, 10, 16])
def test_all_splits_come_in_the_order_of_combinations(S):
    expected = list(itertools.combinations(range(S), S // 2))
    np.testing.assert_array_equal(blocks_of(Splits.choose(S, None, 0)), expected)


@pytest.mark.parametrize(
    ("S", "max_splits", "count"), [(16, 1001, 1000), (26, None, 20_000), (64, None, 20_000)]
)
def test_a_sample_is_seeded_distinct_balanced_and_paired(S, max_splits, count):
    splits = Splits.choose(S, max_splits, 1)
    masks = splits.bits
    assert len(set(masks)) == count
    assert (np.bitwise_count(masks) == S // 2).all()
    assert (masks ^ masks[::-1] == 2**S - 1).all()
    assert not np.array_equal(masks, Splits.choose(S, max_splits, 2).bits)
    # Two blocks train together about as often as among all splits.
    together = np.mean(masks & np.uint64(3) == 3)
    assert together == pytest.approx((S / 2 - 1) / (2 * (S - 1)), abs=4 * 0.5 / math.sqrt(count))


@pytest.mark.parametrize("splits", [Splits(2, 2), Splits(6, 20), Splits(18, 48620), Splits(30, 3000)])
@pytest.mark.parametrize("threads", [1, 7])
def test_the_plan_holds_each_split_once(splits, threads):
    batches, order = plan(splits, 1, threads)
    trained = []
    for batch in batches:
        assert batch.first == len(trained)
        quarters = np.split(batch.pieces, batch.starts[1:-1])
        trained += [
            np.concatenate([quarters[q] for q in batch.quarters[parts].ravel()])
            for parts in batch.rows[:, :2]
        ]
    assert len(trained) == splits.count
    np.testing.assert_array_equal(np.array(trained)[order], blocks_of(splits))


@pytest.mark.parametrize("splits", [Splits(2, 2), Splits(6, 20), Splits(14, 3432), Splits(30, 3000)])
@pytest.mark.parametrize("n_trials", [3, 50_000])
def test_the_chunks_hold_each_split_once_and_test_on_the_rest(splits, n_trials):
    chunks = splits.chunks(2, n_trials)
    np.testing.assert_array_equal(
        np.sort(np.concatenate([chunk.at for chunk in chunks])), range(splits.count)
    )
    for halves, train, test, at in chunks:
        np.testing.assert_array_equal(halves[train], splits.train(at).repeat(2, axis=1))
        np.testing.assert_array_equal(halves[test], ~halves[train])


def test_all_splits_up_to_24_blocks():
    result = pbo(noise(0, 240, 4), S=24)
    assert (result.n_splits, result.sampling_error) == (2_704_156, 0)


def test_the_sampling_error_is_the_spread_over_seeds():
    returns = noise(1, 320, 12)
    samples = [pbo(returns, max_splits=400, seed=seed) for seed in range(150)]
    misses = np.array([sample.pbo for sample in samples]) - pbo(returns).pbo
    assert np.mean([sample.sampling_error for sample in samples]) == pytest.approx(misses.std(), rel=0.2)
    assert abs(misses.mean()) < 4 * misses.std() / math.sqrt(150)
    assert "PBO Sampling Error" in samples[0].stats()


@pytest.mark.parametrize("options", [{"S": 66}, {"S": 40, "max_splits": 10**9}])
def test_larger_requests_are_refused(options):
    with pytest.raises(OptionError, match="must be a whole number from 2 to"):
        pbo(noise(0, 400, 3), **options)


def test_an_embargo_removes_the_bias_of_overlapping_returns():
    """Neighbouring blocks share the days behind 10-day returns, so training leaks into testing."""
    plain, embargoed = [], []
    for seed in range(300):
        overlapping = np.lib.stride_tricks.sliding_window_view(noise(seed, 329, 50), 10, axis=0).sum(axis=2)
        plain.append(pbo(overlapping).pbo)
        embargoed.append(pbo(overlapping, embargo=9).pbo)
    error = np.std(embargoed) / math.sqrt(300)
    assert np.mean(plain) < 0.5 - 6 * error
    assert np.mean(embargoed) == pytest.approx(0.5, abs=3 * error)
