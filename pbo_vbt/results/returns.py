"""The way back from a result to the returns that it came from, which it does not copy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbo_vbt.core.blocks import Blocks
from pbo_vbt.core.passes import PRINT, SURVEY, Reading, summarize
from pbo_vbt.errors import ReturnsUnavailableError
from pbo_vbt.inputs.model import Matrix


@dataclass(frozen=True)
class ReturnsLink:
    matrix: Matrix | None
    positions: np.ndarray
    blocks: Blocks
    prints: np.ndarray
    """What each trial's returns summed to, bar by bar weighted, when they were audited."""

    def __reduce__(self) -> Any:
        return ReturnsLink, (None, self.positions, self.blocks, self.prints)

    def take(self, trials: np.ndarray) -> np.ndarray:
        """The scored rows of some scored trials, in ascending order."""
        if self.matrix is None:
            raise ReturnsUnavailableError("A pickled result does not carry the returns. Audit them again.")
        values = self.matrix.take(self.positions[trials])
        chunks = [(values, np.arange(len(trials)))]
        survey = summarize(SURVEY, chunks, len(trials), self.blocks.bounds, Reading(gaps=True))
        if not np.array_equal(self.blocks.totals(survey)[0][PRINT], self.prints[trials]):
            raise ReturnsUnavailableError("The returns were edited after the audit. Audit them again.")
        return values[self.blocks.rows.ravel()]
