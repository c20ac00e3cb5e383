"""The edge test: has any trial of a search alpha over the benchmark?

The best t-ratio of alpha is compared with the best that luck gives. A draw of luck multiplies each piece
of the history by a random number, the same for every trial, which keeps the trials' correlation.
The comparison is made twice, and the larger p-value counts:

- By pieces, with random signs. This holds for autocorrelated returns.
- By rows, with normal numbers. This holds for positions that depend on past returns, whose sums over a
  piece are skewed even where single returns are not.

docs/calibration.md has the method and the measured error rates.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pbo_vbt.inference.pieces import PieceSums, product

DRAWS = 250
"""Each is also used with the opposite sign, so a p-value is never under 1/501."""
TRIALS_AT_ONCE = 512
ROUNDING = 1e-12
"""A variance under this share of the mean square is rounding error."""
TIE = 1e-4
"""Ratios this close are equal: luck is computed in single precision."""
CHANCE_EXCESS = 1.25
"""A variance by pieces is noisy. Up to this multiple of the variance by rows, the second one is used."""
HINDSIGHT_PENALTY = 2.0
"""Taken from a t-ratio for each unit of `Evidence.hindsight`. Set by simulating long-short reversal rules."""


class Residuals(NamedTuple):
    """Each trial's returns less beta times the benchmark's."""

    totals: np.ndarray  # (pieces, trials)
    squares: np.ndarray  # (pieces, trials)
    noise: np.ndarray | float = 1.0  # (trials,): the factor by which estimating beta widens alpha's error
    hindsight: np.ndarray | float = 0.0  # (trials,): see `_hindsight`


class Evidence(NamedTuple):
    """What each trial shows. An axis of length 2 is: by pieces, by rows."""

    ratios: np.ndarray  # (2, trials): the t-ratio of alpha; minus infinity where there is no residual
    skews: np.ndarray  # (trials,): of the total; -1 / sqrt(k) where k equal losses make all the variance
    hindsight: np.ndarray  # (trials,): the residual's correlation with the rule of `_hindsight`


def edge_p_value(sums: PieceSums, seed: int) -> float:
    """How often a search of this size, with no alpha in any trial, shows a best alpha this convincing."""
    multipliers = _multipliers(len(sums.lengths), seed)
    chunks, luck = [], np.full((2, 2 * DRAWS), -np.inf, np.float32)
    for first in range(0, sums.totals.shape[1], TRIALS_AT_ONCE):
        evidence, weights = _evidence(sums.of(slice(first, first + TRIALS_AT_ONCE)))
        chunks.append(evidence)
        for way in range(2):
            draws = product(multipliers[way].T, weights[way])  # (DRAWS, trials)
            luck[way] = np.maximum(luck[way], np.concatenate([draws.max(1), -draws.min(1)]))
    best = _corrected(*map(np.hstack, zip(*chunks, strict=True))).max(1, keepdims=True)
    as_good = np.count_nonzero(luck >= best - TIE, axis=1).max()
    return float(1 + as_good) / (1 + 2 * DRAWS)


def _corrected(ratios: np.ndarray, skews: np.ndarray, hindsight: np.ndarray) -> np.ndarray:
    """The t-ratios, less what left skew and hindsight add to them. Neither correction raises a ratio."""
    # A trial that met fewer large losses than usual has both a higher mean and a lower variance.
    # One that met none shows no skew, so it is given that of the median trial.
    left_skews = np.maximum(-np.minimum(skews, np.sort(skews)[len(skews) // 2]), 0)
    ratios = ratios / (1 + left_skews * np.maximum(ratios, 0) / 2) - left_skews / 2
    return ratios - HINDSIGHT_PENALTY * np.maximum(hindsight, 0)


@lru_cache(maxsize=64)
def _multipliers(n_pieces: int, seed: int) -> np.ndarray:
    """(2, pieces, DRAWS): random signs, and normal numbers with those signs."""
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal((n_pieces, DRAWS))
    # Evenly spaced quantiles for the draws' squared lengths, so that no seed is lenient to every search.
    squared_lengths = np.sort(rng.chisquare(n_pieces, 41 * DRAWS))[20::41]
    normal *= np.sqrt(squared_lengths / _dot(normal, normal))
    return np.array([np.sign(normal), normal], np.float32)


def _evidence(sums: PieceSums) -> tuple[Evidence, np.ndarray]:
    """The evidence, and the weights (2, pieces, trials) that turn multipliers into t-ratios of luck."""
    lengths, n_rows = sums.lengths[:, None].astype(float), sums.lengths.sum()
    residuals = _residuals(sums)
    mean = residuals.totals.sum(0) / n_rows
    # Sums of the residual's distance from its mean, and of the square of that distance.
    centred = residuals.totals - lengths * mean
    spreads = residuals.squares - mean * (residuals.totals + centred)
    spread = spreads.sum(0)
    # A trial that is a multiple of the benchmark, or a constant, has no residual to judge.
    varies = spread > ROUNDING * sums.squares.sum(0)
    spread = np.where(varies, spread, np.inf)

    alpha = mean / residuals.noise
    pieces = centred + lengths * alpha
    by_rows = spread + n_rows * alpha**2
    by_pieces = np.maximum(_dot(pieces, pieces), ROUNDING * by_rows)
    larger = np.maximum(by_pieces / CHANCE_EXCESS, by_rows)
    evidence = Evidence(
        ratios=np.where(varies, n_rows * alpha / np.sqrt([larger, by_rows]), -np.inf),
        skews=_dot(centred, spreads) / spread**1.5,
        hindsight=residuals.hindsight / np.sqrt(spread),
    )
    weights = np.empty((2, *pieces.shape), np.float32)
    np.multiply(pieces, 1 / np.sqrt([[larger], [by_pieces]]), out=weights, casting="same_kind")
    return evidence, weights


def _residuals(sums: PieceSums) -> Residuals:
    if sums.products is None or sums.market is None or sums.market_squares is None:
        return Residuals(sums.totals, sums.squares)
    market_total, market_square = sums.market.sum(0), sums.market_squares.sum(0)
    mean = market_total / sums.lengths.sum()
    spread = market_square - mean * market_total
    moves = spread > ROUNDING * market_square
    spread = np.where(moves, spread, np.inf)
    # A flat benchmark has no beta to estimate. A trial must beat the better of it and cash.
    beta = np.where(moves, (sums.products.sum(0) - mean * sums.totals.sum(0)) / spread, mean > 0)
    products = sums.products - beta * sums.market_squares  # Of the residual and the benchmark.
    return Residuals(
        totals=sums.totals - beta * sums.market,
        squares=sums.squares - beta * (sums.products + products),
        noise=np.sqrt(1 + mean * market_total / spread),
        hindsight=moves
        * _hindsight(products, sums.market - sums.lengths[:, None] * mean, sums.market_squares),
    )


def _hindsight(products: np.ndarray, surprises: np.ndarray, market_squares: np.ndarray) -> np.ndarray:
    """The length of each residual in the direction of a rule that needs hindsight.

    That rule buys below the benchmark's trend over the whole history, and sells above it. It shows alpha on
    any prices, so a trial that resembles it, such as a short that is left to grow, has an inflated t-ratio.
    This is the bias of the Dickey-Fuller regression.
    """
    tiny = np.finfo(float).tiny
    position = surprises / 2 - surprises.cumsum(0)
    position -= _dot(position, market_squares) / (market_squares.sum(0) + tiny)
    return _dot(position, products) / np.sqrt(_dot(position**2, market_squares) + tiny)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The sum of the products over the pieces."""
    return np.einsum("ij,ij->j", left, right)
