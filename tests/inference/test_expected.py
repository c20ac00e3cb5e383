"""What to expect of the chosen trial, on searches whose truth is known."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from pbo_vbt.inference import expected
from pbo_vbt.inference.expected import expect
from pbo_vbt.inference.pieces import PieceSums

ROWS, TRIALS, SEARCHES = 256, 40, 400
PERIODS = ROWS  # One year, so that the standard error of an annual Sharpe ratio is 1.


def piece_sums(returns, n_pieces=64):
    edges = np.linspace(0, len(returns), min(n_pieces, len(returns)) + 1).astype(int)
    return PieceSums(np.diff(edges), *(np.add.reduceat(each, edges[:-1]) for each in (returns, returns**2)))


def sharpes(returns):
    return returns.mean(0) / returns.std(0) * PERIODS**0.5


def of_winner(returns, **options):
    return expect(piece_sums(returns, **options), sharpes(returns).argmax(), PERIODS, 0)


def noise(random, rows=ROWS, trials=TRIALS):
    return random.standard_normal((rows, trials))


def idle_in_most_pieces(random):
    return noise(random) * (abs(np.arange(ROWS)[:, None] - random.integers(ROWS, size=TRIALS)) < 12)


NO_SKILL = {
    "independent": noise,
    "two trials": lambda random: noise(random, trials=2),
    "36 rows": lambda random: noise(random, rows=36),
    "near-duplicates": lambda random: noise(random, trials=1) + 0.02 * noise(random),
    "autocorrelated": lambda random: lfilter([1], [1, -0.3], noise(random), axis=0),
    "idle in most pieces": idle_in_most_pieces,
}


def covered(outcomes, truths):
    low, high = np.transpose([each.interval for each in outcomes])
    return np.mean((low <= truths) & (truths <= high))


@pytest.mark.parametrize("search", NO_SKILL.values(), ids=NO_SKILL)
def test_searches_without_skill_are_not_flattered(search):
    random = np.random.default_rng(1)
    matrices = [search(random) for _ in range(SEARCHES)]
    outcomes = [of_winner(each) for each in matrices]
    standard_error = np.std([sharpes(each) for each in matrices])
    assert covered(outcomes, 0) >= 0.87
    assert abs(np.mean([each.sharpe for each in outcomes])) < 0.25 * standard_error
    assert np.mean([0 in each.contenders for each in outcomes]) >= 0.87
    assert all(each.interval[0] <= each.sharpe <= each.interval[1] for each in outcomes)


@pytest.mark.parametrize("rank", [0, 2, TRIALS // 2, TRIALS - 1])
def test_any_rank_may_be_chosen(rank):
    random = np.random.default_rng(2)
    outcomes, truths = [], []
    for _ in range(SEARCHES):
        truth = random.normal(0, 1, TRIALS)
        returns = noise(random) + truth / PERIODS**0.5
        best = np.argsort(-sharpes(returns))[rank]
        outcomes.append(expect(piece_sums(returns), best, PERIODS, 0))
        truths.append(truth[best])
        assert best in outcomes[-1].contenders
    assert covered(outcomes, truths) >= 0.87
    assert abs(np.mean([each.sharpe for each in outcomes]) - np.mean(truths)) < 0.3


def test_losers_in_the_field_do_not_make_a_lucky_winner_look_skilled():
    random = np.random.default_rng(3)
    costs = np.maximum(np.arange(TRIALS) - TRIALS // 2, 0) / PERIODS**0.5
    assert abs(np.mean([of_winner(noise(random) - costs).sharpe for _ in range(200)])) < 0.25


def test_a_plain_leader_keeps_its_ratio_and_stands_alone():
    random = np.random.default_rng(4)
    outcomes = [
        of_winner(noise(random) + 9 / PERIODS**0.5 * (np.arange(TRIALS) == 7)) for _ in range(SEARCHES)
    ]
    assert np.mean([each.sharpe for each in outcomes]) == pytest.approx(9, abs=0.2)
    assert 0.87 <= covered(outcomes, 9) <= 0.97
    assert np.mean([each.contenders.tolist() == [7] for each in outcomes]) > 0.8


def test_near_duplicates_count_as_one_trial():
    random = np.random.default_rng(5)
    independent = noise(random, trials=500)
    alike = noise(random, trials=1) + 0.01 * independent
    assert np.ptp(of_winner(alike).interval) < 4
    assert np.ptp(of_winner(independent).interval) > 4.7


def test_a_copy_contends_unless_it_pays_more():
    one = noise(np.random.default_rng(6), trials=1) + 0.1
    assert of_winner(np.hstack([one - 0.001, one, 3 * one, one])).contenders.tolist() == [1, 2, 3]


def test_the_margin_below_is_that_of_the_luckiest_independent_trial():
    returns = noise(np.random.default_rng(7), rows=2048, trials=300)
    margin = (sharpes(returns).max() - of_winner(returns).interval[0]) * (2048 / PERIODS) ** 0.5
    assert margin == pytest.approx(stats.norm.ppf(0.9 ** (1 / 300)), rel=0.1)


@pytest.mark.parametrize("rank", [0, 3])
def test_the_unseen_ratio_equals_a_plain_loop(rank):
    returns = noise(np.random.default_rng(8), rows=96, trials=2000)  # Wide enough for several batches.
    halves = expected._halves(32, 0)
    unseen = []
    for half in halves.astype(bool).repeat(3, axis=1):
        unseen.append(sharpes(returns[~half])[np.argsort(-sharpes(returns[half]))[rank]])
    found = expected._unseen_sharpe(piece_sums(returns, 32), rank, 0)
    assert found * PERIODS**0.5 == pytest.approx(np.mean(unseen))


def test_a_term_is_the_change_in_the_score_as_its_piece_gains_weight():
    returns = 1.3 - np.random.default_rng(9).exponential(size=(96, 5))
    _, terms, _ = expected._scores_and_terms(piece_sums(returns, 32))

    def scores(weights):
        mean = np.average(returns, 0, weights)
        return mean / np.sqrt(np.average((returns - mean) ** 2, 0, weights) / 96)

    changes = [(scores(1 + 1e-6 * piece) - scores(np.ones(96))) / 1e-6 for piece in np.eye(32).repeat(3, 1)]
    np.testing.assert_allclose(terms, changes, atol=1e-4)


@pytest.mark.parametrize("n_pieces", [2, 4, 31, 49, 65, 131])
def test_every_row_counts_whatever_the_number_of_pieces(n_pieces):
    returns = noise(np.random.default_rng(10))
    scores, _, _ = expected._scores_and_terms(expected._merged(piece_sums(returns, n_pieces), 32))
    np.testing.assert_allclose(scores, sharpes(returns))
    assert np.isfinite(of_winner(returns, n_pieces=n_pieces).interval).all()


def test_units_order_and_layout_do_not_matter():
    returns = noise(np.random.default_rng(11)) + np.linspace(-0.5, 0.2, TRIALS)
    plain = of_winner(returns)
    lengths, totals, squares = piece_sums(returns * np.logspace(-6, 6, TRIALS))[:3]
    sums = PieceSums(lengths, np.asfortranarray(totals)[:, ::-1], squares[:, ::-1])
    other = expect(sums, TRIALS - 1 - sharpes(returns).argmax(), 4 * PERIODS, 0)
    np.testing.assert_allclose([other.sharpe, *other.interval], 2 * np.r_[plain.sharpe, plain.interval], 1e-4)
    np.testing.assert_array_equal(TRIALS - 1 - other.contenders[::-1], plain.contenders)
    np.testing.assert_array_equal(squares, piece_sums(returns * np.logspace(-6, 6, TRIALS)).squares)


def test_a_trial_that_never_varies_has_no_ratio():
    returns = np.c_[np.zeros(ROWS), np.full(ROWS, 0.001), noise(np.random.default_rng(12))]
    for best in (0, 1):
        outcome = expect(piece_sums(returns), best, PERIODS, 0)
        assert np.isnan([outcome.sharpe, *outcome.interval]).all()
        assert best in outcome.contenders
    assert np.isfinite(expect(piece_sums(returns), 2, PERIODS, 0).interval).all()


def test_memory_stays_near_that_of_the_sums():
    returns = noise(np.random.default_rng(13), rows=64, trials=50_000)
    sums = piece_sums(returns)
    tracemalloc.start()
    expect(sums, 0, PERIODS, 0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * (sums.totals.nbytes + sums.squares.nbytes)
