"""The upper tail of the standard normal distribution, without the rounding of `1 - p`."""

import math
from statistics import NormalDist


def tail(z: float) -> float:
    """The probability of a value above `z`."""
    return math.erfc(z / math.sqrt(2)) / 2


def inverse_tail(probability: float) -> float:
    """The value that is exceeded with this probability."""
    return -NormalDist().inv_cdf(probability)
