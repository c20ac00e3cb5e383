"""What picking the best of many trials does to a Sharpe ratio."""

import math

import numpy as np

from pbo_vbt.options import number
from pbo_vbt.sharpe.arguments import per_period
from pbo_vbt.sharpe.normal import inverse_tail
from pbo_vbt.sharpe.track_record import probabilistic_sharpe_ratio

# Smaller p-values underflow, or cannot be turned back into a t-ratio.
FAR_TAIL = 1e-100


def expected_max_sharpe(n_trials: float, sharpe_variance: float) -> float:
    """The best Sharpe ratio to expect from independent trials that have no skill.

    This is the paper's extreme-value approximation. It is 8% low for 2 trials, and within 3% from 3 on.

    Parameters
    ----------
    n_trials : float
        Trials tried: 1 or more. It may be fractional, as from `effective_trials`.
    sharpe_variance : float
        Variance of the trials' Sharpe ratios.

    Returns
    -------
    float
        Annual if the variance is that of annual ratios. 0 for one trial.

    References
    ----------
    D. H. Bailey and M. López de Prado (2014), "The Deflated Sharpe Ratio: Correcting for Selection Bias,
    Backtest Overfitting and Non-Normality", Journal of Portfolio Management 40(5).
    """
    share = 1 / number("n_trials", n_trials, least=1)
    deviation = math.sqrt(number("sharpe_variance", sharpe_variance, least=0))
    if share == 1:
        return 0.0
    best = (1 - np.euler_gamma) * inverse_tail(share) + np.euler_gamma * inverse_tail(share / math.e)
    # The approximation turns negative just above one trial, where a maximum cannot.
    return deviation * max(best, 0.0)


def deflated_sharpe_ratio(
    sharpe: float,
    n_obs: float,
    n_trials: float,
    sharpe_variance: float,
    *,
    skew: float = 0,
    kurtosis: float = 3,
    periods_per_year: float = 1,
) -> float:
    """Confidence that the winner's true Sharpe ratio is above the best that luck would show (DSR).

    Parameters
    ----------
    sharpe : float
        The winner's annual Sharpe ratio.
    n_obs : int
        Returns that it was measured on: 2 or more.
    n_trials : float
        Trials tried, with those that were not kept.
    sharpe_variance : float
        Variance of the trials' annual Sharpe ratios.
    skew, kurtosis : float
        Of the winner's returns. Kurtosis is raw, so add 3 to what pandas and SciPy give.
    periods_per_year : float
        Returns in a year.

    Returns
    -------
    float
        From 0 to 1. Above 0.95 is the usual bar.

    References
    ----------
    D. H. Bailey and M. López de Prado (2014), "The Deflated Sharpe Ratio: Correcting for Selection Bias,
    Backtest Overfitting and Non-Normality", Journal of Portfolio Management 40(5).

    Examples
    --------
    >>> round(deflated_sharpe_ratio(2.5, 1250, 100, 0.5, skew=-3, kurtosis=10, periods_per_year=250), 4)
    0.9004
    """
    luck = expected_max_sharpe(n_trials, sharpe_variance)
    return probabilistic_sharpe_ratio(
        sharpe, n_obs, skew=skew, kurtosis=kurtosis, threshold=luck, periods_per_year=periods_per_year
    )


def min_backtest_length(n_trials: float, sharpe: float, *, periods_per_year: float = 1) -> float:
    """Returns needed before the best of independent, unskilled trials is expected under `sharpe` (MinBTL).

    A shorter backtest shows such a Sharpe ratio by luck alone. A longer one can still be overfit.

    Parameters
    ----------
    n_trials : float
        Trials tried: 1 or more.
    sharpe : float
        The winner's annual Sharpe ratio.
    periods_per_year : float
        Returns in a year.

    Returns
    -------
    float
        Observations, not years, and not rounded. Infinite if `sharpe` is not positive.

    References
    ----------
    D. H. Bailey, J. M. Borwein, M. López de Prado and Q. J. Zhu (2014), "Pseudo-Mathematics and Financial
    Charlatanism", Notices of the American Mathematical Society 61(5).
    """
    luck = expected_max_sharpe(n_trials, 1)
    observed = per_period("sharpe", sharpe, periods_per_year)
    if observed <= 0:
        return math.inf
    root = luck / observed
    return root * root


def haircut(sharpe: float, n_obs: float, n_trials: float, *, periods_per_year: float = 1) -> float:
    """Share of a Sharpe ratio that is lost once its p-value allows for the search.

    The ratio's two-sided p-value, from Student's t with ``n_obs - 1`` degrees of freedom, gets Šidák's
    adjustment ``1 - (1 - p) ** n_trials`` and is turned back into a Sharpe ratio. That is Harvey and Liu's
    form for independent tests, so it is on the harsh side for correlated trials. Their Holm and BHY forms
    need the other trials' p-values, and are not used.

    Parameters
    ----------
    sharpe : float
        The winner's annual Sharpe ratio.
    n_obs : int
        Returns that it was measured on: 2 or more.
    n_trials : float
        Trials tried: 1 or more.
    periods_per_year : float
        Returns in a year.

    Returns
    -------
    float
        From 0 to 1. NaN if `sharpe` is not positive, as there is nothing to lose.

    References
    ----------
    C. R. Harvey and Y. Liu (2015), "Backtesting", Journal of Portfolio Management 42(1).
    """
    from scipy.special import stdtr, stdtrit

    n_trials, freedom = number("n_trials", n_trials, least=1), number("n_obs", n_obs, least=2) - 1
    t_ratio = per_period("sharpe", sharpe, periods_per_year) * math.sqrt(freedom + 1)
    if t_ratio <= 0:
        return math.nan
    single = min(2 * stdtr(freedom, -t_ratio), math.nextafter(1, 0))
    if single < FAR_TAIL:
        # Out here the p-value is multiplied by n_trials, and goes as (1 + t**2 / freedom) ** (-freedom / 2).
        shrunk = math.log1p(t_ratio * t_ratio / freedom) - 2 * math.log(n_trials) / freedom
        adjusted = math.sqrt(max(freedom * math.expm1(shrunk), 0))
    else:
        adjusted = -stdtrit(freedom, -math.expm1(n_trials * math.log1p(-single)) / 2)
    return float(min(max(1 - adjusted / t_ratio, 0), 1))


def effective_trials(n_trials: float, mean_correlation: float) -> float:
    """A rough count of the independent trials among correlated ones.

    It runs in a straight line from `n_trials` at a correlation of 0 to one trial at a correlation of 1.

    Parameters
    ----------
    n_trials : float
        Trials tried: 1 or more.
    mean_correlation : float
        Mean correlation of returns over all pairs of different trials. A negative one counts as 0.

    Returns
    -------
    float
        From 1 to `n_trials`.

    References
    ----------
    D. H. Bailey and M. López de Prado (2014), "The Deflated Sharpe Ratio: Correcting for Selection Bias,
    Backtest Overfitting and Non-Normality", Journal of Portfolio Management 40(5), appendix.
    """
    # Computed correlations pass 1 by rounding.
    correlation = min(max(number("mean_correlation", mean_correlation, -1 - 1e-9, 1 + 1e-9), 0), 1)
    return correlation + (1 - correlation) * number("n_trials", n_trials, least=1)
