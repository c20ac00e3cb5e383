"""A store at one moment, as a table of its trials or as the matrix that an audit reads."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from pbo_vbt.core.lazy import lazy
from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.inputs.calendar import annualising
from pbo_vbt.inputs.groups import find_groups
from pbo_vbt.inputs.labels import describe
from pbo_vbt.inputs.model import Benchmark, Matrix, in_parts
from pbo_vbt.inputs.prices import BUY_AND_HOLD, members_of
from pbo_vbt.trials.alignment import on_common_bars
from pbo_vbt.trials.assets import Assets
from pbo_vbt.trials.axes import TimeAxes
from pbo_vbt.trials.catalog import distinct_trials, label_trials
from pbo_vbt.trials.exclusions import exclude_call, is_excluded
from pbo_vbt.trials.storage import Memory
from pbo_vbt.trials.store import Store

STABLE_CELLS = 2**25
"""The audit of a smaller store reads all that it needs at once, so its result outlives the store."""


class Study:
    """In the methods, `trials` are positions in `rows`."""

    def __init__(self, store: Store) -> None:
        self.store, self.snapshot = store, store.snapshot()
        self.rows = distinct_trials(self.snapshot.trials.catalog)
        self.excluded = is_excluded(self.snapshot.head, self.rows.number.to_numpy())

    @lazy
    def axes(self) -> TimeAxes:
        return TimeAxes(self.store, self.rows.axis)

    @lazy
    def assets(self) -> Assets:
        self.snapshot.benchmarks.verify()
        return Assets(self.snapshot, self.rows, self.axes)

    def catalog(self) -> pd.DataFrame:
        """Every trial by its number: its labels, its run and its time axis."""
        labels = label_trials(self.rows, self.assets.numbers, with_runs=True)
        names = [f"level_{at}" if name is None else name for at, name in enumerate(labels.names)]
        table = labels.set_names(range(labels.nlevels)).to_frame(index=False).set_axis(names, axis=1)
        table = table.set_axis(pd.Index(self.rows.number, name="number"))
        return _with_columns(table, {"time_axis": self.axes.numbers})

    def table(self) -> pd.DataFrame:
        self.snapshot.trials.verify()
        table, sharpe = self.catalog(), np.empty(len(self.rows))
        for axis, trials in enumerate(members_of(self.axes.numbers)):
            matrix = self._on_one_axis(trials, axis, table.index[trials])
            periods = annualising(matrix, np.arange(len(matrix.index)), None).periods
            for part in in_parts(np.arange(len(trials)), len(matrix.index)):
                returns = pd.DataFrame(matrix.take(part), copy=False)
                with np.errstate(all="ignore"):
                    sharpe[trials[part]] = returns.mean() / returns.std() * periods**0.5
        facts = {
            "bars": np.array(list(map(len, self.axes.indexes)))[self.axes.numbers],
            "sharpe": sharpe,
            "adaptive": self.rows.adaptive.to_numpy(),
            "excluded": self.excluded,
        }
        return _with_columns(table, facts)

    def matrix(self, time_axis: int | None) -> Matrix:
        """The trials that are not excluded: on their common bars, or only those of one axis."""
        if time_axis not in (None, *range(len(self.axes.indexes))):
            raise OptionError(f"time_axis={time_axis!r} is none of these:\n{self.axes.table()}")
        elsewhere = ~self.excluded & (time_axis is not None) & (self.axes.numbers != time_axis)
        trials = np.flatnonzero(~self.excluded & ~elsewhere)
        if not len(trials):
            raise DataError("All these trials are excluded. Put some back with trials.include(...).")
        self.snapshot.trials.verify()

        rows = self.rows if len(trials) == len(self.rows) else self.rows.iloc[trials]
        assets = self.assets.numbers[trials]
        price_ids = pd.factorize(pd.array(np.where(assets < 0, np.nan, assets)))[0]
        labels, axes = label_trials(rows, price_ids), pd.unique(self.axes.numbers[trials])
        matrix = self._on_one_axis(trials, axes[0], labels)
        matrix = replace(matrix, price_ids=price_ids if price_ids.max() >= 0 else None)
        places = self.axes.places[axes[0]]
        if len(axes) > 1:
            matrix, places = on_common_bars(matrix, self.axes, self.axes.numbers[trials], price_ids)
        numbers = rows.number.to_numpy()
        return replace(
            matrix,
            benchmark=self._benchmark(matrix, trials, places),
            ruined=rows.ruined.to_numpy(),
            adaptive=bool(rows.adaptive.any()),
            left_out=self._names({"excluded": self.excluded, "on other bars": elsewhere}),
            remedy=lambda bad: f" To audit the study without them, call {exclude_call(numbers[bad])}.",
            stable=isinstance(self.store.storage, Memory) or len(places) * len(trials) > STABLE_CELLS,
        )

    def _on_one_axis(self, trials: np.ndarray, axis: int, labels: pd.Index) -> Matrix:
        listing, positions = self.snapshot.trials, self.rows.index.to_numpy()[trials]
        return Matrix(
            index=self.axes.indexes[axis],
            labels=labels,
            read=lambda wanted: listing.read(positions[wanted]),
            freq=_agreed(self.rows.freq.to_numpy()[trials]),
            year=_agreed(self.rows.year.to_numpy()[trials]),
        )

    def _benchmark(self, matrix: Matrix, trials: np.ndarray, places: np.ndarray) -> Benchmark | None:
        returns = self.assets.benchmarks(trials, places)
        if np.isnan(returns).all():
            return None
        columns, priced = pd.factorize(self.assets.numbers[trials])[0], self.assets.numbers[trials] >= 0
        if not priced.all():  # Plain returns take the benchmark of the Portfolios in their search.
            groups = None
            with suppress(DataError):
                groups = find_groups(matrix, None)
            for members in groups.members() if groups else [np.arange(len(trials))]:
                if len(own := np.unique(columns[members[priced[members]]])) == 1:
                    columns[members] = own
        columns, used = pd.factorize(columns)
        return Benchmark(returns[:, used], columns, BUY_AND_HOLD)

    def _names(self, reasons: dict[str, np.ndarray]) -> dict[str, list[str]]:
        if not any(flags.any() for flags in reasons.values()):
            return {}
        labels = label_trials(self.rows, self.assets.numbers)
        return {
            reason: [describe(labels.names, label) for label in labels[flags]]
            for reason, flags in reasons.items()
            if flags.any()
        }


def _with_columns(table: pd.DataFrame, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """A label keeps its name, so a column of the same name gets an underscore."""
    for name, values in columns.items():
        while name in table.columns:
            name += "_"
        table[name] = values
    return table


def _agreed(nanoseconds: np.ndarray) -> pd.Timedelta | None:
    stated = pd.unique(nanoseconds[nanoseconds > 0])
    return pd.Timedelta(stated[0]) if len(stated) == 1 else None
