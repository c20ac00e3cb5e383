import importlib
import os
import sys
import threading
import time

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import vectorbt as vbt
from distributed import Client, LocalCluster

from pbo_vbt.errors import OptionError, SweepError
from pbo_vbt.regimes import crossover_portfolio
from pbo_vbt.trials import Trials, backends, record, sweep
from pbo_vbt.trials.store import Store
from tests.trials.helpers import dying, hold, prices, waves

GRID = {"a": range(1, 7), "b": range(10)}


@pytest.fixture(scope="module")
def expected():
    return sweep(waves, GRID, progress=False).returns()


@pytest.fixture(scope="module")
def client():
    # Worker processes over TCP: Dask's in-process transport looks for a route to the internet.
    with (
        LocalCluster(
            host="127.0.0.1",
            protocol="tcp://",
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["loky", "dask"])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("client")
    with joblib.parallel_config(backend=request.param, n_jobs=2):
        yield


@pytest.mark.usefixtures("backend")
def test_workers_fail_resume_and_give_what_one_process_gives(tmp_path, expected):
    def backtest(a, b, broken=0):
        (tmp_path / str(os.getpid())).touch()
        if broken in a:
            raise ZeroDivisionError("no luck")
        return waves(a, b)

    with pytest.raises(SweepError, match=r"(?s)a=\[4, 4, 4, 4, 4\].*no luck.*in backtest"):
        sweep(lambda a, b: backtest(a, b, 4), GRID, store=tmp_path, chunk_size=5, progress=False)
    assert 30 <= len(Trials(tmp_path)) <= 50
    returns = sweep(backtest, GRID, store=tmp_path, progress=False).returns()
    assert {path.name for path in tmp_path.glob("[0-9]*")} > {str(os.getpid())}
    pd.testing.assert_frame_equal(returns.sort_index(axis=1), expected, check_exact=True)


@pytest.mark.usefixtures("backend")
def test_workers_wait_for_a_slow_disk(tmp_path, monkeypatch, expected):
    def backtest(a, b):
        (tmp_path / f"{a[0]}-{b[0]}").touch()
        return waves(a, b)

    def slow_append(self, records):
        time.sleep(0.03)
        append(self, records)
        if self is trials.store:
            saved.extend(records.trials)
        ahead.append(len(list(tmp_path.iterdir())) - len(saved))

    append, saved, ahead, trials = Store.append, [], [], Trials()
    monkeypatch.setattr(Store, "append", slow_append)
    monkeypatch.setattr(backends, "UNSAVED_PER_WORKER", 3)
    sweep(backtest, GRID, store=trials, chunk_size=1, progress=False)
    pd.testing.assert_frame_equal(trials.returns(), expected)
    assert max(ahead) <= 6


@pytest.mark.usefixtures("backend")
def test_workers_follow_the_settings_of_vectorbt_but_get_no_credentials(monkeypatch):
    def backtest(a):
        assert vbt.settings.data["binance"]["api_key"] is None or os.getpid() == driver
        return crossover_portfolio(prices(), a, a + 9)

    monkeypatch.setitem(vbt.settings.data["binance"], "api_key", "secret")
    seen, driver = [], os.getpid()
    for slippage, freq in (0.01, "1h"), (0.0, None):
        monkeypatch.setitem(vbt.settings.portfolio, "slippage", slippage)
        monkeypatch.setitem(vbt.settings.array_wrapper, "freq", freq)
        trials = sweep(backtest, {"a": range(2, 10)}, progress=False)
        pf = crossover_portfolio(prices(), np.arange(2, 10), np.arange(11, 19))
        np.testing.assert_array_equal(trials.returns(), pf.returns())
        assert trials.to_matrix().freq == pf.wrapper.freq
        seen.append(trials.returns())
    assert not seen[0].equals(seen[1])


def test_a_function_that_exists_only_in_a_notebook():
    cell = {"__name__": "__main__", "bars": np.arange(1, 9)[:, None]}
    exec("def backtest(a): return bars * a / 1000", cell)
    trials = sweep(cell["backtest"], {"a": range(20)}, n_jobs=2, progress=False)
    assert trials.returns().iloc[-1].to_dict() == {a: 8 * a / 1000 for a in range(20)}


STRATEGY = """
import os, pathlib, numpy
folder = pathlib.Path(__file__).parent
fee, data = 0.0, numpy.loadtxt(folder / "data")
def backtest(a):
    (folder / f"worker {{os.getpid()}}").touch()
    return numpy.outer(data, a) - fee - {bug} * (a == 57)
"""


def test_workers_give_what_the_module_gives_here_or_the_sweep_refuses(tmp_path, monkeypatch):
    def load(bug, data):
        (tmp_path / "strategy.py").write_text(STRATEGY.format(bug=bug))
        np.savetxt(tmp_path / "data", data)
        sys.modules.pop("strategy", None)
        return importlib.import_module("strategy")

    def run():
        trials = sweep(strategy.backtest, {"a": range(100)}, store=Trials(), n_jobs=2, progress=False)
        np.testing.assert_array_equal(trials.returns(), strategy.backtest(np.arange(100)))

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    strategy = load(0.125, [1, 2, 4])
    run()
    waiting = {f"worker {process.pid}" for process in (psutil.Process(), *psutil.Process().children())}
    run()
    assert {path.name for path in tmp_path.glob("worker *")} <= waiting
    for bug, data in (0, [1, 2, 4]), (0, [1, 2, 5]):  # Other code at one point; the same code on other data.
        strategy = load(bug, data)
        run()

    strategy.fee = 0.004
    with pytest.raises(SweepError, match=r"than a plain call.*functools\.partial"):
        sweep(strategy.backtest, {"a": range(100)}, store=tmp_path / "study", n_jobs=2, progress=False)
    assert not len(Trials(tmp_path / "study"))


@pytest.mark.usefixtures("backend")
def test_a_winner_that_only_workers_get_leaves_the_sweep_unfinished():
    driver, trials = os.getpid(), Trials()

    def backtest(a, b):
        return waves(a, b) + (os.getpid() != driver) * (a == 5) * (b == 7)

    with pytest.raises(SweepError, match=r"\[5,7\] than a plain call"):
        sweep(backtest, GRID, store=trials, progress=False)
    assert "unfinished" in repr(trials)


def test_a_backend_that_cannot_save_as_it_goes_is_named():
    with (
        joblib.parallel_config("multiprocessing"),
        pytest.raises(OptionError, match=r"Multiprocessing.*loky"),
    ):
        sweep(waves, GRID, n_jobs=2)


@pytest.mark.usefixtures("backend")
def test_a_block_records_a_sweep_on_workers_once():
    with record() as outer:
        trials = sweep(lambda a: crossover_portfolio(prices(), a, a + 9), {"a": range(2, 10)}, progress=False)
    pd.testing.assert_frame_equal(outer.returns(), trials.returns())


@pytest.mark.parametrize("through_joblib", [False, True])
def test_a_block_that_hands_work_to_a_cluster_refuses_the_audit(tmp_path, client, through_joblib):
    with record(tmp_path):
        hold(0.1), hold(0.2)
        if through_joblib:
            with joblib.parallel_config("dask"):
                joblib.Parallel(2)([joblib.delayed(hold)(0.3)])
        else:
            client.submit(hold, 0.3).result()
    trials = Trials(tmp_path)
    with pytest.raises(SweepError, match=r"handed work to .*Dask.*partial=True"):
        trials.pbo(8)
    assert trials.pbo(8, partial=True).n_trials == 2
    trials.abandon_sweeps()
    assert trials.pbo(8).n_trials == 2


@pytest.mark.usefixtures("client")
def test_a_backtest_that_cannot_reach_a_cluster_is_refused(tmp_path):
    lock = threading.Lock()
    with joblib.parallel_config(backend="dask"), pytest.raises(OptionError, match=r"cannot be sent.*lock"):
        sweep(lambda a, b: lock and waves(a, b), GRID, store=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_cluster_outlives_a_killed_worker(tmp_path, client, expected):
    with joblib.parallel_config(backend="dask"):
        trials = sweep(dying(tmp_path / "killed"), GRID, chunk_size=5, progress=False)
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(trials.returns(), expected, check_exact=True)


def test_a_killed_local_worker_is_reported_and_the_sweep_resumes(tmp_path, expected):
    def backtest(a, b):
        # The first chunk may be with a worker that is slow to start. Die only once it is stored.
        while a[0] == 4 and not any(tmp_path.glob("study/trials/*")):
            time.sleep(0.01)
        return dying(tmp_path / "killed")(a, b)

    options = {"store": tmp_path / "study", "chunk_size": 5, "progress": False}
    with pytest.raises(SweepError, match="worker died"):
        sweep(backtest, GRID, n_jobs=2, **options)
    assert "unfinished" in repr(Trials(tmp_path / "study"))
    pd.testing.assert_frame_equal(sweep(waves, GRID, **options).returns(), expected)
