"""Time and memory of the recorder, the store and sweeps. Linux only.

    python benchmarks/trials.py [sweep] [workers] [store] [recorder]

Every figure comes from a fresh process. Scratch files, 4 GB for `store`, go under TMPDIR and are removed.
A "first call" pays for starting workers and for vectorbt's compiling; a "warm" one follows a small grid.
"""

import gc
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from pbo_vbt.trials import Trials, record, sweep

BARS = 2500


def fresh(function, *args):
    """Run in a new process. Gives what the function returns, and the peak of resident memory in MiB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(with_peak, function, *args).result()


def with_peak(function, *args):
    result = function(*args)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return result, int(status["VmHWM"].split()[0]) / 1024


def seconds(function, *args, **kwargs):
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def crossovers():
    from pbo_vbt.regimes import crossover_portfolio, random_walk

    return partial(crossover_portfolio, random_walk(BARS))


def signals():
    """The crossover as vectorbt's manual writes it."""
    import vectorbt as vbt

    from pbo_vbt.regimes import random_walk

    close = random_walk(BARS)

    def backtest(fast, slow):
        fast, slow = vbt.MA.run(close, fast, short_name="fast"), vbt.MA.run(close, slow, short_name="slow")
        return vbt.Portfolio.from_signals(close, fast.ma_crossed_above(slow), fast.ma_crossed_below(slow))

    return backtest


def pairs(windows):
    fast, slow = np.triu_indices(windows, 1)
    return {"fast": fast + 2, "slow": slow + 2}


def in_one_call(make, warm):
    backtest = make()
    if warm:
        backtest(**pairs(3)).returns()
    return seconds(lambda: backtest(**pairs(101)).returns())


def in_a_sweep(make, warm, windows=101, n_jobs=1):
    from joblib.externals.loky import get_reusable_executor

    backtest = make()
    with tempfile.TemporaryDirectory() as store:
        run = partial(sweep, backtest, n_jobs=n_jobs, progress=False)
        if warm:
            run(pd.DataFrame(pairs(6)))
        elapsed = seconds(run, pd.DataFrame(pairs(windows)), store=store)
    get_reusable_executor().shutdown()
    return elapsed


def bench_sweep():
    for make in (crossovers, signals):
        for warm in (False, True):
            whole, whole_peak = fresh(in_one_call, make, warm)
            swept, swept_peak = fresh(in_a_sweep, make, warm)
            print(
                f"5,050 {make.__name__}, {'warm' if warm else 'first call'}: one call {whole:.2f} s, "
                f"{whole_peak:,.0f} MiB; sweep {swept:.2f} s, {swept_peak:,.0f} MiB; {swept / whole:.2f}x"
            )


def bench_workers():
    for warm in (False, True):
        compare_workers(signals, warm)


def compare_workers(make, warm):
    one, two = (fresh(in_a_sweep, make, warm, 319, n_jobs)[0] for n_jobs in (1, 2))
    print(
        f"50,721 {make.__name__}, {'warm' if warm else 'first call'}: one worker {one:.1f} s, two "
        f"{two:.1f} s; {one / two:.2f}x faster"
    )


def fill(store):
    trials, rng = Trials(store), np.random.default_rng(0)
    dates = pd.date_range("2000", periods=BARS)
    elapsed = 0
    for first in range(100):
        returns = rng.normal(0, 0.01, (2000, BARS)).T
        frame = pd.DataFrame(returns, dates, pd.RangeIndex(2000, name="second"), copy=False)
        elapsed += seconds(trials.add, frame, first=first)
    return elapsed


def forget(store):
    """Drop the files from the page cache."""
    for path in Path(store).rglob("*.arrow"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_with_pandas(store):
    return sum(seconds(pd.read_feather, path) for path in sorted(Path(store).glob("trials/*.arrow")))


def read_bytes(store):
    return sum(seconds(path.read_bytes) for path in sorted(Path(store).glob("trials/*.arrow")))


def audit(store):
    small = Trials()
    small.add(np.random.default_rng(0).normal(0, 0.01, (BARS, 100)))
    small.pbo()  # Loads the kernels.
    return seconds(lambda: Trials(store).pbo())


def bench_store():
    with tempfile.TemporaryDirectory() as store:
        elapsed, peak = fresh(fill, store)
        print(f"200,000 trials x {BARS:,} bars: recorded in {elapsed:.1f} s, {peak:,.0f} MiB")
        for cached in (False, True):
            figures = []
            for task in (read_bytes, read_with_pandas, audit):
                if not cached:
                    forget(store)
                figures.append(fresh(task, store))
            (raw, _), (read, _), (audited, peak) = figures
            print(
                f"{'page cache' if cached else 'disk'}: bytes {raw:.2f} s, pandas {read:.2f} s; audit "
                f"{audited:.2f} s, {peak:,.0f} MiB; {audited / raw:.2f}x bytes, {audited / read:.2f}x pandas"
            )


def loop(width, runs, rounds=10):
    """Plain and recorded stretches alternate, so that both see the same machine."""
    import vectorbt as vbt

    from pbo_vbt.regimes import random_walk

    close, rng = random_walk(BARS), np.random.default_rng(0)

    def stretch(block, count):
        with block:
            for _ in range(count):
                draws = rng.random((BARS, width), np.float32).squeeze()
                vbt.Portfolio.from_signals(close, draws < 0.02, draws > 0.98, fees=0.001).returns()
        gc.collect()

    with tempfile.TemporaryDirectory() as store:
        stretch(record(), 1)
        times = [
            [seconds(stretch, block, runs // rounds) for block in (nullcontext(), record(store))]
            for _ in range(rounds)
        ]
        assert len(Trials(store)) == width * runs
        return *map(sum, zip(*times, strict=True)), len(list(Path(store).glob("trials/*")))


def bench_recorder():
    for width, runs in ((1, 10_000), (200, 100)):
        (plain, recorded, files), _ = fresh(loop, width, runs)
        print(
            f"{runs:,} runs of {width} column(s): plain {plain:.2f} s, recorded {recorded:.2f} s in {files} "
            f"files; {recorded / plain - 1:+.1%}"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("sweep", "workers", "store", "recorder"):
        globals()[f"bench_{name}"]()
