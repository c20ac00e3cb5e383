"""Time `pbo-vbt`: --help, and CSV files of 100 MB beside the bare readers. Run: python benchmarks/cli.py"""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from pbo_vbt.files import read

COMMAND = sys.executable, "-m", "pbo_vbt_command"
SHAPES = {"tall": (100_000, 48), "wide": (1_000, 4_800)}


def best_of_three(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, number=1, repeat=3))


def launch(*command: object) -> float:
    return best_of_three(partial(subprocess.run, list(map(str, command)), check=True, capture_output=True))


def write(path: Path, rows: int, trials: int) -> None:
    """The layout of `pf.returns().to_csv()`. Arrow writes the body, as pandas takes ten times as long."""
    labels = pd.MultiIndex.from_product([range(2, 10), range(10, 10 + trials // 8)], names=["fast", "slow"])
    values = np.random.default_rng(0).normal(0, 0.01, (trials, rows))
    hours = pd.date_range("2010", periods=rows, freq="h", unit="s")
    with path.open("wb") as file:
        pd.DataFrame(columns=labels).to_csv(file)
        table = pa.table([hours, *values], names=list(map(str, range(trials + 1))))
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


def write_long(path: Path, rows: int, trials: int) -> None:
    """A row for each day and trial."""
    days = np.tile(np.datetime64("2010") + np.arange(rows, dtype="m8[D]"), trials)
    fast, slow = divmod(np.arange(trials).repeat(rows), 40)
    values = np.random.default_rng(0).normal(0, 0.01, len(days))
    pyarrow.csv.write_csv(pa.table({"date": days, "fast": fast, "slow": slow, "return": values}), path)


def arrow_alone(path: Path, trials: int) -> pa.Table:
    """Arrow at its best: told the layout and the types, in large blocks, with no frame built."""
    names = list(map(str, range(trials + 1)))
    layout = pyarrow.csv.ReadOptions(skip_rows=2, column_names=names, block_size=max(2**22, 2**12 * trials))
    convert = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names[1:], pa.float64()))
    return pyarrow.csv.read_csv(path, layout, convert_options=convert)


def time_readers(path: Path, arrow: Callable[[Path], object], **pandas_layout: object) -> dict[str, float]:
    return {
        "Arrow alone": best_of_three(partial(arrow, path)),
        "pandas alone": best_of_three(partial(pd.read_csv, path, **pandas_layout)),
        "our reader": best_of_three(partial(read, path)),
        "whole command": launch(*COMMAND, "audit", path),
    }


def main() -> None:
    print(f"python -c pass   {launch(sys.executable, '-c', 'pass'):.3f} s")
    print(f"pbo-vbt --help   {launch(*COMMAND, 'audit', '--help'):.3f} s\n")
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "returns.csv")
        for name, (rows, trials) in ({"small": (500, 48)} | SHAPES).items():
            write(path, rows, trials)
            title = f"{name}: {rows:,} x {trials:,}, {path.stat().st_size / 1e6:.1f} MB"
            arrow = partial(arrow_alone, trials=trials)
            seconds[title] = time_readers(path, arrow, header=[0, 1], index_col=0)
        write_long(path, 2_500, 1_100)
        title = f"long: 2,500 x 1,100, {path.stat().st_size / 1e6:.1f} MB"
        seconds[title] = time_readers(path, pyarrow.csv.read_csv)
    print(pd.DataFrame(seconds).T.to_string(float_format="{:.2f} s".format))


if __name__ == "__main__":
    main()
