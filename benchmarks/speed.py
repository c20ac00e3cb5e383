"""Time `df.pbo()` beside phacker (C++ with OpenMP), on all cores, and check that the answers agree.

pip install ".[bench]"
python benchmarks/speed.py [sharpe] [metrics] [rules] [interfaces] [startup] [memory]
"""

import gc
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

import pbo_vbt

PAUSE = (
    0.15  # OpenMP and BLAS threads spin for a while after their work, on the cores that the next call needs.
)


def seconds(call, repeats=1):
    """The median time of a call, and what it gave."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def race(*calls, rounds=9, repeats=3):
    """Take turns, so that all meet the same machine. Gives the median time of each, and its answer."""
    calls[0]()
    turns = []
    for _ in range(rounds):
        for call in calls:
            gc.collect()  # Portfolios live until then, and a call that needs new memory is slower.
            time.sleep(PAUSE)
            turns.append(seconds(call, repeats))
    each = (turns[i :: len(calls)] for i in range(len(calls)))
    return [(statistics.median(t for t, _ in side), side[0][1]) for side in each]


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles):
    print()
    show(*titles)
    show(*["---"] * len(titles))


def ms(time_taken):
    return f"{time_taken * 1e3:,.{0 if time_taken > 0.1 else 1}f} ms"


def noise(n_rows, n_trials, order="F"):
    """Column-major by default, as `pf.returns()` is."""
    values = np.random.default_rng(0).normal(0, 0.01, (n_rows, n_trials))
    return pd.DataFrame(np.asarray(values, order=order), copy=False)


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


def beside_phacker(frame, S=16, rounds=9, **options):
    """The times of the whole report, of our bare number and of phacker's, and how far the two PBOs differ."""
    # phacker does not screen, so it gets the rows and trials that screening leaves, in our memory order.
    order = "F" if frame.to_numpy().flags.f_contiguous else "C"
    even = np.asarray(frame.pbo(S=S, by=False).returns(), order=order)
    (report, _), (bare, answer), (theirs, expected) = race(
        lambda: frame.pbo(S=S, **options).stats(),
        lambda: frame.pbo(S=S, **options).pbo,
        lambda: phacker(even, S)[0],
        rounds=rounds,
    )
    times = ms(theirs), ms(report), f"{theirs / report:.1f}x", ms(bare), f"{theirs / bare:.1f}x"
    return times, abs(answer - expected)


BESIDE = "phacker's number", "our whole report", "faster", "our bare number", "faster"


def sharpe():
    header("returns", "rows x trials", "S", *BESIDE, "PBO differs by")
    sizes = [(1000, 200, 16), (2000, 1000, 16), (2500, 10_000, 16)]
    sizes += [(504, 50, 16), (1260, 3001, 14), (3780, 613, 18), (5040, 4950, 16), (100_000, 200, 16)]
    cases = [("noise", lambda t=t, n=n: noise(t, n), S) for t, n, S in sizes]
    cases += [
        ("noise, row-major", lambda: noise(2000, 1000, "C"), 16),
        ("S&P 500 crossovers", lambda: real_grid(1000, np.arange(5, 110, 5)), 16),
        ("S&P 500 crossovers", lambda: real_grid(2500, np.arange(4, 188, 4)), 16),
        ("the same, long and short", lambda: real_grid(2500, np.arange(2, 286, 2), direction="both"), 16),
        ("Nasdaq RSI thresholds", rsi_grid, 16),
    ]
    for name, make, S in cases:
        frame = make()
        times, difference = beside_phacker(frame, S)
        show(name, f"{len(frame):,} x {frame.shape[1]:,}", S, *times, f"{difference:.1g}")


def metrics():
    """phacker's time is that of its Sharpe ratio: it scores any other metric in a Python loop."""
    header("2,000 x 1,000", *BESIDE)
    frame, market = noise(2000, 1000), noise(2000, 1)[0]
    for name in ("sortino", "omega", "total_return", "psr", "alpha", "max_drawdown", "calmar"):
        benchmark = market if name == "alpha" else None
        show(name, *beside_phacker(frame, rounds=3, metric=name, benchmark=benchmark)[0])

    header("gain to pain, 1,000 x 200", "bare number", "faster")
    frame = noise(1000, 200)
    own = pbo_vbt.Metric(lambda r: (r, np.maximum(-r, 0)), lambda n, total, pain: total / pain)
    function = numba.njit(lambda r: r.sum() / np.maximum(-r, 0).sum())
    frame.iloc[:, :2].pbo(metric=function)
    slow, expected = seconds(lambda: frame.pbo(metric=function).pbo, 3)
    ((quick, answer),) = race(lambda: frame.pbo(metric=own).pbo)
    assert answer == expected
    show("an `@njit` function", ms(slow), "")
    show("a `Metric`", ms(quick), f"{slow / quick:.0f}x")


def rules():
    header("2,000 x 1,000", *BESIDE)
    labels = pd.MultiIndex.from_product([range(25), range(10), range(4)], names=["a", "b", "symbol"])
    frame, trading = noise(2000, 1000).set_axis(labels, axis=1), real_grid(2000, np.arange(4, 188, 4))
    across, bounded, plateau = (
        {"across": "symbol"},
        {"require": {"max_drawdown": -0.4}},
        {"select": "plateau"},
    )
    cases = [(frame, options) for options in (across, bounded, plateau, across | bounded | plateau)]
    for returns, options in [*cases, (trading, {"require": {"trades": 20}}), (trading, {"metric": "sqn"})]:
        name = ", ".join(f"`{option}={value!r}`" for option, value in options.items())
        show(name, *beside_phacker(returns, rounds=3, by=False, **options)[0])


def interfaces():
    header("call", "time", "beside", "its time", "ratio")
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
        pf.copy().stats()
        returns, _ = seconds(lambda pf=pf: pf.copy().returns(), 3)
        pf.returns()
        ours, _ = seconds(lambda pf=pf: repr(pf.pbo()), 9)
        show(f"`print(pf.pbo())`, {name}", ms(ours), "`pf.returns()`", ms(returns), f"{ours / returns:.3f}")
        (rest, _), (whole, _) = race(
            lambda pf=pf: pf.copy().stats(metrics=list(pf.metrics)),
            lambda pf=pf: pf.copy().stats(),
            rounds=3,
            repeats=1,
        )
        show(f"`pf.stats()`, {name}", ms(whole), "without our rows", ms(rest), f"{whole / rest:.2f}")

    header("`print(df.pbo())`", "time")
    frame, many = noise(1000, 200), noise(1000, 50_000)
    many.columns = pd.MultiIndex.from_product([range(500), range(100)], names=["symbol", "trial"])
    calls = {
        "1,000 x 200": (frame, {}),
        "the same, S=24": (frame, {"S": 24}),
        "the same, S=64": (frame, {"S": 64}),
        "500 groups of 1,000 x 100": (many, {"by": "symbol"}),
    }
    for name, (returns, options) in calls.items():
        show(name, ms(seconds(lambda returns=returns, options=options: repr(returns.pbo(**options)), 3)[0]))


def in_new_process(n_rows, n_trials, calls, figure="pbo", **environment):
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
    frame.pbo().{figure}
print(time.perf_counter() - start, (status("VmHWM") - before) / 1024)
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment, text=True)
    return map(float, output.split())


def startup():
    header("first call of a process, 2,000 x 1,000", "nothing compiled", "compiled code on disk")
    for name, figure in (("bare number", "pbo"), ("whole report", "stats()")):
        with tempfile.TemporaryDirectory() as cache:
            show(
                name,
                *(
                    f"{next(in_new_process(2000, 1000, 1, figure, NUMBA_CACHE_DIR=cache)):.2f} s"
                    for _ in range(2)
                ),
            )


def memory():
    header("rows x trials", "figure", "time", "peak memory on top of the input")
    pbo_vbt.pbo(noise(100, 10)).stats()
    for n_trials in (10_000, 100_000):
        for name, figure in (("bare number", "pbo"), ("whole report", "stats()")):
            took, peak = in_new_process(2500, n_trials, 2, figure)
            show(f"2,500 x {n_trials:,}", name, ms(took), f"{peak:.0f} MiB")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (sharpe, metrics, rules, interfaces, startup, memory)}
    for word in sys.argv[1:] or PARTS:
        PARTS[word]()
