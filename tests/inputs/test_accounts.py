import numpy as np
import pytest

from pbo_vbt.inputs.sources import to_matrix
from tests.inputs.grids import bare, bust, grid, portfolio, walk

SHARED = {"group_by": "trial", "cash_sharing": True}


def closed(pf):
    """(trial, row, pnl) of vectorbt's closed trades."""
    records = pf.trades.closed.values
    trials = pf.wrapper.grouper.get_groups()[records["col"]]
    return sorted(zip(trials, records["exit_idx"], records["pnl"], strict=True))


def listed(matrix, positions=None):
    positions = np.arange(len(matrix.labels)) if positions is None else np.array(positions)
    return sorted(zip(*matrix.accounts.closed_trades(positions), strict=True))


@pytest.mark.parametrize("kwargs", [{}, SHARED, {"trades_type": "entrytrades"}, {"trades_type": "positions"}])
def test_closed_trades_are_vectorbts(kwargs):
    pf = portfolio(**kwargs)
    assert listed(to_matrix(pf)) == listed(to_matrix(pf.returns())) == closed(pf) != []
    assert listed(to_matrix(pf), [1, 3]) == [(t // 2, row, pnl) for t, row, pnl in closed(pf) if t in (1, 3)]


def test_accounts_follow_selected_and_sorted_rows_and_columns():
    pf, columns = portfolio(), [7, 2, 7]
    matrix = to_matrix(pf.returns().iloc[249:49:-1, columns])
    assert listed(matrix) == sorted(
        (place, row - 50, pnl)
        for place, column in enumerate(columns)
        for trial, row, pnl in closed(pf)
        if trial == column and 50 <= row < 250
    )
    np.testing.assert_array_equal(matrix.accounts.weights(1), to_matrix(pf).accounts.weights(2)[50:250])


@pytest.mark.parametrize("kwargs", [{}, SHARED, {"group_by": "trial"}])
def test_weights_are_asset_value_over_value(kwargs):
    pf = portfolio(**kwargs)
    held, value = pf.asset_value(group_by=False).to_numpy(), pf.value().to_numpy()
    expected = held[:, 3:6] / value[:, [1]] if kwargs else held[:, :3] * [0, 1, 0] / value[:, [1]]
    weights = to_matrix(pf).accounts.weights(1)
    np.testing.assert_allclose(weights, expected, atol=1e-12)
    np.testing.assert_array_equal(weights == 0, expected == 0)


def test_cost_is_fees_and_slippage_but_not_the_gap_to_the_open():
    close = walk(0)
    assert to_matrix(portfolio(slippage=0.002)).accounts.cost(0) == pytest.approx(0.003)
    at_open = grid("rsi", close, price=close.shift(), fees=0.001)
    assert [to_matrix(at_open).accounts.cost(i) for i in range(5)] == pytest.approx([0.001] * 5)


def test_nothing_counts_after_ruin():
    pf = bust()
    matrix, ruin = to_matrix(pf), (pf.value() <= 0).to_numpy().argmax(axis=0)
    assert len(closed(pf)) == 24
    assert listed(matrix) == [trade for trade in closed(pf) if trade[1] < 100]
    assert np.flatnonzero(matrix.accounts.weights(0))[-1] == ruin[0] - 1


def test_a_bare_frame_has_no_accounts():
    assert to_matrix(bare(portfolio().returns())).accounts is None


def test_initial_cash():
    returns = portfolio(init_cash=np.arange(100.0, 112)).returns().iloc[:, 4:]
    assert to_matrix(returns).accounts.init_cash(np.array([0, 3])).tolist() == [104, 107]
