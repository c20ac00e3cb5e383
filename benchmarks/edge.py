"""Time the edge test beside `arch.bootstrap.SPA` with its defaults, at 2,000 rows and 1,000 trials.

pip install ".[bench]"
python benchmarks/edge.py
"""

import statistics
import time

import numpy as np
from arch.bootstrap import SPA

from pbo_vbt import regimes


def timed(call, *arguments):
    start = time.perf_counter()
    answer = call(*arguments)
    return time.perf_counter() - start, answer


def hansen(returns):
    test = SPA(np.zeros(len(returns)), -returns.to_numpy(), seed=0)  # It compares losses.
    test.compute()
    return test.pvalues["consistent"]


def ours(returns):
    """The median time of `edge_p_value` on a new result, with its pass over the returns."""
    results = (returns.pbo() for _ in range(21))
    times, answers = zip(*(timed(getattr, result, "edge_p_value") for result in results), strict=True)
    return statistics.median(times), answers[0]


if __name__ == "__main__":
    print("| search | `edge_p_value` | SPA | time | SPA's time | ratio |\n|---|--:|--:|--:|--:|--:|")
    for title, edge in (("no skill", 0), ("20 trials with skill", 0.15)):
        returns = regimes.planted(edge, n_obs=2000, n_trials=1000)
        (our_time, our_p), (their_time, their_p) = ours(returns), timed(hansen, returns)
        print(
            f"| {title} | {our_p:.3f} | {their_p:.3f} | {our_time * 1e3:.1f} ms | {their_time:.1f} s "
            f"| {their_time / our_time:,.0f}x |",
            flush=True,
        )
