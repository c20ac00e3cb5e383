"""Setting aside the trials and rows that would bend PBO, and refusing what cannot be scored."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pbo_vbt.core.blocks import Blocks
from pbo_vbt.core.dispatch import summarize
from pbo_vbt.core.metrics import is_flat
from pbo_vbt.core.summaries import Returns
from pbo_vbt.core.survey import ACTIVE, PRINT, SQUARES, STEADY, SURVEY, TOTAL, VALID, Extents, find_extents
from pbo_vbt.errors import DataError
from pbo_vbt.inputs.labels import name_row, name_trials
from pbo_vbt.inputs.levels import look_like_levels
from pbo_vbt.inputs.model import ALL, Matrix, in_parts
from pbo_vbt.inputs.refusals import refuse_table_of_figures
from pbo_vbt.inputs.ruin import screen_extremes
from pbo_vbt.options import Options

SAME = 1e-12  # Returns that agree this closely differ by rounding alone, as with another initial cash.
_LARGEST = 1e60
_SUSPECTS = 32
_FIXED = 1 + 0.05**2  # Interest that was stored rounded deviates a little. No strategy stays within 5%.


@dataclass(frozen=True)
class Screening:
    """How many trials and rows were set aside or changed, and why."""

    constant: int = 0
    """Trials that never traded, were all NaN or earned a fixed return."""
    duplicates: int = 0
    """Trials merged into an earlier one with the same returns."""
    unscorable: int = 0
    """Trials whose custom metric is NaN over the whole history."""
    ruined: int = 0
    """Accounts that went bust: -100% on that bar, flat after."""
    idle_rows: int = 0
    """Rows at either end in which no trial is active, and rows that are NaN for all."""
    unshared_rows: int = 0
    """Rows outside the window that all trials share."""
    spare_rows: int = 0
    """The oldest rows, left over when the rest make equal blocks."""
    embargoed_rows: int = 0
    reordered: bool = False
    """The rows were sorted by time."""

    def __str__(self) -> str:
        phrases = {
            "constant": "constant trial{s} set aside",
            "duplicates": "duplicate trial{s} merged",
            "unscorable": "trial{s} with a NaN score set aside",
            "ruined": "bust account{s} ended at -100%",
            "idle_rows": "idle row{s} cut",
            "unshared_rows": "row{s} outside the common window cut",
            "spare_rows": "oldest row{s} dropped for equal blocks",
            "embargoed_rows": "row{s} embargoed",
        }
        counts = asdict(self)
        parts = [
            f"{n:,} {text.format(s='s' * (n > 1))}" for key, text in phrases.items() if (n := counts[key])
        ]
        return "; ".join(parts + ["rows sorted by time"] * self.reordered) or "nothing set aside"


@dataclass(frozen=True)
class Search:
    """One search, screened. Trials are numbered within it."""

    matrix: Matrix
    positions: np.ndarray
    """Where its trials stand in the matrix."""
    live: np.ndarray
    """Flags the trials that are not constant."""
    kept: np.ndarray
    """The trials to score: live, and no copy of an earlier one."""
    merged_into: np.ndarray
    """For each trial, the earlier one that it is a copy of, or else itself."""
    usable: np.ndarray
    """The rows that screening left."""
    blocks: Blocks
    survey: np.ndarray
    """Pieces x `SURVEY` fields x trials."""
    sums: np.ndarray
    """The survey over the scored rows."""
    whole: np.ndarray
    """The survey over all rows."""
    gaps: bool
    """Some rows hold NaN."""
    screening: Screening

    def take(self, trials: Any, rows: np.ndarray | slice = ALL) -> np.ndarray:
        return self.matrix.take(self.positions[trials], rows)


def screen(matrix: Matrix, positions: np.ndarray, options: Options) -> Search:
    n_rows = len(matrix.index)
    live, usable, unshared, gaps = np.ones(len(positions), bool), np.arange(n_rows), 0, False
    if options.screen:
        extents = find_extents(matrix.read(positions))
        live, gaps = ~extents.constant, bool((extents.end - extents.first).min() < n_rows)
        _require_choice(int(np.count_nonzero(live)), len(positions))
        usable, unshared = _common_rows(matrix, positions, extents)

    while True:  # Once, unless NaN turns up: then again, skipping it and the rows that are blank.
        blocks = Blocks.cut(usable, n_rows, options.S, options.embargo)
        parts = (Returns(*part, gaps=gaps) for part in matrix.read(positions))
        survey = summarize(SURVEY, parts, len(positions), blocks.bounds)
        sums, whole = blocks.totals(survey)
        if options.screen:
            live &= ~is_constant(sums)
        in_blocks = whole[VALID] - survey[0, VALID] - survey[-1, VALID]
        holed = np.isnan(whole[SQUARES]) | (in_blocks != len(usable) - len(usable) % options.S)
        faulty = (whole[SQUARES] > _LARGEST) | (live & holed)
        if not faulty.any():
            break
        blank = _blank_rows(matrix, positions[live], usable) if options.screen else usable[:0]
        if not len(blank) and (gaps or not options.screen):
            raise _non_finite(matrix, positions[faulty], usable, options.screen)
        usable, gaps = np.setdiff1d(usable, blank, assume_unique=True), True

    merged_into = np.arange(len(positions))
    if options.screen:
        scored = blocks.scored(survey)
        merge_copies(scored, sums, live.nonzero()[0], merged_into)
        sizable = live & (np.abs(sums[TOTAL]) > 0.02 * sums[VALID])
        refuse_table_of_figures(matrix, positions[sizable], blocks.rows.ravel())
        _refuse_levels(matrix, positions, live, scored, sums, blocks, options.embargo)
        # A return of about 100% or more shows in the squares of its piece, so no other trial is read again.
        if len(extreme := positions[survey[:, SQUARES].max(axis=0) > 0.99]):
            ended = screen_extremes(matrix, positions[live], extreme)
            if ended is not matrix:
                return screen(ended, positions, options)
    kept = (live & (merged_into == np.arange(len(positions)))).nonzero()[0]
    _require_choice(len(kept), len(positions))

    n_live = int(np.count_nonzero(live))
    screening = Screening(
        constant=len(positions) - n_live,
        duplicates=n_live - len(kept),
        ruined=0 if matrix.ruined is None else int(matrix.ruined[positions].sum()),
        idle_rows=n_rows - len(usable) - unshared,
        unshared_rows=unshared,
        spare_rows=len(usable) % options.S,
        embargoed_rows=options.S * options.embargo,
        reordered=matrix.reordered,
    )
    return Search(
        matrix, positions, live, kept, merged_into, usable, blocks, survey, sums, whole, gaps, screening
    )


def is_constant(sums: np.ndarray) -> np.ndarray:
    """Trials that are idle in the scored rows, or earn one fixed return in nearly all of them."""
    total, squares, active = sums[TOTAL], sums[SQUARES], sums[ACTIVE]
    with np.errstate(all="ignore"):  # Huge values are refused next.
        # Prices can be as steady as rounded interest, and are to be refused, not set aside.
        interest = (squares * active <= _FIXED * total * total) & (np.abs(total) < 0.1 * active)
        fixed = interest | is_flat(active, total, squares)
    return (fixed & (active > STEADY * sums[VALID])) | (squares == 0)


def _require_choice(n_distinct: int, n_given: int) -> None:
    if n_distinct < 2:
        found = "is 1" if n_distinct else "are none"
        raise DataError(
            f"PBO needs at least 2 distinct trials that trade, and there {found} among these {n_given:,}. "
            "Check that the parameters change the signals."
        )


def _common_rows(matrix: Matrix, positions: np.ndarray, extents: Extents) -> tuple[np.ndarray, int]:
    """The rows that all trials have, less the idle ones at each end, and how many only some trials have."""
    live = ~extents.constant
    first, end, first_active, end_active = (extent[live] for extent in extents[:4])
    start, stop, span = first.max(), end.min(), end.max() - first.min()
    if 2 * (stop - start) < span:
        lengths = end - first
        short = 2 * lengths < span if 2 * lengths.min() < span else (first == start) | (end == stop)
        culprits = positions[live][short]
        raise DataError(
            f"The trials share only {max(stop - start, 0):,} of {span:,} rows, because of NaN at the start "
            f"or end of {name_trials(matrix.labels, culprits)}. Drop them, cut all trials to one "
            f"window yourself, or fill the NaN with 0 if they held cash then.{matrix.remedy(culprits)}"
        )
    return np.arange(max(start, first_active.min()), min(stop, end_active.max())), int(span - (stop - start))


def _blank_rows(matrix: Matrix, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rows that are NaN for every trial."""
    for part in in_parts(positions, len(rows)):
        if len(rows):
            rows = rows[np.isnan(matrix.take(part, rows)).all(axis=1)]
    return rows


def _non_finite(matrix: Matrix, positions: np.ndarray, usable: np.ndarray, screened: bool) -> DataError:
    values = matrix.take(positions[:1])[:, 0]
    others = f" ({len(positions) - 1:,} more trials have such values)" * (len(positions) > 1)
    if (huge := np.abs(values) > _LARGEST**0.5 / len(values)).any():
        row, remedy = int(huge.argmax()), "That is no return: look for a division by zero, or drop the trial."
    else:
        inside = np.isnan(values)
        row = int(usable[inside[usable].argmax()] if inside[usable].any() else inside.argmax())
        remedy = "Fill it with 0 if the trial held cash then, or drop the trial or the row."
        remedy += " With screen=True, NaN at the start and end is cut." * (not screened)
    trial = name_trials(matrix.labels, positions[0])
    return DataError(
        f"The return of {trial} is {values[row]} at {name_row(matrix.index, row)}{others}. {remedy}"
        + matrix.remedy(positions)
    )


def merge_copies(scored: np.ndarray, sums: np.ndarray, trials: np.ndarray, merged_into: np.ndarray) -> None:
    """Merge trials that agree in every piece into the first of them. Sorting brings them together."""
    order = trials[sums[PRINT, trials].argsort()]
    tolerance = SAME * np.sqrt(sums[SQUARES, order[1:]])
    prints = sums[PRINT, order]
    same = prints[1:] - prints[:-1] <= tolerance
    if not same.any():
        return
    later, earlier = order[1:][same], order[:-1][same]
    differences = (np.abs(scored[:, f, later] - scored[:, f, earlier]).max(axis=0) for f in (TOTAL, PRINT))
    same[same] = np.maximum(*differences) <= tolerance[same]
    begins = np.r_[True, ~same]
    merged_into[order] = np.minimum.reduceat(order, begins.nonzero()[0])[begins.cumsum() - 1]


def _refuse_levels(
    matrix: Matrix,
    positions: np.ndarray,
    live: np.ndarray,
    scored: np.ndarray,
    sums: np.ndarray,
    blocks: Blocks,
    embargo: int,
) -> None:
    """The means of the pieces explain most of a level's squares, and little of those of returns."""
    totals = scored[:, TOTAL]
    explained = np.einsum("pt,pt->t", totals, totals) * (len(scored) / blocks.rows.size)
    suspects = (live & (explained > 0.5 * sums[SQUARES])).nonzero()[0]
    if not len(suspects):
        return
    strongest = suspects[np.argsort(explained[suspects] / sums[SQUARES, suspects])[-_SUSPECTS // 2 :]]
    trials = np.union1d(strongest, live.nonzero()[0][:: -(-np.count_nonzero(live) // _SUSPECTS)])
    levels = look_like_levels(matrix.take(positions[trials], blocks.rows.ravel()), embargo)
    if levels.any():
        culprits = positions[trials[levels]]
        for part in in_parts(positions[suspects], blocks.rows.size):  # All of them, to be dropped at once.
            found = look_like_levels(matrix.take(part, blocks.rows.ravel()), embargo)
            culprits = np.union1d(culprits, part[found])
        raise DataError(
            f"The values of {name_trials(matrix.labels, culprits)} look like prices, equity "
            "or cumulative returns. Pass the return of each row, such as pf.returns() or "
            "equity.pct_change(). For returns that overlap by k rows, pass embargo=k; screen=False skips "
            f"this check.{matrix.remedy(culprits)}"
        )
