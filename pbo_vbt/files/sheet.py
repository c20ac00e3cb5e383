"""What the readers of every format take and give."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Reading:
    """What the user said about a file or a store. Each field is a flag."""

    equity: bool = False
    drop: Sequence[str] = ()
    date_format: str | None = None
    decimal: str | None = None
    header_rows: int | None = None
    encoding: str = "utf-8"
    time_axis: int | None = None
    partial: bool = False


@dataclass(frozen=True)
class Column:
    """One column of a file, before it is known to be a trial."""

    position: int
    heading: tuple[str, ...]
    """Its cell in each header row."""
    cells: pa.ChunkedArray
    is_index: bool = False
    """The layout of the file shows that it labels the rows."""

    @property
    def title(self) -> str:
        heading = ", ".join(filter(None, self.heading))
        return f"column {self.position + 1}" + (f" ({heading})" if heading else "")


@dataclass(frozen=True)
class Sheet:
    """The columns of a file."""

    columns: list[Column]
    levels: list[str | None]
    """The name of each header row."""
    decimal: str = "."
    text_levels: Sequence[int] = ()
    """Header rows that the file declares to be text, however much they look like numbers."""
