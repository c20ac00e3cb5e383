"""Checks that the closed forms share."""

import math
from numbers import Real

from pbo_vbt.errors import OptionError


def number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """The value as a float, if it is a finite number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise OptionError(f"{name} must be a finite number, not {value!r}.")
    if not least <= float(value) <= most:
        span = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise OptionError(f"{name} must be {span}, not {value!r}.")
    return float(value)


def per_period(name: str, annual: float, periods_per_year: float) -> float:
    """An annual Sharpe ratio as one per period."""
    if number("periods_per_year", periods_per_year) <= 0:
        raise OptionError(f"periods_per_year must be above 0, not {periods_per_year!r}.")
    return number(name, annual) / math.sqrt(periods_per_year)
