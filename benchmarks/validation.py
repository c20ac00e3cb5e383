"""Time walk-forward and cross-validation beside what they replace. Run: python benchmarks/validation.py

With the argument `luck`, it shows what a walk-forward says of searches without skill.
"""

import itertools
import sys
import timeit
import tracemalloc
from collections.abc import Callable

import numpy as np
import pandas as pd
import vectorbt as vbt
from skfolio.model_selection import CombinatorialPurgedCV

import pbo_vbt
from pbo_vbt import regimes

ROWS, TRAIN, TEST = 2_500, 500, 100
PAIRS = list(itertools.product(range(2, 27), range(30, 110, 2)))
SEARCHES = 300


def seconds(job: Callable[[], object], repeat: int = 3) -> float:
    return min(timeit.repeat(job, number=1, repeat=repeat))


def crossovers(
    close: pd.Series | pd.DataFrame, pairs: list, fees: float = 0.001, **run: bool
) -> vbt.Portfolio:
    fast, slow = (
        vbt.MA.run(close, list(windows), short_name=name, **run)
        for windows, name in zip(zip(*pairs, strict=True), ("fast", "slow"), strict=True)
    )
    entries, exits = fast.ma_crossed_above(slow), fast.ma_crossed_below(slow)
    return vbt.Portfolio.from_signals(close, entries, exits, fees=fees, freq="1D")


def simulate_again(close: pd.Series, pairs: list) -> pd.Series:
    """The usual way: the whole grid on every training window, then each winner on its test window."""
    (train, _), (test, _) = close.vbt.rolling_split(
        n=(ROWS - TRAIN) // TEST, window_len=TRAIN + TEST, set_lens=(TEST,), left_to_right=False
    )
    winners = crossovers(train, pairs).sharpe_ratio().groupby("split_idx").idxmax()
    return crossovers(test, [winner[:2] for winner in winners], per_column=True).sharpe_ratio()


def numpy_loop(values: np.ndarray, splits: list) -> list[float]:
    """For each split, the rank of the trial with the highest Sharpe ratio."""
    ranks = []
    for train, tests in splits:
        inside, outside = (
            half.mean(axis=0) / half.std(axis=0) for half in (values[train], values[np.hstack(tests)])
        )
        ranks.append((outside < outside[inside.argmax()]).mean())
    return ranks


def compare(title: str, ours: float, theirs: float, whose: str) -> None:
    print(
        f"{title}: {ours * 1000:,.1f} ms, against {theirs * 1000:,.0f} ms for {whose}: {theirs / ours:,.0f}x"
    )


def speed() -> None:
    close = regimes.random_walk(ROWS).rename(None)
    result = crossovers(close, PAIRS).pbo()
    found = result.walk_forward(TRAIN, TEST)
    simulate_again(close, PAIRS[:2])  # Compiles.
    compare(
        f"{found.n_splits} windows over {ROWS:,} x {len(PAIRS):,}",
        seconds(lambda: result.walk_forward(TRAIN, TEST), 9),
        seconds(lambda: simulate_again(close, PAIRS), 2),
        "rolling_split",
    )

    returns, splitter = regimes.null(ROWS, len(PAIRS)), CombinatorialPurgedCV(12, 4)
    result, splits = pbo_vbt.pbo(returns), list(splitter.split(returns))
    ready = type("Ready", (), {"split": lambda self, frame: splits})()
    values = np.ascontiguousarray(returns)
    compare(
        "CombinatorialPurgedCV(12, 4), beyond the splitter",
        seconds(lambda: result.cross_validate(ready), 5),
        seconds(lambda: numpy_loop(values, splits), 1),
        "a NumPy loop",
    )

    long = pbo_vbt.pbo(np.random.default_rng(0).normal(0, 0.01, (100_000, 200)))
    jobs = {
        "A step of one row, 2,500 x 1,000": lambda: result.walk_forward(TRAIN, 1),
        "The same with top=0.1": lambda: result.walk_forward(TRAIN, 1, top=0.1),
        "800 windows, 100,000 x 200": lambda: long.walk_forward(20_000, 100),
    }
    for title, job in jobs.items():
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{title}: {seconds(job, 1):.2f} s, {peak / 2**20:,.0f} MiB")


def luck() -> None:
    """Ten years of prices that no rule can time, without fees, and the default walk-forward."""
    dates, pairs = pd.bdate_range("2010", periods=2_520), PAIRS[::11]

    def long_only(drift: float, seed: int) -> vbt.Portfolio:
        shocks = np.random.default_rng(seed).standard_t(5, len(dates)) * 0.01
        return crossovers(pd.Series(100 * np.cumprod(1 + drift / 252 + shocks), dates), pairs, fees=0)

    searches = {
        "independent noise": lambda seed: regimes.null(len(dates), len(pairs), seed),
        "long-only crossovers, no drift": lambda seed: long_only(0.0, seed),
        "long-only crossovers, 15% drift": lambda seed: long_only(0.15, seed),
    }
    table = {}
    for title, search in searches.items():
        found = [pbo_vbt.pbo(search(seed)).walk_forward() for seed in range(SEARCHES)]
        table[title] = {
            "made money": np.mean([each.performance.annual_return > 0 for each in found]),
            "efficiency over 0.5": np.mean([each.efficiency > 0.5 for each in found]),
            "edge_p_value <= 0.05": np.mean([each.edge_p_value <= 0.05 for each in found]),
        }
    print(f"Shares of {SEARCHES} searches of {len(pairs)} trials")
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    luck() if sys.argv[1:] == ["luck"] else speed()
