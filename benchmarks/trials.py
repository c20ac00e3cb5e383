"""Time and memory of the recorder, the store and sweeps. Linux only.

    python benchmarks/trials.py [sweep] [workers] [store] [recorder] [--quick] [--scale SHARE]

It takes about an hour. With --quick, about 3 minutes: each part runs once, with fewer points and runs,
and gives wall time, CPU time and peak memory. That is for comparing two versions, each put on PYTHONPATH in
turn. --scale shrinks the quick parts further.

Every figure comes from a fresh process. Scratch files, 4 GB for `store`, go under TMPDIR and are removed.
A "first call" pays for starting workers and for vectorbt's compiling; a "warm" one follows a small grid.
Whatever is compared takes turns, so that a drift in the machine's speed cancels. Ratios are of the totals.
"""

import argparse
import gc
import math
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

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


def in_turns(*tasks, rounds=2):
    """The results of each task, from running them forwards and backwards in turn."""
    results = [[] for _ in tasks]
    for number in range(rounds):
        for i in range(len(tasks))[:: (-1) ** number]:
            results[i].append(tasks[i]())
    return results


class Runs(NamedTuple):
    """The seconds of each turn, and the highest peak in MiB."""

    times: tuple[float, ...]
    peak: float

    def __str__(self):
        return ", ".join(f"{elapsed:.2f}" for elapsed in self.times) + " s"

    def __truediv__(self, other):
        return sum(self.times) / sum(other.times)


def compare(*calls, rounds=2):
    """Time each (function, *args) in fresh processes."""
    turns = in_turns(*(partial(fresh, *call) for call in calls), rounds=rounds)
    return [Runs(tuple(elapsed for elapsed, _ in runs), max(peak for _, peak in runs)) for runs in turns]


def crossovers():
    """The package's own example, on `from_orders`, whose compiled code vectorbt keeps on disk."""
    from pbo_vbt.regimes import crossover_portfolio, random_walk

    return partial(crossover_portfolio, random_walk(BARS))


def signals():
    """The crossover as vectorbt's manual writes it, on `from_signals`, which every process compiles."""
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


def time_sweep(backtest, grid, n_jobs):
    from joblib.externals.loky import get_reusable_executor

    with tempfile.TemporaryDirectory() as store:
        elapsed = seconds(sweep, backtest, grid, store=store, n_jobs=n_jobs, progress=False)
    get_reusable_executor().shutdown()
    return elapsed


def in_a_sweep(make, warm, windows=101, n_jobs=1):
    backtest = make()
    if warm:
        sweep(backtest, pd.DataFrame(pairs(6)), n_jobs=n_jobs, progress=False)
    return time_sweep(backtest, pd.DataFrame(pairs(windows)), n_jobs)


def outrunning_the_disk():
    bars = np.random.default_rng(0).normal(0, 0.01, BARS)
    return time_sweep(lambda size: np.outer(size, bars).T, {"size": np.linspace(1, 2, 200_000)}, 2)


def bench_sweep():
    for make in (crossovers, signals):
        for warm in (False, True):
            whole, swept = compare((in_one_call, make, warm), (in_a_sweep, make, warm))
            print(
                f"5,050 {make.__name__}, {'warm' if warm else 'first call'}: one call {whole}, "
                f"{whole.peak:,.0f} MiB; sweep {swept}, {swept.peak:,.0f} MiB; {swept / whole:.2f}x"
            )


def bench_workers():
    for make, warm in product((crossovers, signals), (False, True)):
        one, two = compare(*((in_a_sweep, make, warm, 319, n_jobs) for n_jobs in (1, 2)), rounds=4)
        print(
            f"50,721 {make.__name__}, {'warm' if warm else 'first call'}: one worker {one}, two {two}; "
            f"{one / two:.2f}x faster"
        )
    elapsed, peak = fresh(outrunning_the_disk)
    print(f"200,000 trials that cost nothing, two workers: {elapsed:.1f} s, {peak:,.0f} MiB in the driver")


def fill(store, runs=100):
    trials, rng = Trials(store), np.random.default_rng(0)
    dates = pd.date_range("2000", periods=BARS)
    elapsed = 0
    for first in range(runs):
        returns = rng.normal(0, 0.01, (2000, BARS)).T
        frame = pd.DataFrame(returns, dates, pd.RangeIndex(2000, name="second"), copy=False)
        elapsed += seconds(trials.add, frame, first=first)
    return elapsed


def reading(task, store, cached):
    if not cached:
        for path in Path(store).rglob("*.arrow"):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return task(store)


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
            tasks = read_bytes, read_with_pandas, audit
            raw, read, audited = compare(*((reading, task, store, cached) for task in tasks))
            print(
                f"{'page cache' if cached else 'disk'}: bytes {raw}, pandas {read}; audit {audited}, "
                f"{audited.peak:,.0f} MiB; {audited / raw:.2f}x bytes, {audited / read:.2f}x pandas"
            )


def loop(width, runs, rounds):
    """The seconds of each turn of a loop: plain, recorded to a path, and recorded in memory."""
    import vectorbt as vbt

    from pbo_vbt.regimes import random_walk

    close, rng = random_walk(BARS), np.random.default_rng(0)

    def stretch(block, count):
        with block():
            for _ in range(count):
                draws = rng.random((BARS, width), np.float32).squeeze()
                vbt.Portfolio.from_signals(close, draws < 0.02, draws > 0.98, fees=0.001).returns()

    def turn(block):
        gc.collect()  # Not timed: the same pause on both sides would shrink the overhead.
        return seconds(stretch, block, runs // rounds)

    with tempfile.TemporaryDirectory() as store:
        stretch(record, 1)
        studies = Trials(store), Trials()
        blocks = nullcontext, *(partial(record, trials) for trials in studies)
        times = in_turns(*(partial(turn, block) for block in blocks), rounds=rounds)
        assert [len(trials) for trials in studies] == [width * runs] * 2
        return np.array(times)


def overhead(recorded, plain):
    """The share that recording adds, with the standard error over the turns."""
    ratios = recorded / plain
    return f"{recorded.sum() / plain.sum() - 1:+.1%} +- {ratios.std(ddof=1) / len(ratios) ** 0.5:.1%}"


def bench_recorder():
    for width, runs, rounds in ((1, 10_000, 40), (10, 4800, 24), (50, 2400, 24), (200, 600, 24)):
        (plain, on_disk, in_memory), _ = fresh(loop, width, runs, rounds)
        print(
            f"{runs:,} runs of {width} column(s): plain {plain.sum():.1f} s; to a path "
            f"{overhead(on_disk, plain)}; in memory {overhead(in_memory, plain)}"
        )


def cpu_seconds():
    """Of this process and of the workers that have ended."""
    return sum(os.times()[:4])


def timed_sweep(make, windows, n_jobs):
    """A first call, as most sweeps are."""
    backtest, start = make(), cpu_seconds()
    return time_sweep(backtest, pd.DataFrame(pairs(windows)), n_jobs), cpu_seconds() - start


def timed(function, *args):
    start = cpu_seconds()
    return function(*args), cpu_seconds() - start


def timed_loops(scale):
    sizes = (1, 600), (50, 150)
    return [(width, *loop(width, 6 * max(1, int(scale * runs / 6)), 6)) for width, runs in sizes]


def report(title, function, *args):
    (wall, cpu), peak = fresh(function, *args)
    print(f"{title}: {wall:.1f} s, {cpu:.1f} s of CPU, {peak:,.0f} MiB", flush=True)


def quick_sweep(scale):
    windows = round(101 * scale**0.5)
    for make in (crossovers, signals):
        report(f"sweep of {math.comb(windows, 2):,} {make.__name__}", timed_sweep, make, windows, 1)


def quick_workers(scale):
    windows = round(225 * scale**0.5)
    report(f"sweep of {math.comb(windows, 2):,} signals on two workers", timed_sweep, signals, windows, 2)


def quick_store(scale):
    runs = max(1, round(100 * scale))
    with tempfile.TemporaryDirectory() as store:
        report(f"adding {2000 * runs:,} trials", timed, fill, store, runs)
        for _ in range(2):  # The first may compile the kernels.
            report("auditing them", timed, audit, store)


def quick_recorder(scale):
    loops, peak = fresh(timed_loops, scale)
    for width, plain, on_disk, in_memory in loops:
        print(
            f"runs of {width} column(s): plain {plain.sum():.1f} s; to a path {overhead(on_disk, plain)}; in "
            f"memory {overhead(in_memory, plain)}; {peak:,.0f} MiB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["sweep", "workers", "store", "recorder"])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    for name in arguments.parts:
        if arguments.quick:
            globals()[f"quick_{name}"](arguments.scale)
        else:
            globals()[f"bench_{name}"]()
