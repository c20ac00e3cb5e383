"""Seeded cases whose answers come from a brute-force loop, and agree with published packages."""

import numpy as np
import pytest

from pbo_vbt import pbo
from tests.naive import noise

A, B, IDLE = noise(4, 480, 21), noise(2, 480, 20), np.zeros((480, 5))
COPIES = np.c_[A, np.tile(A[:, :1], 30)]
STOPPED = A * ~np.outer(np.arange(480) >= 60, np.arange(21) >= 16)

CASES = {
    "plain": (A, {"S": 8}, 26, 28, -0.099320),
    "spare rows": (noise(2, 487, 20), {"S": 8}, 24, 31, -0.215816),
    "default S": (noise(3, 1008, 50), {}, 3997, 4106, -0.091396),
    "idle trials": (np.c_[A, IDLE], {"S": 8}, 26, 28, None),
    "idle trials as given": (np.c_[A, IDLE], {"S": 8, "screen": False}, 28, 28, None),
    "fixed interest": (np.c_[A, np.full(480, 0.001)], {"S": 8}, 26, 28, None),
    "copies": (COPIES, {"S": 8}, 26, 28, None),
    "copies as given": (COPIES, {"S": 8, "screen": False}, 37, 28, None),
    "idle beside losers": (np.c_[A - 0.002, IDLE], {"S": 8}, 27, 70, -0.238001),
    "warm-up": (np.r_[np.zeros((200, 21)), A], {"S": 8}, 26, 28, None),
    "trials that stop": (STOPPED, {"S": 8}, 29, 21, -0.256445),
    "sortino": (B, {"S": 10, "metric": "sortino"}, 94, 135, None),
    "omega": (B, {"S": 10, "metric": "omega"}, 92, None, None),
    "total return": (B, {"S": 10, "metric": "total_return"}, 92, 144, None),
    "max drawdown": (B, {"S": 10, "metric": "max_drawdown"}, 107, None, None),
    "calmar": (B, {"S": 10, "metric": "calmar", "periods_per_year": 252}, 108, 152, None),
    "embargo": (B, {"S": 10, "embargo": 5}, 98, 137, -0.141029),
}


@pytest.mark.parametrize(("returns", "options", "overfit", "losing", "slope"), CASES.values(), ids=CASES)
def test_known_answer(returns, options, overfit, losing, slope):
    result = pbo(returns, **options)
    assert result.pbo == overfit / result.n_splits
    if losing is not None:
        assert result.prob_loss == losing / result.n_splits
    if slope is not None:
        assert result.slope == pytest.approx(slope, abs=5e-7)
