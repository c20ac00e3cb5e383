"""The edge test: has any trial of a search alpha over the benchmark?"""

import numpy as np

from pbo_vbt.inference.pieces import PieceSums, n_pieces

__all__ = ["edge_p_value", "n_pieces"]

DRAWS = 399


def edge_p_value(sums: PieceSums, seed: int) -> float:
    """How often a search of this size, with no alpha in any trial, shows a best alpha this convincing."""
    alphas = sums.totals
    if sums.products is not None and sums.market is not None and sums.market_squares is not None:
        mean = sums.market.sum(0) / sums.lengths.sum()
        spread = sums.market_squares.sum(0) - mean * sums.market.sum(0)
        beta = (sums.products.sum(0) - mean * alphas.sum(0)) / np.where(spread > 0, spread, np.inf)
        alphas = alphas - beta * sums.market
    scale = (alphas * alphas).sum(0)
    alphas = alphas / np.sqrt(np.where(scale > 1e-12 * sums.squares.sum(0), scale, np.inf))
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (DRAWS, len(alphas)))
    luck = (signs @ alphas).max(1)
    return float(1 + np.count_nonzero(luck >= alphas.sum(0).max())) / (DRAWS + 1)
