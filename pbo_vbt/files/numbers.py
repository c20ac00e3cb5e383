"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pbo_vbt.errors import DataError

MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None"]
FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
ORNAMENTS = " \t\u00a0\u202f$€£¥"
OTHER_MARK = {".": ",", ",": "."}


def to_floats(cells: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Convert strings to floats. Also returns where a cell is text: neither a number nor missing."""
    # A pass over millions of cells is dear, so only those that the characters call for are made.
    present = bytes(cells.buffers()[2] or b"")
    thousands = OTHER_MARK[decimal]
    for ornament in ORNAMENTS:
        if ornament.encode() in present:
            cells = pc.replace_substring(cells, ornament, "")
    for old, new in [("\u2212", "-"), ("%", "e-2")]:
        if old.encode() in present:
            cells = pc.replace_substring(cells, old, new)
    if b"(" in present:
        cells = pc.replace_substring_regex(cells, r"^\((.+)\)$", r"-\1")
    if thousands.encode() in present:
        grouped = pc.match_substring_regex(cells, _in_thousands(thousands))
        cells = pc.if_else(grouped, pc.replace_substring(cells, thousands, ""), cells)
        cells = pc.replace_substring(cells, thousands, "?")  # Any that is left is no decimal mark either.
    if decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")

    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(cells), bool)
    except pa.ArrowInvalid:
        is_text = pc.invert(pc.match_substring_regex(cells, FLOAT)).fill_null(False)
        values = pc.if_else(is_text, None, cells).cast(pa.float64())
        return values.to_numpy(zero_copy_only=False), is_text.to_numpy(zero_copy_only=False)


def decimal_mark(cells: Iterable[str], usual: str | None) -> str:
    """The mark that these cells show. `usual` settles those, like 1.234, that could mean thousands."""
    doubtful = None
    for cell in cells:
        bare = cell.strip(ORNAMENTS + "%()+-\u2212")
        if match := re.fullmatch(r"(?:\d{1,3}(?:[.,\s]\d{3})+|\d*)([.,])\d+(?:[eE][-+]?\d+)?", bare):
            if not re.search(_in_thousands(match[1]), bare):
                return match[1]
            doubtful = doubtful if match[1] == usual else cell
    if doubtful:
        raise DataError(
            f"the mark in {doubtful!r} could set off decimals or thousands. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return usual or "."


def _in_thousands(mark: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{OTHER_MARK[mark]}]\d*)?(e-2)?$"
