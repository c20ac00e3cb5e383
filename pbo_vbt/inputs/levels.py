"""Telling returns from prices, equity curves and P&L."""

import numpy as np

_FEWEST_ROWS = 16


def look_like_levels(values: np.ndarray, embargo: int) -> np.ndarray:
    """For each column of rows x trials, whether it is a price, an equity curve or a cumulative return.

    A level moves little from row to row beside how far it roams. In n rows, the mean squared step over
    the variance is about 2 for returns, 2/k for overlapping k-row returns, and 8/n for a random walk.
    """
    n, steps = len(values), values[1:] - values[:-1]
    mean = values.sum(axis=0) / n
    variance = np.square(values - mean).sum(axis=0) / n
    with np.errstate(all="ignore"):
        roughness = np.square(steps).sum(axis=0) / (variance * (n - 1))
    positive, smooth = (values.min(axis=0) > 0) & (variance > 0), roughness < 0.5 / (1 + embargo)
    if not (suspect := positive | smooth).any():
        return suspect
    smooth &= np.count_nonzero(steps, axis=0) >= min(n // 2, _FEWEST_ROWS)
    roams = smooth & (roughness * n < 35) & (n >= _FEWEST_ROWS)
    # One column among returns has to be plainer than most of them need to be.
    if 2 * roams.sum() <= roams.size:
        roams &= roughness * n < 12
    return roams | (
        positive & ((smooth & (n >= _FEWEST_ROWS)) | ((mean > 0.5) & (variance < 0.02 * mean * mean)))
    )


def looks_like_money(values: np.ndarray) -> bool:
    """Whether rows x trials are plainly P&L or percentages, and not the returns of accounts that went bust.

    A bust account's returns are wild once its value is near zero, so only the rows before that are judged.
    """
    if np.fmin.reduce(values, None, initial=0) >= -1 and np.fmax.reduce(values, None, initial=0) <= 1:
        return False
    sizes, under = np.abs(values), values < -1
    active = sizes > 0
    if 2 * np.count_nonzero(sizes > 1) > np.count_nonzero(active):
        return True
    solvent = active & (under.cumsum(axis=0) - under == 0)
    usual = np.median(sizes[solvent])
    # As fractions, swings of the usual size would wear any account down to nothing.
    wearing = usual * usual * np.median(active.sum(axis=0)) > 20
    return bool(wearing or (usual > 0.1 and np.median(under.sum(axis=0)) >= 2))
