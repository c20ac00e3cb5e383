"""`Trials`: the variants of a study, to add to and to audit."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbo_vbt.audit import pbo, takes_options
from pbo_vbt.errors import DataError, OptionError, StoreError, SweepError
from pbo_vbt.inputs.benchmark import with_benchmark_column
from pbo_vbt.inputs.model import Matrix
from pbo_vbt.inputs.sources import to_matrix
from pbo_vbt.reports import GroupedResult, PBOResult
from pbo_vbt.trials.exclusions import matching, set_excluded
from pbo_vbt.trials.inbox import Inbox
from pbo_vbt.trials.optimisers import optimiser_is_learning
from pbo_vbt.trials.run import to_run
from pbo_vbt.trials.storage import Directory, Memory
from pbo_vbt.trials.store import Head, Records, Store
from pbo_vbt.trials.study import Study
from pbo_vbt.trials.writer import Writer

UNRECORDED = ""
"""Stands for the sweep in `Head.unfinished`, where the work was no sweep and could not be recorded."""


class Trials:
    """The returns and labels of every variant tried.

    Parameters
    ----------
    path : path, optional
        Directory of the store. It is created on the first write, and other processes may append to it at the
        same time. Without a path, the trials are kept in memory.

    Raises
    ------
    StoreError
        If a file of the store is missing or damaged, or a newer release wrote it.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise OptionError(f"A store is given by the path of a directory, not by {type(path).__name__}.")
        self.path = None if path is None else Path(path).expanduser().absolute()
        # These three are for the recorder and for sweeps.
        self.store = Store(Memory() if self.path is None else Directory(self.path))
        self.writer = Writer(self.store)
        self.inboxes: list[Inbox] = []
        self._pid = os.getpid()

    def add(self, source: Any, /, **labels: Any) -> None:
        """Keep the trials of one run. They are saved by the time this returns.

        A trial that is already here, with the same label and the same returns, is not counted again.

        Parameters
        ----------
        source : Portfolio, DataFrame, Series or array
            One column of returns for each trial.
        **labels
            What sets this run apart, such as `fast=10`. They stand ahead of the labels of the columns.
        """
        trials = self if self._pid == os.getpid() else Trials(self._shared_path())  # As after a fork.
        trials.writer.save(to_run(source).records(labels=labels, adaptive=optimiser_is_learning()))

    def flush(self) -> None:
        """Save the captured trials that are still waiting. Reading, and the end of a block, do so too."""
        for inbox in list(self.inboxes):
            inbox.collect()
        self.writer.flush()

    def table(self) -> pd.DataFrame:
        """One row for each trial, by its number.

        The columns are `run`, the labels, `time_axis`, `bars`, the annual `sharpe` ratio over those bars,
        `adaptive` and `excluded`.
        """
        return self._study().table()

    def exclude(self, /, *numbers: Any, **labels: Any) -> int:
        """Keep trials out of every later audit, and give their count. Nothing is deleted.

        Results still name them and count them toward DSR, since dropping losers flatters a search.

        Parameters
        ----------
        *numbers
            Numbers of trials, as in `table()`, or lists or ranges of them.
        **labels
            What the trials must all have, such as `fast=10`, `run=3` or `time_axis=1`. A list allows each
            of its values.
        """
        return self._set_excluded(numbers, labels, True)

    def include(self, /, *numbers: Any, **labels: Any) -> int:
        """Put excluded trials back, and give their count. The arguments are as for `exclude`."""
        return self._set_excluded(numbers, labels, False)

    def abandon_sweeps(self) -> None:
        """Give up unfinished sweeps, and work that could not be recorded. What was stored is audited."""
        with self.store.editing() as head:
            head.unfinished.clear()

    def returns(self, *, time_axis: int | None = None, partial: bool = False) -> pd.DataFrame:
        """Load the whole trials matrix: a row for each bar, a column for each trial.

        `time_axis` and `partial` are as for `pbo`.
        """
        return _loaded(self._study(complete=not partial).matrix(time_axis))

    @takes_options
    def pbo(
        self, *args: Any, time_axis: int | None = None, partial: bool = False, **options: Any
    ) -> PBOResult | GroupedResult:
        """Audit the trials, reading one file at a time.

        Trials on different bars are audited on those that they share, unless `time_axis` picks one row of
        `time_axes()`. `partial=True` audits what there is, although the search is known to be incomplete.
        """
        return pbo(self.to_matrix(time_axis=time_axis, partial=partial), *args, **options)

    def time_axes(self) -> pd.DataFrame:
        """The sets of bars that trials were run on: the first and last bar, and how many bars and trials."""
        self.flush()
        return Study(self.store).axes.table()

    def to_matrix(self, *, time_axis: int | None = None, partial: bool = False) -> Matrix:
        """The trials as they are now, checked against their checksums and left on disk.

        `time_axis` and `partial` are as for `pbo`.
        """
        matrix = self._study(complete=not partial).matrix(time_axis)
        if matrix.index.nlevels > 1 and matrix.price_ids is None:  # Its rows may be (ticker, date).
            return replace(to_matrix(_loaded(matrix)), adaptive=matrix.adaptive, left_out=matrix.left_out)
        return with_benchmark_column(matrix)

    def __len__(self) -> int:
        self.flush()
        return len(Study(self.store).rows)

    def __repr__(self) -> str:
        self.flush()
        study = Study(self.store)
        notes = [f"{study.excluded.sum():,} excluded"] if study.excluded.any() else []
        owners = set(study.snapshot.head.unfinished.values())
        notes += ["sweep unfinished"] * bool(owners - {UNRECORDED}) + ["incomplete"] * (UNRECORDED in owners)
        return f"<Trials: {', '.join([f'{len(study.rows):,} in {self.store}', *notes])}>"

    def __reduce__(self) -> tuple[Any, ...]:
        path = self._shared_path()
        self.flush()
        return Trials, (path,)

    def _shared_path(self) -> Path:
        if self.path is None:
            raise StoreError("Trials in memory cannot be shared with another process. Give them a path.")
        return self.path

    def _study(self, complete: bool = False) -> Study:
        self.flush()
        study = Study(self.store)
        if complete:
            _require_complete(study.snapshot.head)
        if study.rows.empty:
            raise DataError(f"There are no trials in {self.store}. Record some, or check the path.")
        return study

    def _set_excluded(self, numbers: tuple[Any, ...], labels: dict[str, Any], excluded: bool) -> int:
        chosen = matching(self._study().catalog(), numbers, labels)
        with self.store.editing() as head:
            return set_excluded(head, chosen, excluded)


def as_trials(store: "Trials | str | os.PathLike[str] | None") -> Trials:
    """Open a store for writing, so that a bad path fails before any work is done."""
    trials = store if isinstance(store, Trials) else Trials(store)
    trials.store.append(Records())
    trials.flush()
    return trials


def _loaded(matrix: Matrix) -> pd.DataFrame:
    values = np.empty((len(matrix.index), len(matrix.labels)), order="F")
    done = 0
    for part, columns in matrix.read(np.arange(len(matrix.labels))):
        values[:, done : done + len(columns)] = part[:, columns]
        done += len(columns)
    return pd.DataFrame(values, matrix.index, matrix.labels, copy=False)


def _require_complete(head: Head) -> None:
    if sweeps := [title for title, sweep in head.unfinished.items() if sweep != UNRECORDED]:
        raise SweepError(
            f"A sweep is unfinished: {'; '.join(sweeps)}. The PBO of part of a grid is not that of the "
            "search. Run the sweep again to finish it, or pass partial=True. If it is never to be finished, "
            "call trials.abandon_sweeps()."
        )
    if head.unfinished:
        raise SweepError(
            f"A record() block handed work to {' and '.join(head.unfinished)}, and could not record all of "
            "it. The PBO of part of a search is not that of the search. Wait for a pool inside the block, "
            "and use pbo_vbt.sweep() for a cluster. Once no trial is missing, pass partial=True, or call "
            "trials.abandon_sweeps()."
        )
