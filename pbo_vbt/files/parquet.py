"""Parquet files."""

import ast
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pbo_vbt.errors import DataError
from pbo_vbt.files.sheet import Column, Sheet


def read_parquet(path: Path) -> Sheet:
    # pandas is not asked to rebuild the labels: it turns False into True, and fails on NaN.
    try:
        table = pq.ParquetFile(path, pre_buffer=False).read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"this Parquet file is damaged ({error}). Write it again.") from None
    layout = table.schema.pandas_metadata or {}
    levels = layout.get("column_indexes") or [{}]
    indexes = layout.get("index_columns", [])
    return Sheet(
        [
            Column(position, _heading(name, len(levels)), cells, is_index=name in indexes)
            for position, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True))
        ],
        [level.get("name") for level in levels],
        text_levels=[row for row, level in enumerate(levels) if level.get("pandas_type") == "unicode"],
    )


def _heading(name: str, depth: int) -> tuple[str, ...]:
    """pandas stores a label of several levels as the text of a tuple."""
    if depth > 1 and name.startswith("("):
        parts = getattr(ast.parse(name, mode="eval").body, "elts", [])
        return tuple(str(part.value) if isinstance(part, ast.Constant) else "nan" for part in parts)
    return (name,) + ("",) * (depth - 1)
