import numpy as np
import pandas as pd
import pytest

from pbo_vbt import DataError, OptionError
from tests.naive import noise

DATES = pd.bdate_range("2020", periods=400)
MARKET = pd.Series(noise(1, 400, 1)[:, 0], DATES)
RETURNS = pd.DataFrame(noise(0, 400, 8), DATES).add(MARKET, axis=0)[40:360]


def scores(benchmark, returns=RETURNS):
    return returns.pbo(8, "information_ratio", benchmark=benchmark).scores.out_of_sample


def test_a_benchmark_is_aligned_by_index():
    expected = scores(MARKET[40:360].to_numpy())
    np.testing.assert_array_equal(scores(MARKET), expected)
    np.testing.assert_array_equal(scores(MARKET[::-1].to_frame(), RETURNS[::-1]), expected)


def test_the_first_nan_of_pct_change_is_no_return():
    market = MARKET[40:360]
    first = market.index == market.index[0]
    np.testing.assert_array_equal(scores(market.mask(first)), scores(market.mask(first, 0)))


@pytest.mark.parametrize(
    ("benchmark", "error", "message"),
    [
        (MARKET.drop(DATES[100]), DataError, "no return for 1 of the 320 scored rows, first at 2020-05-20"),
        (MARKET.tz_localize("UTC"), DataError, "time zone"),
        ((1 + MARKET).cumprod(), DataError, "looks like prices"),
        (MARKET.mask(DATES[99] == DATES, -99.99), DataError, "benchmark is -99.99 at 2020-05-19"),
        (MARKET.to_numpy(), OptionError, "one return for each of the 320 rows"),
        (pd.concat([MARKET, MARKET], axis=1), OptionError, "one series"),
        (pd.concat([MARKET, MARKET]), OptionError, "without repeats"),
    ],
)
def test_refusal(benchmark, error, message):
    with pytest.raises(error, match=message):
        scores(benchmark)


def test_a_column_headed_benchmark_is_no_trial():
    expected = scores(MARKET)
    flat = RETURNS.assign(Benchmark=MARKET)
    np.testing.assert_array_equal(scores(None, flat), expected)
    labels = pd.MultiIndex.from_tuples([("benchmark", ""), *((i, 2 * i) for i in range(8))], names=["a", "b"])
    result = flat.iloc[:, [8, *range(8)]].set_axis(labels, axis=1).pbo(8, "information_ratio")
    np.testing.assert_array_equal(result.scores.out_of_sample, expected)
    assert [dtype.kind for dtype in result.labels.dtypes] == ["i", "i"]
