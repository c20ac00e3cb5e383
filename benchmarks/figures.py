"""Size and time of `result.plot()` on very large searches. Run: python benchmarks/figures.py"""

import time

import pandas as pd

from pbo_vbt import pbo, regimes

# Rows, values of each of two parameters, and S.
SEARCHES = [(1_000, (10, 17), 16), (1_000, (10, 17), 24), (256, (250, 400), 16), (100_000, (10, 17), 16)]


def main() -> None:
    pbo(regimes.null(64, 4), S=4).plot()
    print(f"{'rows':>8} {'trials':>8} {'splits':>10} {'first plot':>11} {'next plot':>10} {'JSON':>8}")
    for rows, (fast, slow), S in SEARCHES:
        labels = pd.MultiIndex.from_product([range(fast), range(slow)], names=["fast", "slow"])
        result = pbo(regimes.null(rows, len(labels)).set_axis(labels, axis=1), S=S)
        seconds = []
        for _ in range(2):  # The first also pays for the null and for dominance, which the result keeps.
            start = time.perf_counter()
            size = len(result.plot().to_json())
            seconds.append(time.perf_counter() - start)
        print(
            f"{rows:8,} {len(labels):8,} {result.n_splits:10,} "
            f"{seconds[0]:9.2f} s {seconds[1]:8.2f} s {size / 1000:5.0f} kB"
        )


if __name__ == "__main__":
    main()
