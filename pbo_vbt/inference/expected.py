"""What to expect of the chosen trial: its true Sharpe ratio, and the trials that could be the best."""

from typing import NamedTuple

import numpy as np

from pbo_vbt.inference.pieces import PieceSums
from pbo_vbt.sharpe.normal import inverse_tail

DRAWS = 256
MISS = 0.1


class Expectation(NamedTuple):
    sharpe: float
    """An estimate of the chosen trial's true annual Sharpe ratio."""
    interval: tuple[float, float]
    """A 90% interval for it."""
    contenders: np.ndarray
    """The chosen trial and those that cannot be told from the highest, in ascending order."""


def expect(sums: PieceSums, best: int, periods: float, seed: int) -> Expectation:
    """Correct the Sharpe ratio of trial `best` for its having been chosen on these same rows."""
    rows = sums.lengths.sum()
    mean = sums.totals.sum(0) / rows
    variance = sums.squares.sum(0) / rows - mean * mean
    scale = np.sqrt(periods / np.where(variance > 0, variance, np.inf))
    sharpe = mean * scale
    noise = (sums.totals - np.outer(sums.lengths, mean)) * (scale / rows)
    draws = np.random.default_rng(seed).standard_normal((DRAWS, len(noise)))
    leader = sharpe.argmax()

    def margins(noise: np.ndarray) -> np.ndarray:
        error = np.linalg.norm(noise, axis=0)
        return error * np.quantile((draws @ (noise / np.maximum(error, 1e-12))).max(1), 1 - MISS)

    luck = draws @ noise
    bias = luck[np.arange(DRAWS), (sharpe + luck).argmax(1)].mean()
    lead = (sharpe[best] - sharpe.mean()) / max(sharpe[leader] - sharpe.mean(), 1e-12)
    estimate = sharpe[best] - bias * np.clip(lead, -1, 1)
    low = min(sharpe[best] - margins(noise)[best], estimate)
    high = max(sharpe[best], estimate) + inverse_tail(MISS / 2) * np.linalg.norm(noise[:, best])
    close = sharpe[leader] - sharpe <= margins(noise - noise[:, [leader]])
    close[best] = True
    return Expectation(float(estimate), (float(low), float(high)), np.flatnonzero(close))
