"""What a store holds of one sweep: which points to simulate again, and whether they still agree."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pbo_vbt.trials.codec import decode
from pbo_vbt.trials.exclusions import is_excluded
from pbo_vbt.trials.files import StoredBenchmark, StoredTrial
from pbo_vbt.trials.run import axis_id, benchmark_key
from pbo_vbt.trials.store import Records, Store
from pbo_vbt.trials.worker import Chunk

LEADERS_BY_SHARPE, LEADERS_BY_SUM, MOST_LEADERS = 6, 2, 32
"""For each asset, and in all."""
_SAMPLED_FROM = 20_000


class Swept:
    """Points are given by their text. Excluded trials are never compared."""

    def __init__(self, store: Store, sweep: str) -> None:
        self.store, self.snapshot = store, store.snapshot()
        catalog = self.snapshot.trials.catalog
        positions = np.flatnonzero(pc.equal(catalog["sweep"], sweep).to_numpy())
        rows = catalog.select(["run", "point", "axis", "prices", "digest"]).take(positions).to_pandas()
        rows["position"] = positions
        rows["number"], self._points = pd.factorize(rows.point)
        # With several assets, a point has several columns in each call.
        columns = rows.groupby(["run", "number"], sort=False).number
        rows["column"], rows["width"] = columns.cumcount(), columns.transform("size")
        self._all = rows
        self.rows = rows[~is_excluded(self.snapshot.head, positions)]
        self._order = np.argsort(self.rows.number.to_numpy(), kind="stable")
        self._bounds = np.r_[0, np.bincount(self.rows.number, minlength=len(self._points)).cumsum()]
        self._axes = {axis: axis_id(store.axis(axis)) for axis in rows.axis.unique()}

    def done(self) -> set[str]:
        """The points that have all their trials."""
        distinct = self.rows.drop_duplicates(["number", "column"])
        return set(distinct.point[distinct.groupby("number").number.transform("size") == distinct.width])

    def calls(self, points: Iterable[str] | None = None) -> dict[int, list[str]]:
        """By run, the points of the calls that gave the trials of some points, or of all."""
        runs = (self.rows if points is None else self.of(points)).run.unique()
        rows = self._all[self._all.run.isin(runs) & (self._all.column == 0)]
        calls = {run: list(texts) for run, texts in rows.groupby("run").point}
        return {run: calls[run] for run in runs}

    def largest_call(self) -> int:
        return int(self._all.run[self._all.column == 0].value_counts().max())

    def of(self, points: Iterable[str]) -> pd.DataFrame:
        """The rows of some points, in the order of those."""
        numbers = self._points.get_indexer(list(dict.fromkeys(points)))
        parts = [self._order[self._bounds[n] : self._bounds[n + 1]] for n in numbers if n >= 0]
        return self.rows.iloc[np.concatenate(parts) if parts else []]

    def leaders(self) -> list[str]:
        """The points that a search would choose. A mistake in one of these decides the audit."""
        sharpe, total = np.zeros((2, len(self.rows)))
        for places in self.rows.groupby("axis").indices.values():
            parts = self.snapshot.trials.read(self.rows.position.to_numpy()[places])
            sums = np.hstack([_sums(values)[:, columns] for values, columns in parts])
            with np.errstate(all="ignore"):  # The sum over the root of the squares ranks as Sharpe does.
                sharpe[places], total[places] = sums[0] / np.sqrt(sums[1]), sums[0]
        scores = pd.DataFrame({"sharpe": sharpe, "total": total}, self.rows.index)
        ranks = scores.groupby(self.rows.prices).rank(method="first", ascending=False)
        scores["turn"] = np.fmin(ranks.sharpe / LEADERS_BY_SHARPE, ranks.total / LEADERS_BY_SUM)
        leading = scores[scores.turn <= 1].sort_values(["turn", "sharpe"], ascending=[True, False])
        return list(self.rows.point[leading.index].unique()[:MOST_LEADERS])

    def sample(self, count: int) -> list[str]:
        """Points that take in turn a new value of each parameter, new returns, and a new call."""
        # An even stride could fall in step with the grid.
        shuffled = self.rows.sample(frac=1, random_state=0)
        # Trials that never trade would agree with any data and any code, so the commonest returns go last.
        commonest = shuffled.digest == shuffled.digest.mode()[0]
        shuffled = shuffled.iloc[np.argsort(commonest.to_numpy(), kind="stable")[:_SAMPLED_FROM]]
        parameters = (pd.Series(values, dtype=object) for values in zip(*decode(shuffled.point), strict=True))
        traits = *parameters, shuffled.digest, shuffled.run, shuffled.number
        news = ~np.array([trait.duplicated() for trait in traits])
        turns = np.where(news, news.cumsum(axis=1), np.inf).min(axis=0)
        return list(shuffled.point.iloc[np.argsort(turns, kind="stable")].unique()[:count])

    def differing(self, chunk: Chunk, run: int | None = None) -> pd.DataFrame:
        """The rows of a chunk's points that do not hold what it does. Only those of `run`, if it is given."""
        rows = self.of(chunk.points)
        rows = rows if run is None else rows[rows.run == run]
        columns: dict[str, list[int]] = {}
        for column, point in enumerate(chunk.points):
            columns.setdefault(point, []).append(column)
        axes = [axis for axis, now in self._axes.items() if chunk.run.axis in (axis, now)]
        same = np.array(rows.axis.isin(axes) & (rows.width == len(chunk.points) // len(columns)))
        if same.any():
            now = [columns[point][n] for point, n in zip(rows.point[same], rows.column[same], strict=True)]
            before = self.snapshot.trials.take(rows.position[same].to_numpy())
            same[same] = agree(chunk.run.returns[now], before)
        return rows[~same]

    def runs(self, points: Iterable[str]) -> Iterator[Records]:
        """The stored runs of some points."""
        trials, benchmarks = self.snapshot.trials, self.snapshot.benchmarks
        known = {key: position for position, key in enumerate(benchmarks.catalog["key"].to_pylist())}
        for (_, axis), rows in self.of(points).sort_index().groupby(["run", "axis"], sort=False):
            positions = rows.position.to_numpy()
            fields = zip(trials.catalog.take(positions).to_pylist(), trials.take(positions), strict=True)
            keys = {prices: benchmark_key(axis, prices) for prices in rows.prices}
            yield Records(
                [StoredTrial(**row, returns=returns) for row, returns in fields],
                [
                    StoredBenchmark(axis, prices, key, benchmarks.take(np.array([known[key]]))[0])
                    for prices, key in keys.items()
                    if key in known
                ],
                {axis: self.store.axis_file(axis)},
            )


def agree(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each row of two arrays of trials x bars. Other hardware may round differently."""
    return np.isclose(left, right, 1e-9, 1e-12, equal_nan=True).all(axis=1)


def _sums(values: np.ndarray) -> np.ndarray:
    """The sum and the sum of squares of each column of bars x trials."""
    with np.errstate(all="ignore"):
        if np.isnan(total := values.sum(axis=0)).any():
            return _sums(np.nan_to_num(values, posinf=0, neginf=0))
        return np.array([total, np.einsum("bt,bt->t", values, values)])
