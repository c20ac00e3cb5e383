"""White's Reality Check, from the `arch` package."""

from collections.abc import Callable

import numpy as np

_MOST_ROWS = 5_000


def reality_check(
    totals: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, reps: int, block_size: int | None, seed: int
) -> float:
    """`totals(bounds)` sums the excess returns between rows. A long history is resampled in runs."""
    from arch.bootstrap import RealityCheck

    run = -(-len(rows) // _MOST_ROWS)
    runs = rows[len(rows) % run :].reshape(-1, run)
    gains = totals(np.column_stack([runs[:, 0], runs[:, -1] + 1]).ravel())[::2]
    block = max(1, (block_size or int(len(rows) ** 0.5)) // run)
    check = RealityCheck(np.zeros(len(gains)), -gains, block, reps, studentize=False, seed=seed)
    check.compute()
    return float(check.pvalues["upper"])
