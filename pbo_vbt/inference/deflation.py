"""The winner's Sharpe ratio, judged against the size of the search."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pbo_vbt import sharpe as forms
from pbo_vbt.core.metrics import SHARPE, is_flat


@dataclass(frozen=True)
class Deflation:
    """Over every row that is not NaN, as in vectorbt. Sharpe ratios are annualised; lengths are in rows."""

    sharpe: float
    dsr: float
    """The probability that its true Sharpe ratio beats the best that luck would show."""
    psr: float
    """The probability that its true Sharpe ratio is above zero, ignoring the search."""
    expected_max_sharpe: float
    min_track_record: float
    min_backtest_length: float
    haircut: float
    """The share of the Sharpe ratio that Harvey and Liu's adjustment takes away."""
    n_trials: int
    """The trials that it is deflated for."""
    effective_trials: float
    """How many independent trials the scored ones amount to. It is shown, and not used."""

    def without_corrections(self) -> "Deflation":
        """For trials that an optimiser proposed. It reaches further than their number and spread show."""
        nan = math.nan
        return replace(self, dsr=nan, expected_max_sharpe=nan, min_backtest_length=nan, haircut=nan)


def sharpe_ratio(n: Any, total: Any, squares: Any, periods: float) -> Any:
    """Annual, from the number of returns, their sum and the sum of their squares."""
    with np.errstate(all="ignore"):
        return SHARPE.shown(SHARPE.score(n, total, squares), n, periods)


def deflate(
    best: np.ndarray,
    sums: np.ndarray,
    sample: np.ndarray,
    n_trials: int,
    risk_free: float,
    periods: float,
    many_missing: bool,
) -> Deflation:
    """`sums` holds each scored trial's sum, sum of squares and number of returns; `sample`, some of them."""
    totals, squares, counts = sums
    excess = totals - counts * risk_free, squares - risk_free * (2 * totals - counts * risk_free)
    variance = float(sharpe_ratio(counts, *excess, periods).var(ddof=1))
    returns = best[~np.isnan(best)] - risk_free
    n, centred = len(returns), returns - returns.mean()
    if many_missing:  # The best few of many lie close together. The others spread at least as luck would.
        variance = max(variance, periods / n)
    sharpe = float(sharpe_ratio(n, returns.sum(), returns @ returns, periods))
    flat = is_flat(n, returns.sum(), returns @ returns)
    scaled = centred / (centred.std() or 1)
    skew, kurtosis = (
        (0.0, 3.0) if flat else (float((scaled * scaled**2).mean()), float(((scaled**2) ** 2).mean()))
    )
    shape = {"skew": skew, "kurtosis": kurtosis, "periods_per_year": periods}
    return Deflation(
        sharpe=sharpe,
        dsr=forms.deflated_sharpe_ratio(sharpe, n, n_trials, variance, **shape),
        psr=forms.probabilistic_sharpe_ratio(sharpe, n, **shape),
        expected_max_sharpe=forms.expected_max_sharpe(n_trials, variance),
        min_track_record=forms.min_track_record_length(sharpe, **shape),
        min_backtest_length=forms.min_backtest_length(n_trials, sharpe, periods_per_year=periods),
        haircut=forms.haircut(sharpe, n, n_trials, periods_per_year=periods),
        n_trials=n_trials,
        effective_trials=forms.effective_trials(len(totals), _mean_correlation(sample)),
    )


def _mean_correlation(sample: np.ndarray) -> float:
    centred = sample - sample.mean(axis=0)
    norms = np.sqrt((centred * centred).sum(axis=0))
    unit, n = centred[:, norms > 0] / norms[norms > 0], np.count_nonzero(norms)
    return float(np.clip(((unit.sum(axis=1) ** 2).sum() - n) / max(n * (n - 1), 1), 0, 1))
