import numpy as np
import pandas as pd
import pytest

from tests.inputs.grids import bare, bust
from tests.naive import noise


@pytest.mark.parametrize("metric", ["sharpe", "total_return"])
def test_bust_accounts_end_in_a_bare_frame_too(metric):
    pf = bust()
    assert (pf.returns() < -1).sum().median() >= 2  # As in P&L.
    expected, result = pf.pbo(metric=metric), bare(pf.returns()).pbo(metric=metric)
    assert (result.screening.ruined, result.verdict.code) == (12, "ruined")
    assert result.screening == expected.screening
    np.testing.assert_array_equal(result.splits, expected.splits)


def test_one_bar_of_minus_100_percent_is_counted():
    returns = noise(0, 400, 8)
    returns[100, 3] = -1
    result = pd.DataFrame(returns).pbo()
    assert result.screening.ruined == 1
    assert not result.returns()[3].loc[101:].any()


@pytest.mark.parametrize("scale", [35, 100, 10_000])
def test_percentages_and_pnl_never_go_bust(scale):
    returns = pd.DataFrame(noise(0, 1000, 8))
    assert (returns * scale <= -1).any(axis=None)
    result = (returns * scale).pbo()
    assert (result.screening.ruined, result.pbo) == (0, returns.pbo().pbo)


def test_ruin_on_one_asset_is_not_averaged_away():
    labels = pd.MultiIndex.from_product([range(4), ["X", "Y"]], names=["rule", "symbol"])
    frame = pd.DataFrame(noise(0, 400, 8), columns=labels)
    frame.iloc[100, 3] = -1.2
    assert frame.pbo(across="symbol").screening.ruined == 1
