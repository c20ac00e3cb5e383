"""Which stored points of a sweep to simulate again, to learn whether the backtest has changed."""

import numpy as np
import pandas as pd

from pbo_vbt.trials.codec import decode

FEWEST_POINTS, FEWEST_CHUNKS = 32, 4
"""The smaller of these is always checked."""
SHARE, MOST_POINTS = 0.05, 512
"""A large sweep can afford more."""


def points_to_check(rows: pd.DataFrame, chunk_size: int) -> np.ndarray:
    """A sample that takes in turn a new value of each parameter, new returns, and any new point."""
    fewest = min(FEWEST_POINTS, FEWEST_CHUNKS * chunk_size)
    count = max(fewest, min(int(SHARE * rows.point.nunique()), MOST_POINTS))
    # An even stride could fall in step with the grid.
    shuffled = rows.sample(frac=1, random_state=0)
    # Trials that never trade would agree with any data and any function, so the commonest returns go last.
    shuffled = shuffled.sort_values("digest", key=lambda digests: digests == digests.mode()[0], kind="stable")
    parameters = (pd.Series(values, dtype=object) for values in zip(*decode(shuffled.point), strict=True))
    news = ~np.array([trait.duplicated() for trait in (*parameters, shuffled.digest, shuffled.point)])
    turns = np.where(news, news.cumsum(axis=1), np.inf).min(axis=0)
    chosen = shuffled.point.iloc[np.argsort(turns, kind="stable")].unique()[:count]
    return rows.point[rows.point.isin(chosen)].unique()
