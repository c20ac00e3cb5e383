import importlib
import os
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
from pbo_vbt.trials import Trials, backends, sweep, sweeper
from pbo_vbt.trials.store import Store
from tests.trials.helpers import dying, prices, waves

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
    driver = os.getpid()

    def backtest(a, b, broken=0):
        assert os.getpid() != driver
        if broken in a:
            raise ZeroDivisionError("no luck")
        return waves(a, b)

    with pytest.raises(SweepError, match=r"(?s)a=\[4, 4, 4, 4, 4\].*no luck.*in backtest"):
        sweep(lambda a, b: backtest(a, b, 4), GRID, store=tmp_path, chunk_size=5, progress=False)
    assert 30 <= len(Trials(tmp_path)) <= 50
    returns = sweep(backtest, GRID, store=tmp_path, progress=False).returns()
    pd.testing.assert_frame_equal(returns.sort_index(axis=1), expected, check_exact=True)


@pytest.mark.usefixtures("backend")
def test_workers_wait_for_a_slow_disk(tmp_path, monkeypatch, expected):
    def backtest(a, b):
        (tmp_path / f"{a[0]}-{b[0]}").touch()
        return waves(a, b)

    def slow_append(self, rows, axes):
        time.sleep(0.03)
        append(self, rows, axes)
        saved.extend(rows)
        ahead.append(len(list(tmp_path.iterdir())) - len(saved))

    append, saved, ahead = Store.append, [], []
    monkeypatch.setattr(Store, "append", slow_append)
    monkeypatch.setattr(sweeper, "UNSAVED_PER_WORKER", 3)
    pd.testing.assert_frame_equal(sweep(backtest, GRID, chunk_size=1, progress=False).returns(), expected)
    assert max(ahead) <= 6


@pytest.mark.usefixtures("backend")
def test_workers_follow_the_settings_of_vectorbt_but_get_no_credentials(monkeypatch):
    def backtest(a):
        assert vbt.settings.data["binance"]["api_key"] is None
        return crossover_portfolio(prices(), a, a + 9)

    monkeypatch.setitem(vbt.settings.data["binance"], "api_key", "secret")
    seen = []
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


def test_waiting_workers_are_kept_until_a_module_is_reloaded(tmp_path, monkeypatch):
    (tmp_path / "strategy.py").write_text(
        "import os, pathlib, numpy\n"
        "size = float(pathlib.Path(__file__).with_name('size').read_text())\n"
        "def backtest(a): return numpy.outer([size, os.getpid()], a * 0 + 1)"
    )
    (tmp_path / "size").write_text("1")
    monkeypatch.syspath_prepend(tmp_path)
    strategy = importlib.import_module("strategy")

    def run():
        trials = sweep(strategy.backtest, {"a": range(20)}, n_jobs=2, progress=False)
        return map(set, trials.returns().to_numpy())

    assert next(run()) == {1}
    waiting = {child.pid for child in psutil.Process().children()}
    _, workers = run()
    assert workers <= waiting
    (tmp_path / "size").write_text("2")
    importlib.reload(strategy)
    assert next(run()) == {2}
    for change in (
        lambda: os.utime(strategy.__file__, (0, 0)),  # IPython may patch an edited function without a reload.
        lambda: monkeypatch.chdir(tmp_path),
        lambda: monkeypatch.setenv("SYMBOL", "BTC"),
    ):
        assert not backends._process_changed()
        change()
        assert backends._process_changed()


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
