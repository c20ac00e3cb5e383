"""Time `df.pbo()` beside phacker (C++ with OpenMP), on all cores, and check that the answers agree.

pip install ".[bench]"
python benchmarks/speed.py [sharpe] [metrics] [interfaces] [startup] [memory] [a metric's name]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings

import numba
import numpy as np
import pandas as pd
import vectorbt as vbt
from arch.data import nasdaq, sp500
from phacker.cscv import cscv as phacker
from scipy.special import ndtr

import pbo_vbt

PAUSE = 0.05  # OpenMP threads spin for a while after their work, on the cores that the next call needs.


def seconds(call, repeats=1):
    """The median time of a call, and what it gave."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def race(ours, theirs, rounds=15, repeats=7):
    """Take turns, so that both meet the same machine. Gives the median time of each, and their answers."""
    ours()
    turns = []
    for _ in range(rounds):
        time.sleep(PAUSE)
        turns.append((seconds(ours, repeats), seconds(theirs)))
    return [(statistics.median(t for t, _ in side), side[0][1]) for side in zip(*turns, strict=True)]


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles):
    print()
    show(*titles)
    show(*["---"] * len(titles))


def ms(time_taken):
    return f"{time_taken * 1e3:,.{0 if time_taken > 0.1 else 1}f} ms"


def noise(n_rows, n_trials):
    return np.random.default_rng(0).normal(0, 0.01, (n_rows, n_trials))


def crossovers(close, windows, **kwargs):
    fast, slow = vbt.MA.run_combs(close, windows, r=2, short_names=["fast", "slow"])
    entries, exits = fast.ma_crossed_above(slow), fast.ma_crossed_below(slow)
    return vbt.Portfolio.from_signals(close, entries, exits, fees=0.001, freq="1D", **kwargs)


def real_grid(n_rows, windows, **kwargs):
    return crossovers(sp500.load()["Close"][-n_rows:], windows, **kwargs).returns()


def rsi_grid():
    """Many of its trials trade seldom, which suits our shortcuts least."""
    close = nasdaq.load()["Close"][-4000:]
    rsi = vbt.RSI.run(close, np.arange(5, 25)).rsi.to_numpy()
    windows, lows, highs = np.reshape(np.meshgrid(range(20), range(20, 48, 4), range(52, 80, 4)), (3, -1))
    entries, exits = rsi[:, windows] < lows, rsi[:, windows] > highs
    return vbt.Portfolio.from_signals(close, entries, exits, fees=0.001).returns()


def sharpe():
    header(
        "returns",
        "rows x trials",
        "S",
        "order",
        "pbo_vbt",
        "phacker",
        "ratio",
        "with logits",
        "PBO differs by",
    )
    sizes = [(1000, 200, 16), (2000, 1000, 16), (2500, 10_000, 16), (2000, 200, 20), (100_000, 200, 16)]
    untuned = [(1260, 3001, 14), (3780, 613, 18), (5040, 4950, 16), (504, 50, 16)]
    cases = [("noise", lambda t=t, n=n: pd.DataFrame(noise(t, n)), S) for t, n, S in sizes + untuned]
    cases += [
        ("S&P 500, long", lambda: real_grid(2500, np.arange(4, 188, 4)), 16),
        ("S&P 500, long and short", lambda: real_grid(3500, np.arange(3, 213, 3), direction="both"), 16),
        ("Nasdaq, RSI thresholds", rsi_grid, 16),
    ]
    for name, make, S in cases:
        base = make()
        for order in "FC":
            values = np.asarray(base, order=order)
            frame = pd.DataFrame(values, base.index, base.columns, copy=False)
            # phacker does not screen, so it gets the rows and trials that screening leaves.
            even = np.asarray(frame.pbo(S=S).returns(), order=order)
            (ours, answer), (theirs, expected) = race(
                lambda frame=frame, S=S: frame.pbo(S=S).pbo, lambda even=even, S=S: phacker(even, S)[0]
            )
            with_logits, _ = seconds(lambda frame=frame, S=S: frame.pbo(S=S).logits, 7)
            ratios = f"{theirs / ours:.1f}x", f"{theirs / with_logits:.1f}x"
            shape = f"{len(frame):,} x {frame.shape[1]:,}"
            show(name, shape, S, order, ms(ours), ms(theirs), *ratios, f"{abs(answer - expected):.1g}")


def drawdown(x):
    equity = np.cumprod(1 + x, axis=0)
    return (equity / np.maximum(np.maximum.accumulate(equity), 1)).min(axis=0) - 1


def psr(x):
    centred = x - x.mean(axis=0)
    squares = centred * centred
    variance = squares.mean(axis=0)
    ratio = x.mean(axis=0) / np.sqrt(variance * len(x) / (len(x) - 1))
    skew, kurtosis = (
        (squares * centred).mean(axis=0) / variance**1.5,
        (squares * squares).mean(axis=0) / variance**2,
    )
    return ndtr(ratio * np.sqrt((len(x) - 1) / (1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2)))


def information_ratio(x):
    active = x[:, :-1] - x[:, -1:]
    return active.mean(axis=0) / active.std(axis=0, ddof=1)


def alpha(x):
    market, means = x[:, -1] - x[:, -1].mean(), x.mean(axis=0)
    return (means - market @ x / (market @ market) * means[-1])[:-1]


FORMULAS = {
    "sortino": lambda x: x.mean(axis=0) / np.sqrt((np.minimum(x, 0) ** 2).mean(axis=0)),
    "omega": lambda x: np.maximum(x, 0).sum(axis=0) / -np.minimum(x, 0).sum(axis=0),
    "mean": lambda x: x.mean(axis=0),
    "total_return": lambda x: (1 + x).prod(axis=0) - 1,
    "psr": psr,
    "information_ratio": information_ratio,
    "alpha": alpha,
    "max_drawdown": drawdown,
    "calmar": lambda x: ((1 + x).prod(axis=0) ** (1 / len(x)) - 1) / -drawdown(x),
}


def metrics(*names):
    header("metric, 1,000 x 200", "pbo_vbt", "phacker with the NumPy formula", "ratio", "PBO differs by")
    values = noise(1000, 201)
    frame, market = pd.DataFrame(values[:, :200]), values[:, 200]
    for name in names or FORMULAS:
        relative = name in ("information_ratio", "alpha")
        options = {"metric": name, "benchmark": market if relative else None}
        # phacker passes a metric nothing but the matrix, so the benchmark rides along as its last column.
        matrix = np.ascontiguousarray(values[8:, : 200 + relative])
        (ours, answer), (theirs, (_, logits)) = race(
            lambda options=options: frame.pbo(**options).pbo,
            lambda matrix=matrix, name=name: phacker(matrix, 16, FORMULAS[name]),
            rounds=3,
            repeats=101,
        )
        expected = np.mean((matrix.shape[1] + 1) / (1 + np.exp(-logits)) <= 100.5)
        show(name, ms(ours), f"{theirs:.1f} s", f"{theirs / ours:,.0f}x", f"{abs(answer - expected):.1g}")


def interfaces():
    header("call", "time", "beside", "its time", "ratio")
    frame = pd.DataFrame(noise(2000, 1000))
    (ours, _), (theirs, _) = race(lambda: frame.pbo().stats(), lambda: phacker(frame.to_numpy()), repeats=1)
    show(
        "`df.pbo().stats()`, 2,000 x 1,000",
        ms(ours),
        "phacker's bare number",
        ms(theirs),
        f"{ours / theirs:.2f}",
    )

    close = sp500.load()["Close"][-2500:]
    assets = pd.DataFrame(
        {symbol: np.roll(close.pct_change().fillna(0), 500 * i) for i, symbol in enumerate("ABCD")}
    )
    assets = (1 + assets.set_axis(close.index)).cumprod().rename_axis(columns="symbol")
    grids = {
        "45 trials": crossovers(close, np.arange(10, 110, 10)),
        "1,035 trials": crossovers(close, np.arange(4, 188, 4)),
        "4 assets x 190 trials": crossovers(assets, np.arange(5, 205, 10)),
    }
    warnings.simplefilter("ignore")
    for name, pf in grids.items():
        pf.copy().stats(), pf.copy().returns_stats()
        returns, _ = seconds(lambda pf=pf: pf.copy().returns(), 3)
        pf.returns()
        ours, _ = seconds(lambda pf=pf: pf.pbo().pbo, 9)
        show(f"`pf.pbo()`, {name}", ms(ours), "`pf.returns()`", ms(returns), f"{ours / returns:.3f}")
        for method in ("stats", "returns_stats"):
            rest, added = stats_times(pf, method)
            show(
                f"PBO rows of `pf.{method}()`, {name}",
                ms(added),
                "its other rows",
                ms(rest),
                f"{added / rest:.3f}",
            )

    header("`df.pbo()`, 1,000 x 200", "time")
    frame = pd.DataFrame(noise(1000, 200))
    calls = {
        "default": {},
        "embargo=5": {"embargo": 5},
        "S=24": {"S": 24},
        "S=64, 20,000 splits": {"S": 64},
        "an `@njit` metric": {"metric": numba.njit(lambda x: x.mean() / x.std())},
        "a Python metric, S=10": {"metric": lambda x: x.mean() / x.std(), "S": 10},
    }
    for name, options in calls.items():
        frame.iloc[:, :2].pbo(**options)
        show(
            name,
            ms(seconds(lambda options=options: frame.pbo(**options), 1 if "metric" in options else 5)[0]),
        )


def stats_times(pf, method):
    """A fresh Portfolio's table without our rows, and what they then add."""
    turns = []
    for _ in range(3):
        stats = getattr(pf.copy(), method)
        rest, _ = seconds(lambda stats=stats: stats(metrics="all"))
        nothing, _ = seconds(lambda stats=stats: stats(metrics="all", tags="pbo"))
        turns.append((rest, seconds(lambda stats=stats: stats(tags="pbo"))[0] - nothing))
    return np.median(turns, axis=0)


def in_new_process(n_rows, n_trials, calls, **environment):
    """The time of the last of some calls, and the peak memory on top of the input, in MiB. Linux only."""
    script = f"""
import re, time, numpy as np, pandas as pd, pbo_vbt
values = np.empty(({n_trials}, {n_rows}))
np.random.default_rng(0).standard_normal(out=values)
frame = pd.DataFrame(values.T, copy=False)
status = lambda field: int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
before = status("VmRSS")
for _ in range({calls}):
    start = time.perf_counter()
    frame.pbo().pbo
print(time.perf_counter() - start, (status("VmHWM") - before) / 1024)
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment, text=True)
    return map(float, output.split())


def startup():
    header("first call of a process, 2,000 x 1,000", "time")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("nothing compiled", "compiled code on disk"):
            show(name, f"{next(in_new_process(2000, 1000, 1, NUMBA_CACHE_DIR=cache)):.2f} s")


def memory():
    header("rows x trials", "time", "per 1,000 trials", "peak memory on top of the input")
    pbo_vbt.pbo(noise(100, 10))
    for n_trials in (10_000, 30_000, 100_000):
        took, peak = in_new_process(2500, n_trials, 2)
        show(f"2,500 x {n_trials:,}", ms(took), ms(took / n_trials * 1000), f"{peak:.0f} MiB")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (sharpe, metrics, interfaces, startup, memory)}
    for word in sys.argv[1:] or PARTS:
        PARTS[word]() if word in PARTS else metrics(word)
