import pickle

import numpy as np
import pandas as pd
import pytest

from pbo_vbt import Metric, OptionError, Trials, pbo
from tests import naive

RETURNS = naive.noise(0, 240, 11)
GAIN_TO_PAIN = Metric(
    lambda r: (r, np.maximum(-r, 0)), lambda n, total, pain: total / pain, "Gain to Pain", 0
)
SHARPE = Metric(lambda r: (r, r**2), lambda n, s, q: s / np.sqrt(n * q - s * s))


def test_it_agrees_with_the_same_metric_as_a_function():
    twin, result = naive.cscv(RETURNS, 6, lambda x: x.sum() / -x[x < 0].sum()), pbo(RETURNS, 6, GAIN_TO_PAIN)
    twin.lost = twin.outside < 0
    naive.assert_agrees(result, twin)
    assert "Out-of-Sample Gain to Pain" in result.stats()


def test_one_field_of_flags_will_do():
    result = pbo(RETURNS, 6, Metric(lambda r: r > 0, lambda n, wins: wins / n))
    naive.assert_agrees(result, naive.cscv(RETURNS, 6, lambda x: np.mean(x > 0)))


def test_it_gets_the_null_by_default():
    result, built_in = pbo(RETURNS, 8, SHARPE), pbo(RETURNS, 8)
    np.testing.assert_array_equal(result.null, built_in.null)
    assert result.verdict.code == built_in.verdict.code


def test_it_can_read_the_benchmark():
    market = naive.noise(1, 240, 1)[:, 0]
    own = Metric(lambda r, market: SHARPE.summary(r - market), SHARPE.score, needs_benchmark=True)
    found, expected = (pbo(RETURNS, 6, metric, benchmark=market) for metric in (own, "information_ratio"))
    np.testing.assert_array_equal(found.logits, expected.logits)
    np.testing.assert_array_equal(found.null, expected.null)


def test_it_skips_nan_streams_from_a_store_and_pickles(tmp_path):
    frame, trials = pd.DataFrame(RETURNS), Trials(tmp_path)
    frame.iloc[:9, :4] = np.nan
    trials.add(frame)
    result = pickle.loads(pickle.dumps(trials.pbo(6, SHARPE)))
    assert (result.pbo, result.best) == (frame.pbo(6).pbo, frame.pbo(6).best)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (Metric(lambda r: (r.sum(),), lambda n, total: total), "a value for each bar"),
        (Metric(lambda r: (r,), lambda n, total: total.mean()), "element by element"),
    ],
)
def test_a_metric_that_sums_by_itself_is_refused(metric, message):
    with pytest.raises(OptionError, match=message):
        pbo(RETURNS, 4, metric)
