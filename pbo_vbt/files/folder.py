"""A folder with a file for each trial, which is named after its file."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.labels import RETURN_HEADINGS, Column
from pbo_vbt.inputs.labels import as_text

SUFFIX = re.compile(r"(?i)\.(csv|tsv|txt|parquet|pq|xlsx)(\.(gz|bz2|zst))?$")


def read_folder(folder: Path, read: Callable[[Path], pd.DataFrame], benchmarks: set[str]) -> pd.DataFrame:
    if (folder / "store.json").exists():
        raise DataError(f"{folder} is a trials store. Open it with pbo_vbt.Trials(path).")
    trials, held = [], []
    # Hidden files and Excel's lock files are not the user's.
    for file in sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$"))):
        if not SUFFIX.search(file.name):
            logging.getLogger(__name__).warning("%s is no table, so it is not scored.", as_text(file))
            continue
        frame = read(file)
        others = [column for column in frame if not column.headed(benchmarks)] or [*frame]
        returns = [column for column in others if column.headed(RETURN_HEADINGS)] or others
        if len(returns) > 1:
            raise DataError(
                f"{file} has {len(returns)} columns of numbers, but a file in a folder is one trial. "
                "Head its returns 'return', or leave out the others with drop=NAME."
            )
        if not frame.index.is_unique:
            raise DataError(f"{file} has {frame.index[frame.index.duplicated()][0]} twice. Remove one row.")
        trials.append(frame[returns[0]].rename(Column((SUFFIX.sub("", file.name),))))
        held += [frame[column] for column in frame.columns.drop(others)]
        if not _can_be_matched(frame.index, trials[0].index):
            raise DataError(f"the rows of {file} cannot be matched. Give all files dates of one kind.")
    if not trials:
        raise DataError(f"{folder} is no trials store, and holds no CSV, Parquet or xlsx file.")
    if held:
        if pd.concat(held, axis=1, sort=True).nunique(axis=1).max() > 1:
            raise DataError("the files have different benchmarks. Leave them out with drop=NAME.")
        trials.append(pd.concat(held).groupby(level=0).first().rename(held[0].name))
    return pd.concat(trials, axis=1, sort=True)


def _can_be_matched(one: pd.Index, other: pd.Index) -> bool:
    return one.equals(other) or (one.dtype.kind == other.dtype.kind == "M" and bool(one.tz) == bool(other.tz))
