import numpy as np
import pandas as pd
import pytest

from pbo_vbt import DataError
from tests.naive import noise

MONTHS = pd.DataFrame(400 * noise(0, 240, 10), pd.date_range("2000", periods=240, freq="ME"))


@pytest.mark.parametrize(
    ("value", "scale"), [(-99.99, 1), (-999, 1), (9999, 1), (-99.99, 0.01), (-0.9999, 0.01)]
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_placeholder_for_missing_data_is_named(value, scale, dtype):
    frame = MONTHS * scale
    frame.iloc[:3, 4] = value
    with pytest.raises(DataError, match=rf"trial \[4\] is {value} at 2000-01-31.* missing data"):
        frame.astype(dtype).pbo()
    assert frame.pbo(screen=False).n_trials == 10


def test_a_loss_of_99_among_others_like_it_is_scored():
    assert (MONTHS * 20).round().clip(-99, 99).pbo().n_trials == 10


@pytest.mark.parametrize("order", ["Epoch", "Objective"])
def test_an_optimisers_table_is_refused(order):
    rng = np.random.default_rng(0)
    table = {
        "Epoch": np.arange(1, 301),
        "Trades": rng.integers(0, 400, 300),
        "Avg profit": rng.normal(0, 0.5, 300),
        "Objective": rng.normal(1, 1, 300),
        "stoploss": -rng.uniform(0.02, 0.35, 300),
    }
    with pytest.raises(DataError, match=r"no returns over time.*\[Trades\], \[stoploss\] never change sign"):
        pd.DataFrame(table).sort_values(order, ignore_index=True).pbo()


def test_undated_pnl_with_a_strong_edge_is_scored():
    assert pd.DataFrame(100 * noise(0, 300, 6) + 1).pbo().n_trials == 6
