"""The cells of a file, before any column is known to be a trial."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Table:
    headings: list[tuple[str, ...]]
    """For each column, its cell in each header row."""
    body: pd.DataFrame
    """Its rows and columns are labelled by their positions in the file."""
    decimal: str = "."
    indexes: Sequence[int] = ()
    """Columns that the file declares to be labels of the rows."""
    levels: Sequence[str | None] = ()
    """The names of the header rows, where the file has them apart from its cells."""
    text_levels: Sequence[int] = ()
    """Header rows that the file declares to be text, however much they look like numbers."""

    def title(self, column: int) -> str:
        heading = ", ".join(filter(None, self.headings[column]))
        return f"column {column + 1}" + (f" ({heading!r})" if heading else "")

    def headed(self, names: set[str]) -> list[int]:
        """The columns that have one of these lower-case headings."""
        return [at for at in self.body if not names.isdisjoint(map(str.lower, self.headings[at]))]
