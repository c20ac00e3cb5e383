import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from tests.naive import noise


def crossovers(close, **kwargs):
    fast, slow = vbt.MA.run_combs(close, [3, 5, 10, 20, 40], r=2, short_names=["fast", "slow"])
    return vbt.Portfolio.from_signals(close, fast.ma_above(slow), fast.ma_below(slow), **kwargs)


@pytest.fixture(scope="session")
def prices():
    books = pd.Index(["ETH", "BTC", "ADA"], name="book")
    return pd.DataFrame(
        100 * np.cumprod(1 + noise(0, 400, 3), axis=0), pd.date_range("2020", periods=400), books
    )


@pytest.fixture(scope="session")
def simulate():
    return crossovers


@pytest.fixture(scope="session")
def pf(prices):
    return crossovers(prices["ETH"].rename(None), fees=0.001)


@pytest.fixture(scope="session")
def assets(prices):
    return crossovers(prices, fees=0.001)
