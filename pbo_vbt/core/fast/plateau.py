"""The means over neighbours, for eight halves at a time."""

from typing import Any

import numpy as np

from pbo_vbt.core import jit
from pbo_vbt.core.fast.simd import WIDTH, aligned, fill, gather, load, store, whole_vectors
from pbo_vbt.core.rules import Plateau


class CompiledPlateau(Plateau):
    def weigh(self, scores: np.ndarray) -> np.ndarray:
        weights, (n_points, n_trials) = self.neighbours, self.neighbours.shape
        halves = np.arange(whole_vectors(len(scores))).clip(max=len(scores) - 1)
        out, room = np.empty((len(halves), n_points)), aligned((n_trials + n_points, 1, WIDTH))
        sparse = weights.indptr.astype(np.uint32), weights.indices.astype(np.uint32), weights.data
        _weigh(jit.any_layout(scores.T), halves, *sparse, room[:n_trials], room[n_trials:], out)
        return out[: len(scores)]


@jit.kernel()
def _weigh(
    scores: Any, halves: Any, starts: Any, members: Any, weights: Any, by_trial: Any, by_point: Any, out: Any
) -> None:
    """`scores` is trials x halves. `by_trial` and `by_point` are room for one vector of halves each."""
    for first in range(0, len(halves), WIDTH):
        for trial in range(len(by_trial)):
            store(by_trial, trial, 0, (gather(scores, trial, halves, first),))
        for point in range(len(by_point)):
            total = fill(0.0, by_point)
            for i in range(starts[point], starts[point + 1]):
                total = total + weights[i] * load(by_trial, members[i], 0, (0.0,))[0]
            store(by_point, point, 0, (total,))
        for i in range(WIDTH):
            for point in range(len(by_point)):
                out[first + i, point] = by_point[point, 0, i]
