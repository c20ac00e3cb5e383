import numpy as np
import pytest

from pbo_vbt.inputs.likeness import compare


def naive(x, y):
    """The measures over the last 200 bars on which both trials are active, and were on the bar before."""
    both = np.nan_to_num(x * y) != 0
    rows = (np.flatnonzero(both[1:] & both[:-1]) + 1)[-200:]
    if len(rows) < 12:
        return [np.nan] * 3
    steps = np.abs((x[rows] / y[rows]) / (x[rows - 1] / y[rows - 1]))
    x, y = x[rows], y[rows]
    correlation = max(abs(np.corrcoef(x, y)[0, 1]), np.corrcoef(abs(x), abs(y))[0, 1])
    return [np.mean(abs(steps - 1) < 0.1), np.mean(np.sign(x) == np.sign(y)), correlation]


@pytest.mark.parametrize("n_rows", [20, 100, 1000])
@pytest.mark.parametrize("order", "CF")
def test_against_the_naive_twin(n_rows, order):
    rng = np.random.default_rng(n_rows)
    assets = np.repeat(rng.normal(0, 0.01, (n_rows, 2)), 3, axis=1)
    positions = rng.choice([1, -1, 0.5, 0, np.nan], (n_rows, 6), p=[0.7, 0.1, 0.1, 0.05, 0.05])
    values, (left, right) = np.array(assets * positions, order=order), np.triu_indices(6, 1)
    expected = [naive(values[:, a], values[:, b]) for a, b in zip(left, right, strict=True)]
    np.testing.assert_allclose(np.transpose(compare(values, left.copy(), right.copy())[:3]), expected)


def test_a_copy_is_a_multiple_on_every_bar():
    x = np.random.default_rng(0).normal(0, 0.01, 1000)
    values = np.column_stack([x, -2 * x, x * (np.arange(1000) > 5)])
    assert compare(values, np.array([0, 0]), np.array([1, 2])).copies.tolist() == [1, 0]
