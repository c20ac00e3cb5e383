"""`pbo`: from a matrix, through cross-validation, to a result."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pbo_vbt.core.metrics import find_metric
from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.benchmark import stated_benchmark
from pbo_vbt.inputs.calendar import annualising
from pbo_vbt.inputs.groups import find_groups
from pbo_vbt.inputs.labels import label_at
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.inputs.scoring import score_builtin, score_custom
from pbo_vbt.inputs.screening import screen
from pbo_vbt.inputs.sources import to_matrix
from pbo_vbt.options import Options
from pbo_vbt.results.grouped import GroupedResult
from pbo_vbt.results.result import PBOResult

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
    needs_benchmark = not callable(settings.metric) and find_metric(settings.metric).needs_benchmark
    if settings.benchmark is not None and not needs_benchmark:
        raise OptionError(
            "A benchmark is used by metric='information_ratio' and 'alpha' only. Choose one, or omit it."
        )
    matrix = to_matrix(source, settings.screen)
    benchmark = None
    if needs_benchmark:
        if (stated := stated_benchmark(matrix, settings.benchmark)) is None:
            raise OptionError(
                "This metric needs a benchmark. Pass benchmark=its_returns, or audit the Portfolio."
            )
        benchmark = stated.returns if stated.returns.shape[1] == 1 else stated.returns[:, stated.columns]
    groups = find_groups(matrix, settings.by)
    if groups is None:
        return audit_search(matrix, np.arange(len(matrix.labels)), settings, benchmark)

    results: dict[Any, PBOResult | str] = {}
    for i, members in enumerate(groups.members()):
        try:
            results[label_at(groups.keys, i)] = audit_search(matrix, members, settings, benchmark)
        except DataError as error:
            results[label_at(groups.keys, i)] = str(error)
    grouped = GroupedResult(groups.keys, results)
    if not grouped:
        key, reason = next(iter(results.items()))
        raise DataError(f"None of the {len(results)} groups can be scored. {grouped.name(key)}: {reason}")
    return grouped


def audit_search(
    matrix: Matrix, positions: np.ndarray, options: Options, benchmark: np.ndarray | None = None
) -> PBOResult:
    """Audit the trials at `positions` as one search."""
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
    if callable(options.metric):
        scored = score_custom(search, options.metric, options)
    else:
        scored = score_builtin(search, find_metric(options.metric), options, year.periods, benchmark)
    return PBOResult.of(scored, options, year)
