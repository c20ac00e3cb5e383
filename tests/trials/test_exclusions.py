import pickle
import re

import numpy as np
import pandas as pd
import pytest

from pbo_vbt.audit import pbo
from pbo_vbt.errors import DataError, OptionError, StoreError
from pbo_vbt.trials import Trials, record
from pbo_vbt.trials.exclusions import is_excluded, set_excluded
from pbo_vbt.trials.store import Head
from tests.trials.helpers import assert_same_audit, crossover, follow_advice, noise, prices, simulate

FRAME = noise(columns=12, bars=128)


@pytest.fixture
def trials(tmp_path):
    trials = Trials(tmp_path)
    for first, rule in zip((0, 4, 8), ("a", "b", "c"), strict=True):
        trials.add(FRAME.iloc[:, first : first + 4], rule=rule)
    return trials


def test_the_table_lists_every_trial():
    with record() as trials:
        first = crossover(prices(), [2, 3], [9, 12])
        second = crossover(prices()[:150], [4, 5], [9, 12])
    trials.exclude(fast_window=3)
    expected = {
        "run": [0, 0, 1, 1],
        "fast_window": [2, 3, 4, 5],
        "slow_window": [9, 12, 9, 12],
        "time_axis": [0, 0, 1, 1],
        "bars": [160, 160, 150, 150],
        "sharpe": [*first.sharpe_ratio(), *second.sharpe_ratio()],
        "adaptive": False,
        "excluded": [False, True, False, False],
    }
    pd.testing.assert_frame_equal(trials.table(), pd.DataFrame(expected).rename_axis("number"))


def test_a_label_keeps_its_name_in_the_table():
    trials = Trials()
    trials.add(FRAME[[0, 1]], run="x", bars=5)
    assert trials.table()[["run", "run_", "bars", "bars_"]].iloc[0].tolist() == ["x", 0, 5, 128]


@pytest.mark.parametrize(
    ("numbers", "labels", "gone"),
    [
        ((), {"rule": "b"}, [4, 5, 6, 7]),
        ((), {"run": 2}, [8, 9, 10, 11]),
        ((), {"rule": ["a", "c"], "n": range(3, 9)}, [3, 8]),
        ((1, range(9, 12)), {}, [1, 9, 10, 11]),
    ],
)
def test_excluded_trials_are_named_counted_and_can_be_put_back(trials, numbers, labels, gone):
    whole = trials.returns()
    assert trials.exclude(*numbers, **labels) == len(gone)
    assert trials.exclude(*numbers, **labels) == 0
    trials.add(FRAME.iloc[:, 4:8], rule="b")  # Running a cell again brings nothing back.

    reopened, kept = Trials(trials.path), whole.drop(columns=gone, level="n")
    result = pickle.loads(pickle.dumps(reopened.pbo(8)))
    assert_same_audit(result, pbo(kept, 8))
    assert list(result.left_out["excluded"]) == [f"rule={'abc'[n // 4]}, n={n}" for n in gone]
    assert result.dsr == pbo(kept, 8, n_trials=12).dsr < pbo(kept, 8).dsr
    assert repr(reopened).endswith(f"12 in {trials.path}, {len(gone)} excluded>")

    assert reopened.include(*numbers, **labels) == len(gone)
    pd.testing.assert_frame_equal(trials.returns(), whole)


def test_a_label_may_be_any_object():
    trials = Trials()
    for rule, pair in (min, (1, 2)), (max, (1, 2)), (max, (3, 4)):
        trials.add(FRAME[[0]], rule=rule, pair=pair)
    assert trials.exclude(rule=max, pair=(1, 2)) == 1
    assert trials.table().excluded.tolist() == [False, True, False]


def test_a_captured_trial_that_was_labelled_is_excluded_whole():
    with record() as trials:
        for seed in range(3):
            trials.add(simulate(prices(), seed), seed=seed)
    trials.exclude(seed=1)
    assert trials.returns().columns.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("numbers", "labels", "message"),
    [
        ((), {}, "Say which"),
        ((), {"rule": "z"}, "No trial matches rule='z'"),
        ((), {"rlue": "a"}, "no label 'rlue'.*'rule'"),
        ((12,), {}, "no trial number 12"),
        (("a",), {}, "no trial number 'a'"),
        (([True, False],), {}, "no trial number True"),
    ],
)
def test_a_choice_of_nothing_is_refused(trials, numbers, labels, message):
    with pytest.raises(OptionError, match=message):
        trials.exclude(*numbers, **labels)
    assert not trials.table().excluded.any()


def test_a_study_with_everything_excluded_says_so(trials):
    trials.exclude(range(12))
    with pytest.raises(DataError, match=r"trials\.include"):
        trials.pbo()


@pytest.mark.parametrize(
    "mistake",
    [
        noise(1, 1, 128).mask(np.arange(128)[:, None] == 60),
        noise(1, 1, 128).mask(np.arange(128)[:, None] == 60, np.inf),
        noise(1, 1, 128).mask(np.arange(128)[:, None] < 100),
        noise(1, 1, 128).mask(np.arange(128)[:, None] % 40 == 7, -99.99),
        (1 + noise(1, 1, 128)).cumprod(),
        (1 + noise(1, 100, 128)).cumprod(),
    ],
    ids=["NaN inside", "infinity", "mostly NaN", "placeholder", "equity", "many equity curves"],
)
def test_an_error_about_a_trial_gives_the_call_that_excludes_it(trials, mistake):
    trials.exclude(0)
    expected = trials.pbo(8)
    trials.add(mistake, rule="oops")
    with pytest.raises(DataError) as caught:
        trials.pbo(8, by=False)
    assert follow_advice(caught.value, trials) == mistake.shape[1]
    assert_same_audit(trials.pbo(8), expected)


def test_the_reason_of_a_skipped_group_gives_the_call_too(trials):
    trials.add(noise(1, 1, 128).mask(np.arange(128)[:, None] == 60), rule="b")
    assert "trials.exclude(12)" in trials.pbo(8, by="rule").errors["b"]


def test_an_altered_list_of_exclusions_is_noticed(trials):
    trials.exclude(7)
    head = trials.path / "store.json"
    head.write_text(re.sub(r"\b7,", "6,", head.read_text()))
    with pytest.raises(StoreError, match=r"store\.json.*checksum"):
        trials.pbo()


def test_spans_behave_as_a_set():
    rng, head, expected = np.random.default_rng(0), Head(), set()
    for _ in range(200):
        numbers, excluded = rng.choice(12, rng.integers(1, 13), replace=False), bool(rng.integers(2))
        after = expected | set(numbers) if excluded else expected - set(numbers)
        assert set_excluded(head, numbers, excluded) == len(after ^ expected)
        assert set(np.flatnonzero(is_excluded(head, np.arange(14)))) == after
        expected = after
