import numpy as np
import pandas as pd
import pytest

from pbo_vbt import DataError
from tests.naive import noise

DATES = pd.bdate_range("2020", periods=320, name="date")
COMMON = pd.DataFrame(noise(0, 320, 8), DATES)
BOOKS = {"X": COMMON + noise(1, 320, 8) / 2, "Y": (COMMON + noise(2, 320, 8) / 2).drop(DATES[[0, 1, 50]])}
STACKED = pd.concat(BOOKS, names=["name"])


@pytest.mark.parametrize(
    "frame",
    [
        STACKED,
        STACKED.swaplevel().sort_index(),
        STACKED.rename(index=str, level="date").rename_axis([None, None]),
    ],
)
def test_each_ticker_in_the_rows_is_its_own_search(frame):
    result = frame.pbo(S=8)
    assert list(result) == ["X", "Y"]
    for name, alone in BOOKS.items():
        np.testing.assert_array_equal(result[name].logits, alone.pbo(S=8).logits)


def test_the_benchmark_may_be_stacked_too():
    result = STACKED.pbo(8, "alpha", benchmark=STACKED.mean(axis=1))
    alone = BOOKS["Y"].pbo(8, "alpha", benchmark=BOOKS["Y"].mean(axis=1))
    np.testing.assert_allclose(result["Y"].scores.out_of_sample, alone.scores.out_of_sample)


def test_a_benchmark_column_is_stacked_with_the_trials():
    held = STACKED.mean(axis=1)
    expected = STACKED.pbo(8, benchmark=held).to_dict()
    assert STACKED.assign(benchmark=held).pbo(8).to_dict() == expected
    assert expected["groups"][0]["n_trials"] == 8


def test_one_stacked_column_holds_the_trials():
    assert COMMON.stack().pbo().pbo == COMMON.stack().to_frame("return").pbo().pbo == COMMON.pbo().pbo


def test_levels_that_only_describe_the_bar_leave_one_history():
    assert COMMON.set_index([DATES.year, DATES]).pbo().to_dict() == COMMON.pbo().to_dict()
    hours = pd.MultiIndex.from_product([DATES[:40], range(9, 17)], names=["date", "hour"])
    assert COMMON.set_axis(hours).pbo().pbo == COMMON.pbo().pbo


def test_a_repeated_row_is_refused():
    with pytest.raises(DataError, match="appears more than once"):
        pd.concat([STACKED, STACKED.tail(1)]).pbo()
