"""`pbo`: from a matrix, through cross-validation, to a result."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.benchmark import stated_benchmark
from pbo_vbt.inputs.calendar import annualising
from pbo_vbt.inputs.groups import find_groups
from pbo_vbt.inputs.labels import label_at
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.inputs.ruin import screen_extremes
from pbo_vbt.inputs.screening import screen
from pbo_vbt.inputs.sources import to_matrix
from pbo_vbt.options import Options
from pbo_vbt.reports import GroupedResult, PBOResult
from pbo_vbt.results.holdout import before_holdout, score_holdout
from pbo_vbt.selection.across import Across, across
from pbo_vbt.selection.criteria import Criteria
from pbo_vbt.selection.selection import select

Entry = TypeVar("Entry", bound=Callable[..., Any])


def takes_options(entry: Entry) -> Entry:
    """Show the options in the help and the signature of an entry point that passes them on."""
    subject, *others = inspect.signature(entry).parameters.values()
    own = [parameter for parameter in others if parameter.kind is parameter.KEYWORD_ONLY]
    shown = [subject, *inspect.signature(Options).parameters.values(), *own]
    entry.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    entry.__doc__ = f"{inspect.getdoc(entry)}\n\n{str(inspect.getdoc(Options)).partition(chr(10) * 2)[2]}"
    return entry


@takes_options
def pbo(source: Any, /, *args: Any, **options: Any) -> PBOResult | GroupedResult:
    """The Probability of Backtest Overfitting of a search: how often its winner disappoints out of sample.

    `source` is a Portfolio, a frame or 2-D array of returns with one column per trial, or `Trials`.
    Luck scores about 0.5. With several assets or windows, the result holds one result for each.
    """
    if unknown := options.keys() - Options.__dataclass_fields__.keys():
        raise OptionError(
            f"Unknown option {min(unknown)!r}. The options are {', '.join(Options.__dataclass_fields__)}."
        )
    settings = Options(*args, **options)
    criteria, whole = Criteria.of(settings), to_matrix(source, settings.screen)
    if settings.benchmark is not None:
        whole = replace(whole, benchmark=stated_benchmark(whole, settings.benchmark))
    if settings.screen and (settings.holdout is not None or settings.across is not None):
        # Screening will see neither the last rows nor the single assets.
        whole = screen_extremes(whole, trials := np.arange(len(whole.labels)), trials)
    matrix = whole if settings.holdout is None else before_holdout(whole, settings.holdout)
    assets = None if settings.across is None else across(matrix, settings.across)
    matrix = matrix if assets is None else assets.means

    def audit(positions: np.ndarray) -> PBOResult:
        return _audit_search(matrix, positions, settings, criteria, assets, whole)

    groups = find_groups(matrix, settings.by)
    if groups is None:
        return audit(np.arange(len(matrix.labels)))

    results: dict[Any, PBOResult | str] = {}
    for i, members in enumerate(groups.members()):
        try:
            results[label_at(groups.keys, i)] = audit(members)
        except DataError as error:
            results[label_at(groups.keys, i)] = str(error)
    grouped = GroupedResult(groups, results)
    if not grouped:
        key, reason = next(iter(results.items()))
        raise DataError(f"None of the {len(results)} groups can be scored. {grouped.name(key)}: {reason}")
    return grouped


def _audit_search(
    matrix: Matrix,
    positions: np.ndarray,
    options: Options,
    criteria: Criteria,
    assets: Across | None,
    whole: Matrix,
) -> PBOResult:
    """Audit the trials at `positions` as one search. `whole` is the source, with its holdout."""
    search = screen(matrix, positions, options)
    year = annualising(matrix, search.usable, options.periods_per_year)
    if options.n_trials is not None and options.n_trials < len(search.kept):
        raise OptionError(
            f"n_trials={options.n_trials:,} is under the {len(search.kept):,} distinct trials at hand. "
            "Give the number tried in all, with these."
        )
    if options.screen and options.risk_free * year.periods > 1:
        raise OptionError(
            f"risk_free={options.risk_free} is per row, as in vectorbt, which comes to "
            f"{options.risk_free * year.periods:.0%} a year. Divide an annual rate by {year.periods:.0f}."
        )
    selection = select(search, assets, criteria, options, year.periods)
    holdout = None if options.holdout is None else score_holdout(selection, whole)
    return PBOResult.of(selection, options, year, "" if assets is None else assets.name, holdout)
