"""A folder with a file for each trial."""

import logging
import re
from pathlib import Path

import pandas as pd

from pbo_vbt.errors import DataError
from pbo_vbt.files.labels import headed
from pbo_vbt.files.layouts import RETURN_HEADINGS
from pbo_vbt.inputs.labels import as_text

SUFFIX = re.compile(r"\.(csv|tsv|txt|parquet|pq|xlsx)(\.(gz|bz2|zst))?$", re.IGNORECASE)
log = logging.getLogger(__name__)


def trial_files(folder: Path) -> list[Path]:
    if (folder / "store.json").exists():
        raise DataError(f"{folder} is a trials store. Open it with pbo_vbt.Trials(path).")
    # Hidden files and Excel's lock files are not the user's.
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))
    files = [entry for entry in entries if SUFFIX.search(entry.name)]
    if not files:
        raise DataError(f"{folder} is no trials store, and holds no CSV, Parquet or xlsx file.")
    for entry in sorted({*entries} - {*files}):
        log.warning("%s is no CSV, Parquet or xlsx file, so it is not scored.", as_text(entry))
    return files


def side_by_side(frames: dict[Path, pd.DataFrame], benchmarks: set[str]) -> pd.DataFrame:
    """Join files that hold one trial each. A trial is named after its file."""
    trials: list[pd.Series] = []
    held: list[pd.Series] = []
    first, model = next(iter(frames.items()))
    for file, frame in frames.items():
        name, is_held = SUFFIX.sub("", file.name), headed(frame, benchmarks)
        if not is_held.all():
            held.extend(column for _, column in frame.loc[:, is_held].items())
            frame = frame.loc[:, ~is_held]
        if (is_returns := headed(frame, RETURN_HEADINGS)).sum() == 1:
            frame = frame.loc[:, is_returns]
        if frame.shape[1] > 1:
            raise DataError(
                f"{file} has {frame.shape[1]} columns of numbers, but a file in a folder is one trial. "
                "Head its returns 'return', or leave out the others with drop=NAME."
            )
        if not frame.index.is_unique:
            raise DataError(f"{file} has {frame.index[frame.index.duplicated()][0]} twice. Remove one row.")
        is_dated = isinstance(frame.index, pd.DatetimeIndex)
        zones = {getattr(each.index, "tz", "no dates") is None for each in (frame, model)}
        if len(zones) > 1 or not (is_dated or frame.index.equals(model.index)):
            raise DataError(f"the rows of {file} and {first} cannot be matched. Give both dates of one kind.")
        trials.append(frame.iloc[:, 0].rename((name,)))
    if held:
        if pd.concat(held, axis=1, sort=True).nunique(axis=1).max() > 1:
            raise DataError("the files have different benchmarks. Leave them out with drop=NAME.")
        trials.append(pd.concat(held).dropna().groupby(level=0).first().rename(held[0].name[:1]))
    return pd.concat(trials, axis=1, sort=True)
