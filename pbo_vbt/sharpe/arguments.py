"""Checks that the closed forms share."""

import math

from pbo_vbt.options import number


def per_period(name: str, annual: float, periods_per_year: float) -> float:
    """An annual Sharpe ratio as one per period."""
    return number(name, annual) / math.sqrt(number("periods_per_year", periods_per_year, above=0))
