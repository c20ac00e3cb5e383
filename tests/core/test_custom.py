import numba
import numpy as np
import pytest

from pbo_vbt import DataError, OptionError, pbo
from tests.naive import noise

RETURNS = noise(4, 240, 9)


def sharpe(returns):
    return returns.mean() / returns.std()


compiled_sharpe = numba.njit(sharpe)


def test_a_nan_score_never_wins():
    returns = RETURNS.copy()
    returns[:, 0] += 0.01
    returns[0, 0] = 0.0123

    result = pbo(returns, 8, lambda x: np.nan if x[0] == 0.0123 and len(x) < 240 else x.mean())
    assert (result.splits["winner"] == 0).tolist() == [False] * 35 + [True] * 35
    assert (result.splits["rank"][35:] == 1).all()


def test_trials_that_never_have_a_score_do_not_pad_the_ranks():
    padded = np.c_[RETURNS, noise(5, 240, 20) * 10]
    result = pbo(padded, 8, lambda x: np.nan if x.std() > 0.05 else sharpe(x))
    assert (result.pbo, result.screening.unscorable) == (pbo(RETURNS, 8).pbo, 20)


@pytest.mark.parametrize("function", [sharpe, compiled_sharpe])
def test_dividing_by_zero_on_an_idle_half_is_a_nan_score(function):
    returns = RETURNS - 0.01
    returns[:120, 2] = 0
    assert pbo(returns, 4, function).splits["winner"][0] != 2


def test_the_metric_cannot_edit_the_returns():
    def destructive(x):
        x.sort()
        x[0] = 0
        return x[-1]

    returns = RETURNS.copy()
    assert pbo(returns, 6, destructive).pbo == pbo(RETURNS, 6, np.max).pbo
    np.testing.assert_array_equal(returns, RETURNS)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x, OptionError, "returned a ndarray"),
        (lambda x: None, OptionError, "returned a NoneType"),
        (lambda x: np.nan, DataError, "NaN for 9 of 9 trials"),
        (lambda x: np.nan if len(x) < 240 else 1, DataError, "has no winner"),
        (lambda x: {}["own"], KeyError, "own"),
    ],
)
def test_a_broken_metric_is_reported(function, error, message):
    with pytest.raises(error, match=message):
        pbo(RETURNS, 4, function)


def test_the_null_comes_on_request_and_is_that_of_the_same_built_in_metric():
    result = pbo(RETURNS, 6, compiled_sharpe)
    assert np.isnan(result.p_value)
    assert result.verdict.code == "untested"
    tested, built_in = result.with_null(), pbo(RETURNS, 6)
    np.testing.assert_array_equal(tested.null, built_in.null[: len(tested.null)])
    assert result.null is None
    assert tested.dominance.second_order == built_in.dominance.second_order
