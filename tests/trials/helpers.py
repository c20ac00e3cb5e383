import multiprocessing
import os
import re
import signal
from contextlib import contextmanager

import numpy as np
import pandas as pd
import vectorbt as vbt


def noise(seed=0, columns=4, bars=64, start="2020-01-01"):
    returns = np.random.default_rng(seed).normal(0, 0.01, (bars, columns))
    return pd.DataFrame(returns, pd.date_range(start, periods=bars), pd.Index(range(columns), name="n"))


def prices(seed=0, bars=160):
    return (100 * (1 + noise(seed, 1, bars)[0]).cumprod()).rename(None)


def simulate(close, seed=0, **options):
    """One run of random signals, with no labels."""
    draws = np.random.default_rng(seed).random(len(close))
    return vbt.Portfolio.from_signals(close, draws < 0.2, draws > 0.8, **options)


def crossover(close, fast, slow, **options):
    fast, slow = vbt.MA.run(close, fast, short_name="fast"), vbt.MA.run(close, slow, short_name="slow")
    return vbt.Portfolio.from_signals(close, fast.ma_above(slow), fast.ma_below(slow), **options)


def hold(size):
    """A task for a worker. It buys on every bar, and gives the sum of its returns."""
    return vbt.Portfolio.from_orders(prices(), size).returns().sum()


def follow_advice(error, trials):
    """Run the call of `exclude` that an error gives."""
    return eval(re.search(r"trials\.exclude\((range\(.*?\)|[\d, ])*\)", str(error))[0], {"trials": trials})


def waves(a, b):
    """A backtest that needs no vectorbt."""
    return pd.DataFrame(np.sin(np.arange(1, 65)[:, None] * (a + b / 101)) / 100)


def dying(marker):
    """As `waves`, but the first process to reach the middle of the grid is killed."""

    def backtest(a, b):
        if (a[0], b[0]) == (4, 0) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return waves(a, b)

    return backtest


def assert_same_audit(result, expected):
    assert (result.pbo, result.best, result.n_trials) == (expected.pbo, expected.best, expected.n_trials)
    assert (result.is_score, result.oos_score) == (expected.is_score, expected.oos_score)
    assert str(result.screening) == str(expected.screening)
    np.testing.assert_array_equal(result.logits, expected.logits)


@contextmanager
def process(function, *arguments):
    """Call `function(pipe, *arguments)` in a process, which is killed at the end if it still runs."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pbo_vbt"])  # Loads vectorbt once for all processes.
    ours, theirs = context.Pipe()
    child = context.Process(target=function, args=(theirs, *arguments))
    with theirs:
        child.start()
    try:
        yield child, ours
    finally:
        child.kill()
        child.join()
        ours.close()
