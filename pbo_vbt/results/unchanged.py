"""A result does not copy its returns. These checks notice an array that was edited after the audit."""

import numpy as np

from pbo_vbt.core.dispatch import summarize
from pbo_vbt.core.summaries import Returns
from pbo_vbt.core.survey import PRINT, SQUARES, SURVEY, TOTAL
from pbo_vbt.errors import ReturnsUnavailableError
from pbo_vbt.inference.pieces import PieceSums
from pbo_vbt.inputs.screening import Search
from pbo_vbt.selection.selection import Selection, take_sample

_EDITED = "The returns were edited after the audit. Audit them again."


def take(search: Search, trials: np.ndarray) -> np.ndarray:
    """Rows x some trials, given in ascending order."""
    values = search.take(trials)
    survey = summarize(
        SURVEY, [Returns(values, np.arange(len(trials)), gaps=search.gaps)], len(trials), search.blocks.bounds
    )
    if not np.array_equal(survey[:, PRINT], search.survey[:, PRINT, trials]):
        raise ReturnsUnavailableError(_EDITED)
    return values


def check(selection: Selection, sums: PieceSums) -> None:
    """Compare the sample, and the sums of all trials, with those of the audit."""
    search, risk_free = selection.scoring.search, selection.scoring.reader.risk_free
    spare = search.usable[: search.screening.spare_rows]
    totals = (
        sums.totals.sum(axis=0) + len(search.usable) * risk_free - search.take(search.kept, spare).sum(axis=0)
    )
    before = search.survey[1:-1, TOTAL].sum(axis=0)[search.kept]
    tolerance = 1e-6 * (np.sqrt(search.whole[SQUARES, search.kept]) + abs(risk_free))
    if not (
        (abs(totals - before) <= tolerance).all() and np.array_equal(take_sample(search), selection.sample)
    ):
        raise ReturnsUnavailableError(_EDITED)


def check_survey(search: Search, survey: np.ndarray) -> None:
    """Compare a survey of all trials, over any pieces that hold every row, with that of the audit."""
    totals, squares = survey[:, [TOTAL, SQUARES]].sum(axis=0)
    size = search.whole[SQUARES]
    same = (abs(totals - search.whole[TOTAL]) <= 1e-9 * np.sqrt(size)) & (abs(squares - size) <= 1e-9 * size)
    if not same.all():
        raise ReturnsUnavailableError(_EDITED)
