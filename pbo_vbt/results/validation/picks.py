"""The pick of each training window, made from the values of its own rows and of no others.

An audit sets aside constant trials and merges copies by looking at every row. So here all trials of the
search are candidates again, and each window does that screening for itself.
"""

import math
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from pbo_vbt.core.lazy import lazy
from pbo_vbt.core.scorers import Counted
from pbo_vbt.core.splits import halves_in_a_chunk
from pbo_vbt.core.survey import ACTIVE, SURVEY, VALID
from pbo_vbt.core.tree import Tree
from pbo_vbt.errors import OptionError
from pbo_vbt.inputs.model import in_parts
from pbo_vbt.inputs.screening import Search, is_constant, merge_copies
from pbo_vbt.results import unchanged
from pbo_vbt.results.validation.folds import Fold, as_masks, length
from pbo_vbt.selection.reader import Reader
from pbo_vbt.selection.scoring import Scoring
from pbo_vbt.selection.selection import just_under

MOST_SUMMARIES = 10_000_000
"""Pieces x trials."""


class Pick(NamedTuple):
    trials: np.ndarray
    """Of the search, the leader first. Empty where none qualifies, and cash is held."""
    is_score: float = math.nan
    oos_score: float = math.nan
    rank: float = math.nan
    """Out of sample, among the audit's trials: from 0 for the worst to 1 for the best."""


def check_top(top: Any) -> int | float:
    if isinstance(top, Integral) and not isinstance(top, bool) and int(top) >= 1:
        return int(top)
    if isinstance(top, Real) and not isinstance(top, Integral) and 0 < float(top) < 1:
        return float(top)
    raise OptionError(f"top must be a number of trials, such as 5, or a share under 1, not {top!r}.")


def pick(scoring: Scoring, rows: np.ndarray, folds: list[Fold], top: float, screen: bool) -> list[Pick]:
    """`folds` count in `rows`. With `top` over 1, the scores and the rank are the means of the leaders'."""
    edges = np.unique(np.concatenate([[[0, len(rows)]], *(runs for fold in folds for runs in fold)]))
    search, n_read = scoring.search, len(scoring.reader.positions)
    if (len(edges) - 1) * n_read > MOST_SUMMARIES:
        raise OptionError(
            f"These splits cut the history into {len(edges) - 1:,} pieces, and with {n_read:,} trials the "
            f"limit is {MOST_SUMMARIES // n_read:,}. Use longer test windows, or audit fewer trials."
        )
    replay = _Replay.of(scoring, rows, np.append(rows, rows[-1] + 1)[edges])
    surveys = Tree(_survey(search, replay.bounds))
    scorer, rule = replay.on_pieces(replay.bounds)
    bust, bust_piece = _ruins(search, replay.bounds)

    picks, size = [], halves_in_a_chunk(n_read)
    for start in range(0, len(folds), size):
        some = folds[start : start + size]
        train, test = (as_masks(list(halves), edges) for halves in zip(*some, strict=True))
        sums, scores = surveys.joined(train), scorer.score(train)
        lengths = np.array([length(fold.train) for fold in some])[:, None]
        idle = is_constant(sums.swapaxes(0, 1)) if screen else sums[:, ACTIVE] == 0
        out = idle | (sums[:, VALID] != lengths) | (lengths < 2)
        merits = rule.merits(np.where(out, -np.inf, scores), rule.qualifies(train))
        merits[:, bust] = np.where(train[:, bust_piece], -np.inf, merits[:, bust])
        shown = scorer.shown(scores, train), scorer.figures(test)
        for merit, own_sums, active, trained, tested in zip(merits, sums, ~out, *shown, strict=True):
            leaders = _leaders(merit, top, active.nonzero()[0], own_sums if screen else None)
            picks.append(_scored(search, leaders, trained, tested) if len(leaders) else Pick(leaders))
    return picks


def _leaders(merits: np.ndarray, top: float, active: np.ndarray, sums: np.ndarray | None) -> np.ndarray:
    """The first trial wins a tie. With `sums`, fields x trials, copies count as one trial."""
    if (best := merits.max()) == -np.inf:
        return np.empty(0, int)
    if top == 1:
        return (merits >= just_under(best)).argmax(keepdims=True)
    original, highest = np.arange(len(merits)), np.full(len(merits), -np.inf)
    if sums is not None:
        merge_copies(sums[None], sums, active, original)
    np.maximum.at(highest, original, merits)
    able = np.flatnonzero((merits > -np.inf) & (merits >= just_under(highest[original])))
    able = np.sort(able[np.unique(original[able], return_index=True)[1]])
    count = int(top) if top > 1 else max(1, round(top * np.count_nonzero(original[active] == active)))
    return able[np.argsort(-merits[able], kind="stable")[:count]]


def _scored(search: Search, leaders: np.ndarray, trained: np.ndarray, tested: np.ndarray) -> Pick:
    # A leader is ranked against the other trials, so not against the one that the audit merged it into.
    own, field, twins = tested[leaders], np.sort(tested[search.kept]), search.merged_into[leaders]
    beaten = (field.searchsorted(own, "left") + field.searchsorted(own, "right")) / 2
    listed = search.live[leaders]
    beaten -= listed * ((tested[twins] < own) + (tested[twins] == own) / 2)
    with np.errstate(invalid="ignore"):
        means = np.array([trained[leaders], own, beaten / (len(field) - listed)]).mean(axis=1)
    return Pick(leaders, *np.where(means > -np.inf, means, np.nan).tolist())


def _ruins(search: Search, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The trials that go bust within the pieces, and in which. Their later zeros would pass for cash."""
    ruined, rows = search.matrix.ruined, np.full(len(search.positions), -1)
    if ruined is not None:
        for part in in_parts(np.flatnonzero(ruined[search.positions]), len(search.matrix.index)):
            ended = search.take(part) <= -1
            rows[part] = np.where(ended.any(axis=0), ended.argmax(axis=0), -1)
    bust = np.flatnonzero((bounds[0] <= rows) & (rows < bounds[-1]))
    return bust, bounds.searchsorted(rows[bust], "right") - 1


def _survey(search: Search, bounds: np.ndarray) -> np.ndarray:
    reader = Reader(search.matrix, search.positions, 0.0, search.gaps)
    survey = reader.bars(SURVEY, np.r_[0, bounds, len(search.matrix.index)])
    unchanged.check_survey(search, survey)
    return survey[1:-1]


@dataclass(frozen=True, eq=False)
class _Replay(Scoring):
    """Scores every trial of the search, and asks of each half, not of the history, which assets are idle."""

    bounds: np.ndarray = field(kw_only=True)

    @classmethod
    def of(cls, scoring: Scoring, rows: np.ndarray, bounds: np.ndarray) -> "_Replay":
        every = np.arange(len(scoring.search.positions))
        changed: dict[str, Any] = {
            "search": replace(scoring.search, kept=every, merged_into=every, usable=rows),
            "bounds": bounds,
        }
        if scoring.reader.skipped is not None:
            changed["reader"] = replace(scoring.reader, skipped=np.setdiff1d(scoring.reader.skipped, rows))
        return cls(**{each.name: getattr(scoring, each.name) for each in fields(scoring)} | changed)

    @lazy
    def _activity(self) -> Tree:
        return Tree(self.reader.bars(SURVEY, self.bounds)[:, [ACTIVE]])

    def counted(self, assets: np.ndarray, skips_idle: bool) -> Counted:
        def active_on(halves: np.ndarray) -> np.ndarray:
            if not skips_idle:
                return np.ones(assets.shape, bool)
            active = (self._activity.joined(halves)[:, 0] > 0)[:, assets].swapaxes(0, 1)
            return active | ~active.any(axis=0)

        return active_on
