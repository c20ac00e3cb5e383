import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from pbo_vbt import pbo
from pbo_vbt.core import dispatch, threads
from tests.naive import noise

RETURNS = noise(0, 800, 301)


def answers(returns=RETURNS, metric="sharpe"):
    return pbo(returns, metric=metric).splits


@pytest.mark.parametrize("metric", ["sharpe", "calmar"])
def test_any_thread_count_and_memory_order_give_the_same_bits(metric, monkeypatch):
    expected = answers(metric=metric)
    strided = np.repeat(RETURNS, 2, axis=1)[:, ::2]
    for count, returns in [(1, RETURNS), (3, np.asfortranarray(RETURNS)), (16, strided)]:
        monkeypatch.setattr(threads, "THREADS", count)
        pd.testing.assert_frame_equal(answers(returns, metric), expected, check_exact=True)


def test_the_pool_is_as_large_as_asked(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 16)
    everyone = threading.Barrier(16)
    threads.run(lambda job: everyone.wait(timeout=60), range(16), 16)
    assert not everyone.broken


def test_several_threads_at_once():
    matrices = [noise(seed, 400, 100) for seed in range(12)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(answers, matrices))
    for returns, found in zip(matrices, together, strict=True):
        pd.testing.assert_frame_equal(found, answers(returns), check_exact=True)


@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_a_forked_child_after_the_parent_has_run():
    expected = answers()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pd.testing.assert_frame_equal(pool.apply_async(answers).get(timeout=120), expected)


def p_value():
    return pbo(RETURNS).p_value


@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_reads_a_figure(monkeypatch):
    expected, parent, real = p_value(), os.getpid(), dispatch.luck
    inside, done = threading.Event(), threading.Event()

    def held_up(*arguments):
        if os.getpid() == parent:
            inside.set()
            done.wait(120)
        return real(*arguments)

    monkeypatch.setattr(dispatch, "luck", held_up)
    with ThreadPoolExecutor(1) as reader:
        reader.submit(p_value)
        assert inside.wait(120)
        try:
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.apply_async(p_value).get(timeout=60) == expected
        finally:
            done.set()


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupt_drops_the_remaining_jobs(error):
    done = []

    def work(job):
        if job == 3:
            raise error
        time.sleep(0.001)
        done.append(job)

    with pytest.raises(error):
        threads.run(work, range(100_000), threads=2)
    assert len(done) < 50_000
