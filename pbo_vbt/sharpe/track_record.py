"""How sure one track record makes us of its Sharpe ratio."""

import math

from pbo_vbt.errors import OptionError
from pbo_vbt.options import number
from pbo_vbt.sharpe.arguments import per_period
from pbo_vbt.sharpe.normal import inverse_tail, tail


def probabilistic_sharpe_ratio(
    sharpe: float,
    n_obs: float,
    *,
    skew: float = 0,
    kurtosis: float = 3,
    threshold: float = 0,
    periods_per_year: float = 1,
) -> float:
    """Confidence that the true Sharpe ratio is above a threshold (PSR).

    It takes no account of a search: for the best of many trials, use `deflated_sharpe_ratio`.

    Parameters
    ----------
    sharpe : float
        Observed annual Sharpe ratio.
    n_obs : int
        Returns that it was measured on: 2 or more.
    skew, kurtosis : float
        Of those returns. Kurtosis is raw, so add 3 to what pandas and SciPy give.
    threshold : float
        Annual Sharpe ratio to beat.
    periods_per_year : float
        Returns in a year.

    Returns
    -------
    float
        From 0 to 1.

    References
    ----------
    D. H. Bailey and M. López de Prado (2012), "The Sharpe Ratio Efficient Frontier", Journal of Risk 15(2).
    """
    lead = _standardised_lead(sharpe, threshold, skew, kurtosis, periods_per_year)
    return tail(-lead * math.sqrt(number("n_obs", n_obs, least=2) - 1))


def min_track_record_length(
    sharpe: float,
    *,
    skew: float = 0,
    kurtosis: float = 3,
    threshold: float = 0,
    confidence: float = 0.95,
    periods_per_year: float = 1,
) -> float:
    """Returns needed for `probabilistic_sharpe_ratio` to reach a confidence (MinTRL).

    Parameters
    ----------
    sharpe, skew, kurtosis, threshold, periods_per_year : float
        As for `probabilistic_sharpe_ratio`.
    confidence : float
        Above 0.5 and below 1.

    Returns
    -------
    float
        Observations, not years, and not rounded. Infinite if `sharpe` is not above `threshold`.

    References
    ----------
    D. H. Bailey and M. López de Prado (2012), "The Sharpe Ratio Efficient Frontier", Journal of Risk 15(2).
    """
    if not 0.5 < number("confidence", confidence) < 1:
        raise OptionError(f"confidence must be above 0.5 and below 1, such as 0.95, not {confidence!r}.")
    lead = _standardised_lead(sharpe, threshold, skew, kurtosis, periods_per_year)
    if lead <= 0:
        return math.inf
    root = inverse_tail(confidence) / lead
    return 1 + root * root


def _standardised_lead(
    sharpe: float, threshold: float, skew: float, kurtosis: float, periods_per_year: float
) -> float:
    """The Sharpe ratio less the threshold, in standard errors of one observation."""
    observed = per_period("sharpe", sharpe, periods_per_year)
    skew, kurtosis = number("skew", skew), number("kurtosis", kurtosis)
    variance = 1 - skew * observed + (kurtosis - 1) / 4 * observed * observed
    # Returns of two values have a kurtosis of exactly 1, less rounding.
    if kurtosis < 1 - 1e-9 or variance <= 0:
        raise OptionError(
            f"skew={skew:g} and kurtosis={kurtosis:g} leave the Sharpe ratio without a standard error. "
            "Pass raw kurtosis, which is 3 for normal returns and never under 1 + skew**2."
        )
    return (observed - per_period("threshold", threshold, periods_per_year)) / math.sqrt(variance)
