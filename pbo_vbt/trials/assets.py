"""Which of a study's sets of prices are one asset, downloaded again with new bars or revised ones."""

import numpy as np
import pandas as pd

from pbo_vbt.inputs.likeness import compare
from pbo_vbt.inputs.prices import members_of
from pbo_vbt.trials.axes import TimeAxes
from pbo_vbt.trials.run import benchmark_key
from pbo_vbt.trials.store import Snapshot

FEWEST_BARS = 12
"""Prices that share fewer bars cannot be compared."""
_REVISION = 0.1
"""A revision, or rounding to cents, moves the usual return by less than this share of its size."""
_FEWEST_PROBES, _COMPARED_CELLS = 64, 2**26
_TRIALS_READ = 16


class Assets:
    """A set of prices is a digest on a time axis. Trials without prices have -1 for their set and asset."""

    def __init__(self, snapshot: Snapshot, rows: pd.DataFrame, axes: TimeAxes) -> None:
        priced = np.flatnonzero(rows.prices != "")
        self._sets = np.full(len(rows), -1)
        self._sets[priced] = rows.iloc[priced].groupby(["axis", "prices"], sort=False).ngroup()
        members = [priced[part] for part in members_of(self._sets[priced])] if len(priced) else []
        firsts = rows.iloc[[part[0] for part in members]]

        keys = map(benchmark_key, firsts.axis, firsts.prices)
        stored = pd.Index(snapshot.benchmarks.catalog["key"].to_pylist(), object).get_indexer(list(keys))
        self._stored = stored >= 0
        """Version 1 kept no benchmark, so there the trials' own returns have to tell."""
        self._returns = np.full((axes.n_places, len(members)), np.nan, order="F")
        for number, trials in enumerate(members):
            if self._stored[number]:
                returns = snapshot.benchmarks.take(stored[number : number + 1])[0]
            else:
                sample = trials[:: -(-len(trials) // _TRIALS_READ)]
                returns = _first_active(snapshot.trials.take(rows.index[sample].to_numpy()))
            self._returns[axes.places[axes.numbers[trials[0]]], number] = returns
        self.numbers: np.ndarray = np.r_[self._match(firsts.run.to_numpy()), -1][self._sets]
        """The asset of each trial."""

    def benchmarks(self, trials: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Places x the assets of some trials, in the order in which those come. NaN where none is stored.

        Where the sets of an asset overlap, the latest counts.
        """
        assets = pd.factorize(self.numbers[trials])[0]
        returns = np.full((len(places), assets.max() + 1), np.nan)
        sets, firsts = np.unique(self._sets[trials], return_index=True)
        for number, asset in zip(sets, assets[firsts], strict=True):
            if number >= 0 and self._stored[number]:
                own = self._returns[places, number]
                np.copyto(returns[:, asset], own, where=~np.isnan(own))
        return returns

    def _match(self, runs: np.ndarray) -> np.ndarray:
        """The asset of each set: compare the first set that has none yet with all the others."""
        assets, left = np.empty(len(runs), int), np.arange(len(runs))
        for asset in range(len(runs)):
            if not len(left):
                break
            distances = self._distances(left)
            same = np.flatnonzero(distances < 1)
            # What one Portfolio told apart stays apart, however alike: only its closest set joins.
            same = same[np.argsort(distances[same], kind="stable")]
            rivals = pd.Series(runs[left[same]]).duplicated().to_numpy() & self._stored[left[same]]
            assets[left[same[~rivals]]] = asset
            left = np.delete(left, same[~rivals])
        return assets

    def _distances(self, sets: np.ndarray) -> np.ndarray:
        """From the first of some sets to each. Under 1 for the same asset."""
        first = self._returns[:, sets[0]]
        moving = np.flatnonzero(np.abs(first) > 0)
        distances = np.full(len(sets), np.inf)
        exact = self._stored[sets] & self._stored[sets[0]]
        if exact.any() and len(moving):
            probes = moving[
                :: -(-len(moving) // max(_FEWEST_PROBES, _COMPARED_CELLS // len(self._stored) ** 2))
            ]
            gaps = np.sort(np.abs(self._returns[probes[:, None], sets[exact]] - first[probes, None]), axis=0)
            counts = np.count_nonzero(~np.isnan(gaps), axis=0)
            medians = gaps[counts // 2, np.arange(len(counts))]
            usual = np.median(np.abs(first[probes]))
            distances[exact] = np.where(counts >= FEWEST_BARS, medians / (_REVISION * usual), np.inf)
        others = sets[~exact]
        if len(others):
            distances[~exact] = np.where(
                compare(self._returns, others * 0 + sets[0], others).one_asset, 0.5, np.inf
            )
        distances[0] = -1
        return distances


def _first_active(returns: np.ndarray) -> np.ndarray:
    """For each bar of trials x bars, the return of the first trial that has one other than 0."""
    return returns[np.argmax(np.abs(returns) > 0, axis=0), np.arange(returns.shape[1])]
