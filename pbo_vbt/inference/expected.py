"""What to expect of the chosen trial: its true Sharpe ratio, and the trials that could be the best.

A score here is a Sharpe ratio per row times the root of the number of rows. For independent returns its
standard error is about 1. docs/what-to-expect.md has the method, and benchmarks/expected.py measures it.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pbo_vbt.inference.pieces import PieceSums, product
from pbo_vbt.sharpe.normal import inverse_tail, tail

MISS = 0.1
"""How often the interval, or the contenders, may miss the truth."""
PIECES = 32
"""Errors come from at least this many pieces, where there are. Longer ones take in more autocorrelation."""
BLOCKS = 16
"""The same for the halves of the history. With few blocks, little autocorrelation leaks between halves."""
OWN_WEIGHT = 0.05
"""The weight of a trial's own score in its estimate. Half a history chooses worse than the whole."""
OWN_ERROR = 0.95
"""A trial's own standard error is noisy, so only this share of it is set against the field's."""
HALVES = 256
DIRECTIONS = 128
_ROUNDING = 1e-5  # Smaller differences between scores are lost in float32.


class Expectation(NamedTuple):
    sharpe: float
    """An estimate of the chosen trial's true annual Sharpe ratio. NaN if its returns never vary."""
    interval: tuple[float, float]
    """A 90% interval for that ratio."""
    contenders: np.ndarray
    """The numbers, ascending, of the chosen trial and of all that could have the highest true ratio."""


def expect(sums: PieceSums, best: int, periods: float, seed: int) -> Expectation:
    """Correct the Sharpe ratio of trial `best` for its having been chosen on these rows, by any rule."""
    sums = _merged(sums, PIECES)
    n_rows = int(sums.lengths.sum())
    directions = _directions(len(sums.lengths), seed)
    scores, terms, varies = _scores_and_terms(sums)
    errors = _standard_errors(terms)

    # A few lucky trades can look steady, so no trial's error counts as less than 1.
    contenders = _contenders(scores, terms / np.minimum(errors, 1), directions)
    contenders[best] = True

    score = scores[best]
    rank = int(np.count_nonzero(scores > score))
    unseen = _unseen_sharpe(_merged(sums, BLOCKS), rank, seed) * math.sqrt(n_rows)
    estimate = min(unseen + OWN_WEIGHT * (score - unseen), scores.max())

    # The best of many equals can be as lucky as any trial. A lone leader can as well have been unlucky.
    luck = _most_luck(terms / errors, directions)
    bad_luck = inverse_tail(MISS - tail(luck))
    error = _cautious_error(terms, float(errors[best]))
    low = score - error * _as_student(luck, n_rows - 1)
    high = max(score, estimate) + error * _as_student(bad_luck, n_rows - 1)

    annual = math.sqrt(periods / n_rows) if varies[best] else math.nan
    interval = float(low * annual), float(high * annual)
    return Expectation(float(max(estimate, low) * annual), interval, np.flatnonzero(contenders))


def _merged(sums: PieceSums, fewest: int) -> PieceSums:
    """Join neighbouring pieces in the longest equal runs that leave at least `fewest`."""
    size = max(len(sums.lengths) // fewest, 1)
    n_merged = len(sums.lengths) // size

    def merge(values: np.ndarray) -> np.ndarray:
        merged = values[: n_merged * size].reshape(n_merged, size, *values.shape[1:]).sum(1)
        merged[-1] += values[n_merged * size :].sum(0)
        return merged

    return PieceSums(merge(sums.lengths), merge(sums.totals), merge(sums.squares))


def _mean_and_scale(rows: np.ndarray, total: np.ndarray, square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean return, and one over the deviation. Returns that never vary have a scale of 0."""
    mean, mean_square = total / rows, square / rows
    variance = mean_square - mean * mean
    return mean, 1 / np.sqrt(np.where(variance > 1e-12 * mean_square, variance, np.inf))


def _scores_and_terms(sums: PieceSums) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each trial's score, each piece's term in that score's error, and whether the trial's returns vary.

    To first order the error is a sum of nearly independent terms, one for each piece. Weighting the terms
    afresh, alike for every trial, gives errors that are correlated as the search's own are.
    """
    n_rows = sums.lengths.sum()
    mean, scale = _mean_and_scale(n_rows, sums.totals.sum(0), sums.squares.sum(0))
    sharpe, root = mean * scale, math.sqrt(n_rows)
    # Each sum, times the score's derivative by it.
    terms = sums.totals * ((1 + sharpe**2) * scale / root)
    terms -= sums.squares * (sharpe * scale**2 / (2 * root))
    terms -= np.outer(sums.lengths / n_rows, terms.sum(0))
    return sharpe * root, terms.astype(np.float32), scale > 0


def _standard_errors(terms: np.ndarray) -> np.ndarray:
    variances = np.einsum("pt,pt->t", terms, terms) * (len(terms) / (len(terms) - 1))
    return np.sqrt(variances + _ROUNDING**2)


def _unseen_sharpe(sums: PieceSums, rank: int, seed: int) -> float:
    """The mean Sharpe ratio, in the other half, of the trial that has this rank in half of the pieces."""
    totals, squares = sums.totals.astype(np.float32), sums.squares.astype(np.float32)
    squares += np.finfo(np.float32).tiny  # An idle half then scores 0.
    halves = _halves(len(totals), seed)
    picks = np.empty(HALVES, int)
    for some in _batches(HALVES, totals):
        # This quotient orders the trials as their Sharpe ratios do.
        order = product(halves[some], squares)
        np.divide(product(halves[some], totals), np.sqrt(order, out=order), out=order)
        picks[some] = order.argpartition(-1 - rank)[:, -1 - rank] if rank else order.argmax(1)
    others = 1.0 - halves.astype(float)
    total, square = (np.einsum("hp,hp->h", others, each.T[picks]) for each in (sums.totals, sums.squares))
    mean, scale = _mean_and_scale(others @ sums.lengths, total, square)
    return float(mean @ scale) / HALVES


def _cautious_error(terms: np.ndarray, own: float) -> float:
    """A standard error for a trial that a lucky history may have made look steady."""
    n = len(terms)
    variances = np.einsum("pt,pt->p", terms, terms) / terms.shape[1] + _ROUNDING**2
    field = math.sqrt(max(variances.sum() * n / (n - 1), 1))
    # The relative standard error of `field`. It is small only where many trials are independent.
    doubt = math.sqrt(max(variances @ variances / variances.sum() ** 2 - 1 / n, 0)) / 2
    return max(OWN_ERROR * own, field * (1 + doubt))


def _contenders(scores: np.ndarray, terms: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Whether each trial trails the highest score by no more than the luck of all its rivals explains."""
    leader = scores.argmax()
    differences = terms - terms[:, leader, None]
    errors = _standard_errors(differences)
    luck = _as_student(_most_luck(differences / errors, directions), len(terms) - 1)
    return scores[leader] - scores <= luck * errors


def _most_luck(terms: np.ndarray, directions: np.ndarray) -> float:
    """The normal deviate that the luckiest trial exceeds in a share MISS of searches, given errors of 1."""
    highest = np.empty((2, DIRECTIONS))
    for some in _batches(DIRECTIONS, terms):
        lucks = product(directions[some], terms)
        highest[:, some] = lucks.max(1), -lucks.min(1)
    n = len(terms)
    cosine = np.sort(highest, axis=None)[-round(MISS * highest.size)] * math.sqrt(n / (n - 1))
    # From a cosine in n - 1 dimensions to the normal deviate with nearly the same tail.
    deviate = math.sqrt(min(2.5 - n, 0) * math.log(max(1 - cosine**2, 1e-12)))
    return max(deviate, inverse_tail(MISS / 2))


def _as_student(deviate: float, freedom: int) -> float:
    """The value of Student's t with nearly the same tail as this normal deviate."""
    return math.sqrt(freedom * math.expm1(deviate**2 / (freedom - 0.5)))


def _batches(n_draws: int, matrix: np.ndarray) -> Iterator[slice]:
    """Few enough draws at a time that their product with the matrix is no larger than it, or the cache."""
    step = max(2**15 // matrix.shape[1], PIECES)
    return (slice(start, start + step) for start in range(0, n_draws, step))


@lru_cache(maxsize=32)
def _halves(n_pieces: int, seed: int) -> np.ndarray:
    """Rows of weights that are 1 on a random half of the pieces and 0 on the rest, each with its opposite."""
    halves = np.random.default_rng(seed).permuted(np.tile(np.arange(n_pieces) % 2, (HALVES // 2, 1)), axis=1)
    return np.vstack([halves, 1 - halves]).astype(np.float32)


@lru_cache(maxsize=32)
def _directions(n_pieces: int, seed: int) -> np.ndarray:
    """Rows of random weights for the pieces, each of sum 0 and length 1."""
    directions = np.random.default_rng(seed).standard_normal((DIRECTIONS, n_pieces))
    directions -= directions.mean(1, keepdims=True)
    return (directions / np.linalg.norm(directions, axis=1, keepdims=True)).astype(np.float32)
