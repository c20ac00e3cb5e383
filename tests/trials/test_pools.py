"""A `record` block around work that other processes do."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.pool import Pool, ThreadPool

import joblib
import numpy as np
import optuna
import pytest
import vectorbt as vbt

from pbo_vbt.errors import StoreError, SweepError
from pbo_vbt.trials import Trials, record
from tests.trials.helpers import hold, noise, process

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
FORK = multiprocessing.get_context("fork")
SIZES = [n / 1000 for n in range(1, 7)]


def sizes(trials):
    return sorted(trials.table()["size"])


def in_a_pool(method):
    def run():
        with FORK.Pool(2) as pool:
            return list(getattr(pool, method)(hold, SIZES))

    return run


def in_an_executor():
    with ProcessPoolExecutor(2, FORK) as pool:
        return list(pool.map(hold, SIZES))


def in_threads():
    with ThreadPool(2) as pool:
        return pool.map(hold, SIZES)


def in_joblib(backend):
    return lambda: joblib.Parallel(2, backend)(map(joblib.delayed(hold), SIZES))


@pytest.mark.parametrize(
    "loop",
    [
        in_a_pool("map"),
        in_a_pool("imap"),
        in_an_executor,
        in_threads,
        *map(in_joblib, ["loky", "multiprocessing"]),
    ],
    ids=["map", "imap", "executor", "threads", "loky", "multiprocessing"],
)
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_parallel_loop_is_recorded_whole(tmp_path, loop, on_disk):
    expected = list(map(hold, SIZES))
    with record(tmp_path if on_disk else None) as trials:
        hold(0.5)
        assert loop() == expected
        assert sizes(trials) == [*SIZES, 0.5]
    assert trials.table().run.is_unique
    np.testing.assert_allclose(trials.returns()[SIZES].sum(), expected)
    assert trials.pbo(8).benchmark == "buy-and-hold"


def test_a_pool_works_for_the_block_that_is_open_when_it_gets_the_work():
    hold(0.5)
    with FORK.Pool(1) as earlier:
        with record() as first:
            earlier.apply(hold, [0.1])
            later = FORK.Pool(1)
            later.apply(hold, [0.2])
        with later:
            for pool in earlier, later:
                pool.apply(hold, [0.3])
            with record() as second, record() as inner:
                earlier.apply(hold, [0.4])
                later.apply(hold, [0.5])
    assert (sizes(first), sizes(second), sizes(inner)) == ([0.1, 0.2], [0.4, 0.5], [0.4, 0.5])


def waiting(gate):
    while not gate.exists():
        time.sleep(0.01)
    return hold(0.1)


@pytest.mark.parametrize("method", ["submit", "map_async", "imap"])
def test_a_block_that_ends_before_its_pool_refuses_the_audit(tmp_path, method):
    gate = tmp_path / "gate"
    with ProcessPoolExecutor(1, FORK) if method == "submit" else FORK.Pool(1) as pool:
        with record() as trials:
            hold(0.01), hold(0.02)
            getattr(pool, method)(waiting, gate if method == "submit" else [gate])
        gate.touch()
    with pytest.raises(SweepError, match=r"still at work.*partial=True"):
        trials.pbo(8)
    assert trials.pbo(8, partial=True).n_trials == 2


def lone(_, size):
    hold(size)


def test_a_process_of_its_own_is_recorded():
    with record() as trials:
        hold(0.5)
        with process(lone, 0.1) as (child, _):
            child.join()
        if not (pid := os.fork()):
            try:
                hold(0.2)
            finally:
                os._exit(0)
        os.waitpid(pid, 0)
    assert sizes(trials) == [0.1, 0.2, 0.5]


def failing(size):
    raise ZeroDivisionError(hold(size))


def test_a_task_that_fails_keeps_what_it_simulated():
    with record() as trials, FORK.Pool(1) as pool:
        hold(0.5)
        with pytest.raises(ZeroDivisionError):
            pool.apply(failing, [0.1])
    assert sizes(trials) == [0.1, 0.5]


def test_work_that_an_optimiser_hands_on_is_adaptive():
    with FORK.Pool(1) as pool, record() as trials:
        optuna.create_study().optimize(lambda trial: pool.apply(hold, [trial.suggest_float("size", 0, 1)]), 2)
    assert trials.table().adaptive.tolist() == [True, True]


@pytest.mark.parametrize("on_disk", [False, True])
def test_what_a_forked_process_adds_is_kept_or_refused(tmp_path, on_disk):
    trials = Trials(tmp_path if on_disk else None)

    def add():
        try:
            trials.add(noise())
        except StoreError:
            os._exit(3)

    child = FORK.Process(target=add)
    child.start()
    child.join()
    assert (child.exitcode, len(trials)) == ((0, 4) if on_disk else (3, 0))


def test_a_block_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    owners = vbt.Portfolio, Pool, ProcessPoolExecutor, multiprocessing.process.BaseProcess, joblib.Parallel
    before = [dict(vars(owner)) for owner in owners]
    with record():
        in_an_executor()
        assert list(tmp_path.iterdir())
    assert [dict(vars(owner)) for owner in owners] == before
    assert not list(tmp_path.iterdir())
