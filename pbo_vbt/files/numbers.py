"""Numbers as people and spreadsheets spell them."""

import re
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pbo_vbt.errors import DataError

MISSING = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None"]
FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
ORNAMENTS = " \t\u00a0\u202f$€£¥"
OTHER_MARK = {".": ",", ",": "."}


def as_strings(cells: pd.Series) -> pd.Series:
    return cells.astype("string[pyarrow]").fillna("").str.strip()


def to_floats(strings: pd.Series, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Convert strings to floats. Also returns where a cell is text: neither a number nor missing."""
    at, spellings = strings.factorize()
    cells, thousands = pa.array(spellings.array), OTHER_MARK[decimal]
    for old, new in [(f"[{ORNAMENTS}]", ""), ("\u2212", "-"), ("%", "e-2"), (r"^\((.+)\)$", r"-\1")]:
        cells = pc.replace_substring_regex(cells, old, new)
    # The other mark is dropped where it sets off thousands. Anywhere else it makes the cell text.
    grouped = pc.match_substring_regex(cells, _in_thousands(thousands))
    cells = pc.if_else(grouped, *(pc.replace_substring(cells, thousands, new) for new in ("", "?")))
    cells = pc.replace_substring(cells, ",", ".")
    is_number = pc.match_substring_regex(cells, FLOAT)
    values = pc.if_else(is_number, cells, None).cast(pa.float64())
    is_text = pc.invert(pc.or_(is_number, pc.is_in(cells, pa.array(MISSING, cells.type))))
    return np.asarray(values)[at], np.asarray(is_text)[at]


def decimal_mark(rows: list[list[str]], usual: str | None) -> str:
    """The mark that these cells show. `usual` settles those, like 1.234, that could mean thousands."""
    doubtful = None
    for cell in chain(*rows):
        bare = cell.strip(ORNAMENTS + "%()+-\u2212")
        if match := re.fullmatch(r"(?:\d{1,3}(?:[.,\s]\d{3})+|\d*)([.,])\d+(?:[eE][-+]?\d+)?", bare):
            if not re.search(_in_thousands(match[1]), bare):
                return match[1]
            doubtful = doubtful if match[1] == usual else cell
    if doubtful:
        raise DataError(
            f"the mark in {doubtful!r} could set off decimals or thousands. "
            "Name the decimal mark: decimal='.' or decimal=','."
        )
    return usual or "."


def _in_thousands(mark: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{OTHER_MARK[mark]}]\d*)?(e-2)?$"
