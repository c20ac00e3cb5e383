"""A sweep gives the answer of one plain call, or refuses."""

import functools
import itertools
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt.errors import OptionError, SweepError
from pbo_vbt.trials import Trials, sweeper
from pbo_vbt.trials.fingerprint import code_digest
from tests.trials.helpers import follow_advice, noise, prices, waves

GRID = {"a": range(30), "b": range(30)}
SMALL = {"a": range(1, 7), "b": range(10)}
NOISE = noise(columns=900).to_numpy()
sweep = functools.partial(sweeper.sweep, progress=False)


def defined(source, **names):
    """The function `backtest` of a notebook cell."""
    cell = {"__name__": "__main__", "NOISE": NOISE, "numba": numba, "functools": functools, **names}
    exec(source, cell)
    return cell["backtest"]


@pytest.mark.parametrize("point", [17, 433, 898])
def test_a_stale_winner_is_noticed_though_the_code_is_the_same(point):
    data = NOISE.copy()
    data[:, point] += 0.01

    def backtest(a, b):
        return data[:, 30 * a + b]

    trials = sweep(backtest, GRID)
    data[:, point] = NOISE[:, point]
    with pytest.raises(SweepError, match=rf"\[{point // 30},{point % 30}\]: the data or the func") as caught:
        sweep(backtest, GRID, store=trials)
    assert follow_advice(caught.value, trials) == 1
    for _ in range(2):
        sweep(backtest, GRID, store=trials)
        np.testing.assert_array_equal(trials.returns().sort_index(axis=1), NOISE)
    assert len(trials) == 901


@pytest.mark.parametrize("point", [17, 433, 898])
def test_changed_code_is_checked_on_every_point(point):
    source = "def backtest(a, b): return NOISE[:, 30 * a + b] - {} * (30 * a + b == {})"
    trials = sweep(defined(source.format(1e-6, point)), GRID)
    with pytest.raises(SweepError, match=rf"trials.exclude\({point}\)"):
        sweep(defined(source.format(0, point)), GRID, store=trials)


def test_code_is_checked_on_every_point_only_once(tmp_path):
    counts = []
    for factor in 1, 1.0, 1.0:
        source = f"def backtest(a, b):\n log.extend(30 * a + b)\n return NOISE[:, 30 * a + b] * {factor}"
        sweep(defined(source, log=(log := [])), GRID, store=tmp_path)
        counts.append(len(set(log)))
    assert counts[:2] == [900, 900]
    assert counts[2] < 80


@pytest.mark.parametrize(
    "source",
    [
        "fee = {}\ndef backtest(a): return [fee for _ in a]",
        "def helper(): return {}\ndef backtest(a): return helper()",
        "def backtest(a, fee={}): return fee",
        "backtest = functools.partial(lambda a, fee: fee, fee={})",
        "backtest = (lambda fee: lambda a: fee)({})",
        "@numba.njit\ndef kernel(): return {}\ndef backtest(a): return kernel()",
        "@functools.cache\ndef helper(): return {}\ndef backtest(a): return helper()",
        "rules = dict(x=lambda: {})\ndef backtest(a): return rules[a]()",
        "class A:\n @staticmethod\n def fee(): return {}\nclass B(A):\n def f(self): ...\nbacktest = B().f",
        "class A:\n def __call__(self, a): return self.fee\nbacktest = A()\nbacktest.fee = {}",
        "Own = vbt.IndicatorFactory(input_names=['x'], output_names=['y']).from_apply_func(lambda x: {})\n"
        "def backtest(a): return Own.run(a)",
    ],
)
def test_the_digest_follows_what_the_backtest_reaches(source):
    first, commented, other = (
        code_digest(defined(comment + source.format(fee), vbt=vbt))
        for comment, fee in (("", 1), ("# A comment\n", 1), ("", 2))
    )
    assert first == commented != other


def test_the_digest_is_the_same_in_every_process():
    source = "def backtest(a): return a in {'x', 'y', 'z', None} and code_digest"
    script = f"from pbo_vbt.trials.fingerprint import code_digest\n{source}\nprint(code_digest(backtest))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == code_digest(defined(source, code_digest=code_digest))


def buying(size, every, init_cash):
    orders = np.where(np.arange(160)[:, None] % every == 0, size, 0)
    return vbt.Portfolio.from_orders(prices(), orders, init_cash=init_cash)


@pytest.mark.parametrize("chunk_size", [None, 2, 7])
@pytest.mark.parametrize("sizes", [[1, 2, 3, 4], [4, 3, 2, 1]], ids=str)
def test_cash_that_is_aligned_over_a_call_is_refused(tmp_path, sizes, chunk_size):
    grid = {"size": sizes, "every": [3, 5, 8, 13, 21]}
    with pytest.raises(SweepError, match=r"depend on the other points.*autoalign"):
        sweep(functools.partial(buying, init_cash="autoalign"), grid, store=tmp_path, chunk_size=chunk_size)
    assert not len(Trials(tmp_path))


@pytest.mark.parametrize(("init_cash", "chunk_size"), [("auto", None), ("autoalign", 6)])
def test_the_remedies_give_the_answer_of_one_call(init_cash, chunk_size):
    grid, backtest = {"size": [1, 2], "every": [3, 5, 8]}, functools.partial(buying, init_cash=init_cash)
    expected = backtest(*np.array(list(itertools.product(*grid.values()))).T).returns()
    np.testing.assert_array_equal(sweep(backtest, grid, chunk_size=chunk_size).returns(), expected)


@pytest.mark.parametrize("chunk_size", [None, 5])
def test_a_dependence_that_shows_only_later_leaves_the_sweep_unfinished(tmp_path, chunk_size):
    for _ in range(2):
        with pytest.raises(SweepError, match="depend on the other points"):
            sweep(lambda a, b: waves(a, b) / a.max(), SMALL, store=tmp_path, chunk_size=chunk_size)
        with pytest.raises(SweepError, match="unfinished"):
            Trials(tmp_path).pbo()


@pytest.mark.parametrize(
    "backtest",
    [
        lambda a, b: np.random.default_rng(0).normal(a / 1000, 0.01, (64, len(a))),
        lambda a, b: np.random.default_rng([a[0], b[0]]).normal(0, 0.01, (64, len(a))),
        lambda a, b: np.random.default_rng(a.sum() + b.sum()).normal(0, 0.01, (64, len(a))),
    ],
    ids=["fixed", "first point", "all points"],
)
def test_a_seed_for_each_call_works_with_a_chunk_size(tmp_path, backtest):
    with pytest.raises(SweepError, match="set chunk_size"):
        sweep(backtest, SMALL, store=tmp_path)
    first = sweep(backtest, SMALL, where=lambda a, b: a < 5, store=tmp_path, chunk_size=8).returns()
    resumed = sweep(lambda a, b: backtest(a, b), SMALL, store=tmp_path, chunk_size=8).returns()
    assert resumed.shape == (64, 60)
    pd.testing.assert_frame_equal(resumed.iloc[:, :40], first)


def test_a_backtest_without_a_seed_runs_but_does_not_resume():
    def backtest(a, b):
        return np.random.default_rng().normal(0, 0.01, (64, len(a)))

    trials = sweep(backtest, SMALL)
    assert len(trials) == 60
    with pytest.raises(SweepError, match="without a seed"):
        sweep(backtest, SMALL, store=trials)


@pytest.mark.parametrize("grid", [dict.fromkeys("abcde", range(100)), {"a": range(10**12)}], ids=["5", "1"])
def test_a_grid_past_the_limit_is_refused(grid):
    with pytest.raises(OptionError, match=r"at most 10,000,000.*DataFrame"):
        sweep(waves, grid)
