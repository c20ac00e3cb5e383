"""The cells of a file, before any column is known to be a trial."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.numbers import as_strings, to_floats

log = logging.getLogger(__name__)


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
    file: str = ""

    def name(self, column: int) -> str:
        """Its lowest heading, apart from units such as %."""
        return next((cell for cell in self.headings[column][::-1] if any(map(str.isalnum, cell))), "")

    def title(self, column: int) -> str:
        heading = ", ".join(filter(None, self.headings[column]))
        return f"column {column + 1}" + (f" ({heading!r})" if heading else "")

    def headed(self, names: set[str]) -> list[int]:
        """The columns that have one of these lower-case headings."""
        return [at for at in self.body if not names.isdisjoint(map(str.lower, self.headings[at]))]

    def set_aside(self, columns: list[int], reason: str) -> None:
        """Say that these columns are not scored, if they could pass for trials."""
        for at in columns:
            if at not in self.indexes and self.body[at].notna().any():
                log.warning("%s: %s %s, so it is not scored.", self.file, self.title(at), reason)

    def refuse_text(self, column: int) -> None:
        cells = as_strings(self.body[column])
        row = to_floats(cells, self.decimal)[1].argmax()
        raise DataError(
            f"{cells[row]!r} in data row {row + 1}, {self.title(column)}, is not a number with the decimal "
            f"mark {self.decimal!r}. Mend it, or give decimal=MARK, drop=NAME or header_rows=N."
        )
