"""What one audit scored, and which trial won over all rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.outcome import Outcome
from pbo_vbt.errors import OptionError, ReturnsUnavailableError
from pbo_vbt.inference.pieces import PieceSums
from pbo_vbt.inputs.calendar import Annualising
from pbo_vbt.inputs.labels import label_at, levels_named, name_trial
from pbo_vbt.inputs.levels import looks_like_money
from pbo_vbt.inputs.screening import Screening, Search
from pbo_vbt.options import Options
from pbo_vbt.results import unchanged
from pbo_vbt.results.evidence import piece_sums
from pbo_vbt.results.holdout import Holdout
from pbo_vbt.results.winner import Winner, describe_winner
from pbo_vbt.selection.selection import Selection


@dataclass(frozen=True, eq=False, repr=False)
class Audited:
    options: Options
    annualising: Annualising
    rule: str
    """How the winner was chosen, in words."""
    metric_title: str
    break_even: float | None
    """The score under which a trial has lost, where the metric has one."""
    adaptive: bool
    """The trials were proposed from scores over these rows, so all that is out of sample is NaN."""
    holdout: Holdout | None
    _search: Search
    _outcome: Outcome
    _sample: np.ndarray
    _source: Selection | None
    """The way back to the returns, which pickling drops."""
    _null_wanted: bool

    def _read(self, *names: str) -> None:
        for name in names:
            getattr(self, name)

    @property
    def _selection(self) -> Selection:
        if self._source is None:
            raise ReturnsUnavailableError("A pickled result does not carry the returns. Audit them again.")
        return self._source

    @lazy
    def _sums(self) -> PieceSums:
        sums = piece_sums(self._selection.scoring)
        unchanged.check(self._selection, sums)
        return sums

    @property
    def screening(self) -> Screening:
        """What was set aside, and why."""
        return self._search.screening

    @property
    def left_out(self) -> Mapping[str, tuple[str, ...]]:
        """The names of recorded trials that are not in this audit, by reason. They count toward DSR."""
        return {reason: tuple(names) for reason, names in self._search.matrix.left_out.items()}

    @property
    def _n_left_out(self) -> int:
        return sum(map(len, self._search.matrix.left_out.values()))

    @property
    def share_at_hand(self) -> float:
        """The share of all that was tried that this audit was given. `n_trials=` and `left_out` lower it."""
        given = len(self._search.positions)
        return given / max(self.options.n_trials or 0, given + self._n_left_out)

    @property
    def _columns(self) -> pd.Index:
        return self._search.matrix.labels

    @property
    def n_trials(self) -> int:
        return self._outcome.n_trials

    @property
    def n_obs(self) -> int:
        return self._search.blocks.rows.size

    @property
    def n_splits(self) -> int:
        return self._outcome.splits.count

    @property
    def positions(self) -> np.ndarray:
        """The columns that were scored."""
        return read_only(self._search.positions[self._search.kept])

    @property
    def labels(self) -> pd.Index:
        """Their labels."""
        return self._columns.take(self.positions)

    @lazy
    def _best(self) -> int:
        return self._selection.best

    @property
    def _best_scored(self) -> int:
        """The scored trial that is `best`, or that `best` is a copy of."""
        return int(self._search.kept.searchsorted(self._search.merged_into[self._best]))

    @lazy
    def _best_returns(self) -> np.ndarray:
        return unchanged.take(self._selection.scoring.search, np.array([self._best]))[:, 0]

    @property
    def best_position(self) -> int:
        """The column of the winner over every row given. With `across`, its place among the sets."""
        return int(self._search.positions[self._best])

    @lazy
    def winner(self) -> Winner:
        """The drawdown, trades and exposure of `best`, and whether it lies on the edge of the grid."""
        return describe_winner(self._selection.scoring, self._best, self._best_returns, self.compounds)

    @property
    def best(self) -> Any:
        """The label of the winner over every row given, as in `pf[result.best]`."""
        return label_at(self._columns, self.best_position)

    @property
    def best_name(self) -> str:
        return name_trial(self._columns, self.best_position)

    @property
    def best_returns(self) -> pd.Series:
        """The winner's returns on the scored rows."""
        rows = self._search.blocks.rows.ravel()
        return pd.Series(self._best_returns[rows], self._search.matrix.index[rows], name=self.best)

    @property
    def wins(self) -> pd.Series:
        """The share of splits that each trial won in sample."""
        counts = np.bincount(self._outcome.winners + 1, minlength=self.n_trials + 1)[1:]
        return pd.Series(counts / self.n_splits, self.labels, name="wins")

    def wins_by(self, *levels: Hashable) -> pd.Series:
        """The share of splits won by each value of some parameters."""
        found = [levels_named(self._columns, level) for level in levels]
        if not levels or not all(found):
            raise OptionError(
                f"Name one or more of the parameters {list(self._columns.names)}, not {levels}."
            )
        wins = self.wins
        return wins.groupby(
            [wins.index.get_level_values(at) for each in found for at in each], dropna=False
        ).sum()

    def returns(self, positions: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """The scored rows of the scored trials, or of some of them, read again from the source."""
        trials = (
            np.arange(self.n_trials) if positions is None else np.unique(np.arange(self.n_trials)[positions])
        )
        search = self._selection.scoring.search
        rows = search.blocks.rows.ravel()
        values = unchanged.take(search, search.kept[trials])[rows]
        return pd.DataFrame(values, search.matrix.index[rows], self.labels[trials], copy=False)

    @lazy
    def compounds(self) -> bool:
        """False where the values are plainly P&L, which adds up."""
        return not looks_like_money(self._sample)


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
