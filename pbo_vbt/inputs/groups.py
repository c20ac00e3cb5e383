"""Which columns belong to the same search. Pooling assets would rank the assets, not the parameters."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.asset_levels import ASSETS, CORRELATED, UNKNOWN, judge_levels
from pbo_vbt.inputs.labels import as_text, levels_named
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.inputs.prices import members_of

_ASSETS = "symbol", "ticker", "asset", "pair", "coin", "instrument", "market", "stock", "contract"
ASSET_LEVELS = {name + plural for name in _ASSETS for plural in ("", "s")}
"""Names that count as assets where neither the prices nor the returns tell."""
WINDOW_LEVEL = "split_idx"
COST_LEVELS = {"fee", "fees", "fixed_fee", "fixed_fees", "slippage", "commission", "commissions"}

_ASKED = "by= names it"
_WINDOWS = "its values are windows of time"
_COSTS = "nobody chooses their costs"
_PRICES = "its values have different prices"
_UNLABELLED = "the trials ran on different prices, and no level says which"
_STACKED = "each of its values has its own rows for the same dates"
_BY_NAME = "it is labelled as assets are, and the returns do not show otherwise"
_BY_RETURNS = {
    ASSETS: "the returns show that its values are different assets",
    CORRELATED: "trials are far more alike within each of its values than across them",
}


class Groups(NamedTuple):
    keys: pd.Index
    ids: np.ndarray
    """The group of each trial, as a position in `keys`."""
    reasons: dict[str, str]
    """For the name of each level that separates, why it does."""

    @property
    def has_windows(self) -> bool:
        return _WINDOWS in self.reasons.values()

    @property
    def asset_levels(self) -> list[Hashable]:
        """The names of the levels that were found to hold assets, for `across=`."""
        others = _ASKED, _WINDOWS, _COSTS, _UNLABELLED
        return [name for name in self.keys.names if self.reasons.get(as_text(name), _ASKED) not in others]

    def members(self) -> list[np.ndarray]:
        return members_of(self.ids)


def find_groups(matrix: Matrix, by: Any) -> Groups | None:
    """None where all columns are one search."""
    labels = matrix.labels
    if by is False:
        return None
    if by is not None:
        levels = [
            at for level in (by if isinstance(by, list | tuple) else [by]) for at in _level(labels, level)
        ]
        return _group(labels, dict.fromkeys(levels, _ASKED))
    never_chosen = _windows_and_costs(labels)
    assets = _asset_levels(matrix, never_chosen)
    both = dict(sorted((assets | never_chosen).items()))
    prices = _repeats_on_other_assets(matrix) if matrix.price_ids is None and not assets else matrix.price_ids
    if prices is not None and _needs_a_level(labels, both, prices):
        numbers = pd.Index(pd.factorize(prices)[0] + 1, name="prices")
        known = pd.MultiIndex.from_arrays([*map(labels.get_level_values, both), numbers])
        return _group(known, dict(enumerate([*both.values(), _UNLABELLED])))
    # Where nothing but the asset varies, the assets are the trials.
    for reasons in (both, never_chosen):
        if reasons and len((groups := _group(labels, reasons)).keys) < len(labels):
            return groups if len(groups.keys) > 1 else None
    if _WINDOWS in never_chosen.values():
        raise DataError(
            "The columns are windows of time with one trial each, so nothing was chosen within a window. "
            "Run the whole grid on every window."
        )
    if never_chosen:
        raise DataError(
            f"No two trials have the same {' and '.join(groups.reasons)}, and nobody chooses their costs: "
            "the cheapest would win. Run the whole grid at each cost, or pass by=False to pool them."
        )
    return None


def _windows_and_costs(labels: pd.Index) -> dict[int, str]:
    names = enumerate(str(name).lower() for name in labels.names)
    return {
        level: _WINDOWS if name == WINDOW_LEVEL else _COSTS
        for level, name in names
        if name == WINDOW_LEVEL or (name in COST_LEVELS and np.ptp(_codes(labels, level)))
    }


def _asset_levels(matrix: Matrix, never_chosen: dict[int, str]) -> dict[int, str]:
    """By the prices where they are known, else by the returns, else by the names."""
    labels, prices = matrix.labels, matrix.price_ids
    named = {level for level, name in enumerate(labels.names) if str(name).lower() in ASSET_LEVELS}
    if prices is not None and prices.min() >= 0:
        found = dict.fromkeys(_priced_levels(labels, prices), _PRICES)
        # A named level with one value changes no group, and says in each key which asset it is.
        return {level: _BY_NAME for level in named if not np.ptp(_codes(labels, level))} | found
    if labels.nlevels == 1 and labels.is_unique:
        return {}
    stacked = range(labels.nlevels - matrix.stacked, labels.nlevels)
    positions = np.arange(len(labels))
    if never_chosen:  # The same trial at another cost is alike whatever it holds, so one cost is judged.
        positions = max(_group(labels, never_chosen).members(), key=len)
    findings = judge_levels(matrix, positions, _all_codes(labels).take(positions, axis=1))
    named |= set() if stacked else _unnamed_levels(labels)
    by_name = [level for level in named if findings[level] in (UNKNOWN, CORRELATED)]
    # The same parameters on correlated assets are alike too, so the weaker sign yields to a label.
    signs = (ASSETS,) if by_name or stacked else (ASSETS, CORRELATED)
    found = {level: _BY_RETURNS[finding] for level, finding in enumerate(findings) if finding in signs}
    return found | dict.fromkeys(by_name, _BY_NAME) | dict.fromkeys(stacked, _STACKED)


def _repeats_on_other_assets(matrix: Matrix) -> np.ndarray | None:
    """Which repeat of its label each trial is, where those are assets, as after `concat` without keys."""
    labels = matrix.labels
    if labels.is_unique:
        return None
    codes = _all_codes(labels)
    repeats = pd.DataFrame(codes.T).groupby(list(range(len(codes)))).cumcount().to_numpy()
    findings = judge_levels(matrix, np.arange(len(labels)), np.vstack([codes, repeats]))
    return repeats if findings[-1] == ASSETS else None


def _all_codes(labels: pd.Index) -> np.ndarray:
    return np.array([_codes(labels, level) for level in range(labels.nlevels)], np.intp)


def _codes(labels: pd.Index, level: int) -> np.ndarray:
    return labels.codes[level] if isinstance(labels, pd.MultiIndex) else labels.factorize()[0]


def _group(labels: pd.Index, reasons: dict[int, str]) -> Groups:
    """`reasons` has the levels that separate."""
    if not reasons:
        raise OptionError("by names no level. Name at least one, or pass by=False to pool all columns.")
    ids = np.zeros(len(labels), np.intp)
    for level in reasons:
        codes = _codes(labels, level).astype(np.intp) + 1
        ids = pd.factorize(ids * (codes.max() + 1) + codes)[0]
    firsts = labels[np.unique(ids, return_index=True)[1]]
    keys = [firsts.get_level_values(level) for level in reasons]
    names = (f"level {at}" if labels.names[at] is None else as_text(labels.names[at]) for at in reasons)
    named_reasons = dict(zip(names, reasons.values(), strict=True))
    return Groups(pd.MultiIndex.from_arrays(keys) if len(keys) > 1 else keys[0], ids, named_reasons)


def _level(labels: pd.Index, level: Hashable) -> list[int]:
    if isinstance(level, bool) or not (found := levels_named(labels, level)):
        raise OptionError(
            f"by={level!r} is not a level of the columns. Their levels are {list(labels.names)}."
        )
    return found


def _unnamed_levels(labels: pd.Index) -> set[int]:
    """vectorbt puts its named parameters ahead of the columns of the prices; `concat` puts its keys first."""
    unnamed = [level for level, name in enumerate(labels.names) if name is None]
    if len(unnamed) == labels.nlevels:
        return set()
    return {i for i in unnamed if i == labels.nlevels - 1 or labels.levels[i].inferred_type == "string"}


def _priced_levels(labels: pd.Index, prices: np.ndarray) -> set[int]:
    """The levels that change only where the prices do."""
    if (prices == prices[0]).all():
        return set()
    codes = (_codes(labels, level) for level in range(labels.nlevels))
    return {level for level, code in enumerate(codes) if _follows(code, prices) and np.ptp(code)}


def _needs_a_level(labels: pd.Index, levels: dict[int, str], prices: np.ndarray) -> bool:
    """Whether there are several trials to each set of prices, and these levels do not tell the sets apart."""
    known = prices >= 0
    if not 1 < len(np.unique(prices[known])) <= len(prices) / 2:
        return False
    return not levels or not _follows(prices[known], _group(labels, levels).ids[known])


def _follows(values: np.ndarray, ids: np.ndarray) -> bool:
    """Whether equal ids have equal values."""
    _, firsts, inverse = np.unique(ids, return_index=True, return_inverse=True)
    return bool((values == values[firsts][inverse]).all())
