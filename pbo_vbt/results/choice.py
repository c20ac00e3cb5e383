"""Did choosing the winner help? The figures of the splits, and PBO against luck."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.inference.dominance import Dominance, compare
from pbo_vbt.results.audited import Audited, read_only
from pbo_vbt.results.verdict import band, tail_share


class Scores(NamedTuple):
    """How each split's winner did."""

    in_sample: np.ndarray
    out_of_sample: np.ndarray
    lost: np.ndarray
    earned: np.ndarray
    """Out of sample, like `lost`. A winner that held cash did neither."""


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidated(Audited):
    @property
    def pbo(self) -> float:
        """The share of splits in which the winner ranks at or under the median out of sample."""
        return math.nan if self.adaptive else self._outcome.pbo

    @property
    def sampling_error(self) -> float:
        """The standard error of `pbo` where the splits are a sample, else 0."""
        return 0.0 if self.adaptive else self._outcome.sampling_error

    @property
    def logits(self) -> np.ndarray:
        """The logit of the winner's relative rank out of sample, for each split."""
        ranks = self._outcome.ranks
        return read_only(np.log(ranks / (self.n_trials + 1 - ranks)))

    @property
    def scores(self) -> Scores:
        """For each split, the winner's score on each side and whether it lost or earned out of sample."""
        trained, tested, _ = self._outcome.figures
        return Scores(*map(read_only, (trained, tested, self._gains < 0, self._gains > 0)))

    @lazy
    def _gains(self) -> np.ndarray:
        return np.full(self.n_splits, np.nan) if self.adaptive else self._selection.gains

    @property
    def unqualified(self) -> float:
        """The share of splits in which no trial met `require`, or had a score. They count as overfit."""
        return self._outcome.unqualified

    @property
    def broke_bound(self) -> float:
        """The share of splits in which the winner broke a bound of `require` out of sample."""
        return self._outcome.broke_bound

    @property
    def splits(self) -> pd.DataFrame:
        """One row per split, in the order of `itertools.combinations` of the training blocks."""
        winners, labels = self._outcome.winners, self.labels.to_flat_index()
        columns = {
            "winner": (labels.astype(object).insert(len(labels), None) if self.unqualified else labels).take(
                winners
            ),
            "is_score": self.scores.in_sample,
            "oos_score": self.scores.out_of_sample,
            "rank": self._outcome.ranks,
            "logit": self.logits,
        }
        return pd.DataFrame(columns, copy=True).rename_axis("split")

    @property
    def prob_loss(self) -> float:
        """The share of splits in which the winner lost out of sample."""
        return math.nan if self.adaptive else np.count_nonzero(self._gains < 0) / self.n_splits

    @property
    def is_score(self) -> float:
        """The winner's mean score in sample."""
        return _mean(self._outcome.figures.in_sample)

    @property
    def oos_score(self) -> float:
        """The winner's mean score out of sample."""
        return _mean(self._outcome.figures.out_of_sample)

    @property
    def slope(self) -> float:
        """Of the out-of-sample score on the in-sample score, over the finite pairs."""
        return self._degradation[0]

    @property
    def intercept(self) -> float:
        return self._degradation[1]

    @lazy
    def _degradation(self) -> tuple[float, float]:
        x, y, _ = self._outcome.figures
        if not (finite := np.isfinite(x) & np.isfinite(y)).all():
            x, y = x[finite], y[finite]
        if len(x) < 2 or x.min() == x.max():
            return math.nan, math.nan
        with np.errstate(all="ignore"):
            slope = ((centred := x - x.mean()) * y).sum() / (centred * centred).sum()
            return float(slope), float(y.mean() - slope * x.mean())

    @property
    def dominance(self) -> Dominance:
        """The winners' out-of-sample scores against those of all trials."""
        found = self._dominance
        curves: dict[str, Any] = {name: read_only(a) for name, a in vars(found).items() if np.ndim(a)}
        return replace(found, **curves)

    @lazy
    def _dominance(self) -> Dominance:
        return compare(*self._outcome.figures[1:])

    # Against luck

    @property
    def null(self) -> np.ndarray | None:
        """Draws of PBO for this very grid, had it no skill. For a function as metric, see `with_null`."""
        return None if self._null is None else read_only(self._null)

    @lazy
    def _null(self) -> np.ndarray | None:
        if self.adaptive or not self._null_wanted:
            return None
        self._read("_sums")  # Which checks that the returns are still the same.
        return self._selection.null()

    @property
    def luck(self) -> float:
        """The PBO that luck scores on average: about 0.5, and more for a small odd number of trials."""
        return math.ceil(self.n_trials / 2) / self.n_trials if self.null is None else float(self.null.mean())

    @property
    def null_band(self) -> tuple[float, float]:
        """The range of PBO, 5% to 95%, that luck gives on this grid."""
        return (math.nan, math.nan) if self._null is None else band(self._null)

    @property
    def p_value(self) -> float:
        """How often luck gives a PBO this low on this grid."""
        return math.nan if self.null is None else tail_share(self.null <= self.pbo)


def _mean(scores: np.ndarray) -> float:
    known = scores[~missing] if (missing := np.isnan(scores)).any() else scores
    with np.errstate(all="ignore"):
        return float(known.mean()) if len(known) else math.nan
