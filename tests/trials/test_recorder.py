import gc
import multiprocessing
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
import pytest
import vectorbt as vbt
from vectorbt.portfolio import nb

from pbo_vbt.audit import pbo
from pbo_vbt.trials import Trials, record, writer
from pbo_vbt.trials.writer import SAVE_SECONDS
from tests.trials.helpers import assert_same_audit, crossover, prices, simulate

CLOSE = prices()


def labels(trials):
    return trials.returns().columns.to_frame(index=False).to_dict("list")


def test_a_grid_is_recorded_once_whatever_is_done_with_it():
    with record() as trials:
        pf = crossover(CLOSE, [2, 3, 4], [9, 12, 15])
        pf[2, 9].stats(metrics=["total_return", "end_value"])
        pf.stats(metrics=["total_return"], column=(3, 12))
        pf.iloc[:2].replace().returns()
    pd.testing.assert_frame_equal(trials.returns(), pf.returns(), check_exact=True)
    assert_same_audit(trials.pbo(8), pbo(pf, 8))


def test_every_way_to_simulate_is_recorded():
    class Mine(vbt.Portfolio):
        pass

    orders = partial(vbt.Portfolio.from_orders, CLOSE)
    with record() as trials:
        made = [
            vbt.Portfolio.from_holding(CLOSE),
            vbt.Portfolio.from_orders(CLOSE, 0.01),
            vbt.Portfolio.from_order_func(CLOSE, nb.no_order_func_nb, use_numba=False),
            Mine.from_orders(CLOSE, 0.02),
            orders(0.03),
        ]
    assert type(made[3]) is Mine
    np.testing.assert_array_equal(trials.returns(), np.column_stack([pf.returns() for pf in made]))


def test_runs_are_told_apart_by_the_arguments_that_vary():
    with record() as trials:
        for fees in (0.0, 0.001):
            for size in (0.1, 0.2):
                vbt.Portfolio.from_orders(CLOSE, size, fees=fees, init_cash=1000)
    assert labels(trials) == {"fees": [0.0, 0.0, 0.001, 0.001], "size": [0.1, 0.2, 0.1, 0.2]}


def test_runs_with_the_same_arguments_are_told_apart_by_their_order():
    with record() as trials:
        for seed in (0, 1, 0, 2):
            simulate(CLOSE.rename("Close"), seed)
    assert labels(trials) == {"run": [0, 1, 3]}


def test_a_cell_run_twice_adds_only_what_is_new(tmp_path):
    for seeds in (3, 3, 5):
        with record(tmp_path) as trials:
            for seed in range(seeds):
                simulate(CLOSE, seed)
        assert len(Trials(tmp_path)) == seeds
    assert trials.returns().columns.is_unique


@pytest.mark.parametrize("part", [lambda pf: pf, lambda pf: pf.returns()], ids=["portfolio", "returns"])
def test_adding_a_captured_run_labels_it(part):
    with record() as trials:
        for asset in range(2):
            for seed in range(3):
                trials.add(part(simulate(prices(asset), seed, freq="1h")), seed=seed)
    assert labels(trials) == {"asset": ["prices 1"] * 3 + ["prices 2"] * 3, "seed": [0, 1, 2] * 2}
    assert trials.to_matrix().freq == pd.Timedelta("1h")


@pytest.mark.parametrize(
    ("names", "groups"),
    [("AB", ["A", "B"]), (["Close"] * 2, ["prices 1", "prices 2"]), ([None] * 2, ["prices 1", "prices 2"])],
)
def test_assets_recorded_on_different_days_stay_apart(tmp_path, names, groups):
    runs = [[], []]
    for day in range(2):
        with record(tmp_path) as trials:
            for asset, name in enumerate(names):
                close = prices(asset).rename(name)
                runs[asset] += [simulate(close, seed).returns() for seed in range(3 * day, 3 * day + 3)]
    result = trials.pbo(8)
    assert list(result) == groups
    for group, returns in zip(groups, runs, strict=True):
        np.testing.assert_array_equal(result[group].logits, pbo(np.column_stack(returns), 8).logits)


def test_the_name_of_the_prices_labels_a_grid():
    with record() as trials:
        for asset, name in enumerate("AB"):
            sizes = pd.DataFrame([[0.1, 0.2]] * 160, CLOSE.index, pd.Index([1, 2], name="lots"))
            vbt.Portfolio.from_orders(prices(asset).rename(name), sizes)
    assert list(trials.pbo(8)) == ["A", "B"]


def test_holding_one_asset_after_another_is_a_search_over_assets():
    with record() as trials:
        for asset in range(4):
            vbt.Portfolio.from_holding(prices(asset))
    assert trials.pbo(8).n_trials == 4


def test_another_time_axis_does_not_break_the_run():
    with record() as trials:
        for close in (
            CLOSE,
            CLOSE[40:],
            CLOSE.to_numpy(),
            CLOSE.set_axis(pd.bdate_range("2020", periods=160)),
        ):
            simulate(close)
    assert trials.time_axes().bars.tolist() == [160, 120, 160, 160]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_optuna_study(n_jobs):
    returns = {}

    def objective(trial):
        pf = crossover(CLOSE, 2, trial.suggest_int("slow", 5, 40), fees=trial.suggest_float("cost", 0, 0.01))
        returns[trial.params["cost"]] = pf.returns()
        return pf.returns().mean()

    with record() as trials:
        optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).optimize(objective, 12, n_jobs=n_jobs)
    assert trials.pbo(8, by=False).n_trials == len(returns) == 12
    for fees, column in trials.returns().items():
        np.testing.assert_array_equal(column, returns[fees])


def test_no_portfolio_is_kept_alive():
    with record() as trials:
        reference = weakref.ref(simulate(CLOSE))
        gc.collect()
        assert reference() is None
    assert len(trials) == 1


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_exception_saves_the_trials_and_restores_vectorbt(tmp_path, error):
    def interrupted():
        with record(tmp_path):
            simulate(CLOSE, 0)
            simulate(CLOSE, 2)
            raise error

    before = dict(vars(vbt.Portfolio))
    with pytest.raises(error):
        interrupted()
    assert dict(vars(vbt.Portfolio)) == before
    simulate(CLOSE, 1)
    assert len(Trials(tmp_path)) == 2


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when a test says so, and the timer for an idle block never fires."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(writer, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(writer, "IDLE_SECONDS", 3600)
    return clock


def test_a_fast_loop_saves_as_it_goes(tmp_path, clock):
    saved = []
    with record(tmp_path):
        for seed in range(7):
            clock.now += 0.4 * SAVE_SECONDS
            simulate(CLOSE, seed)
            saved.append(len(Trials(tmp_path)))
    assert saved == [0, 0, 3, 3, 3, 6, 6]


def test_a_slow_disk_does_not_make_every_run_wait(tmp_path, clock, monkeypatch):
    with record(tmp_path) as trials:
        append = trials.store.append

        def slow(records):
            clock.now += 2 * SAVE_SECONDS
            append(records)

        monkeypatch.setattr(trials.store, "append", slow)
        clock.now += SAVE_SECONDS
        for seed in range(3):
            simulate(CLOSE, seed)
        assert len(Trials(tmp_path)) == 1


def test_a_slow_run_is_saved_before_the_next_however_large(tmp_path, clock, monkeypatch):
    monkeypatch.setattr(writer, "BACKGROUND_BYTES", 0)
    monkeypatch.setattr(writer.Writer, "flush_quietly", lambda self: None)
    with record(tmp_path):
        clock.now += SAVE_SECONDS
        simulate(CLOSE)
        assert len(Trials(tmp_path)) == 1


def test_a_loop_leaves_a_large_save_to_a_thread_but_does_not_outrun_it(tmp_path, clock, monkeypatch):
    monkeypatch.setattr(writer, "BACKGROUND_BYTES", 2 * CLOSE.nbytes)
    started, savers = threading.Event(), []
    with record(tmp_path) as trials:
        append, flush, joined = trials.store.append, trials.writer.flush, threading.Event()

        def stalling(records):
            savers.append((threading.current_thread() is threading.main_thread(), len(records.trials)))
            started.set()
            joined.wait(60)
            append(records)

        monkeypatch.setattr(trials.store, "append", stalling)
        simulate(CLOSE, 0)
        simulate(CLOSE, 1)
        assert started.wait(60)
        monkeypatch.setattr(trials.writer, "flush", lambda: (joined.set(), flush()))
        for seed in (2, 3):
            clock.now += 0.6 * SAVE_SECONDS
            simulate(CLOSE, seed)
        assert savers == [(False, 2), (True, 2)]
        assert len(Trials(tmp_path)) == 4


def test_waiting_trials_do_not_pile_up(tmp_path, clock, monkeypatch):
    monkeypatch.setattr(writer, "FILE_BYTES", CLOSE.nbytes)
    with record(tmp_path):
        for seed in range(5):
            simulate(CLOSE, seed)
        assert len(Trials(tmp_path)) == 4


def test_a_column_has_the_same_prices_alone_and_in_a_grid():
    both = pd.concat([prices(0), prices(1)], axis=1, keys=[0, 1])
    with record() as trials:
        for close, size in ((both[0], 0.1), (both[1], [[0.1, 0.2]]), (both, 0.3), (both[0], [[0.4, 0.5]])):
            vbt.Portfolio.from_orders(close, size)
    assert pd.factorize(trials.store.snapshot().trials.catalog["prices"].to_numpy())[0].tolist() == [
        0,
        1,
        1,
        0,
        1,
        0,
        0,
    ]


def test_trials_reach_the_disk_while_the_block_is_busy_with_something_else(tmp_path):
    with record(tmp_path):
        time.sleep(SAVE_SECONDS)
        simulate(CLOSE, 0)
        assert len(Trials(tmp_path)) == 1
        simulate(CLOSE, 1)
        deadline = time.monotonic() + 60
        while len(Trials(tmp_path)) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert len(Trials(tmp_path)) == 2


def test_an_outer_block_also_gets_what_an_inner_one_does():
    with record() as outer:
        simulate(CLOSE, 0)
        with record() as inner, record(outer):
            simulate(CLOSE, 1)
        simulate(CLOSE, 2)
    assert len(inner) == 1
    assert labels(outer) == {"run": [0, 1, 2]}


def test_threads_with_their_own_blocks_do_not_mix():
    together = threading.Barrier(2, timeout=60)

    def search(seeds):
        with record() as trials:
            together.wait()
            for seed in seeds:
                simulate(CLOSE, seed)
            together.wait()
        return len(trials)

    with record() as everything, ThreadPoolExecutor(2) as pool:
        assert list(pool.map(search, [range(2), range(2, 5)])) == [2, 3]
    assert len(everything) == 5


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_records_into_the_same_store(tmp_path):
    def work():
        with record(tmp_path):
            simulate(CLOSE, 1)

    with record(tmp_path) as trials:
        simulate(CLOSE, 0)
        trials.flush()
        worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        worker.start()
        worker.join(60)
    assert (worker.exitcode, len(trials)) == (0, 2)


def test_the_matrix_of_a_loop_over_assets_is_grouped_as_the_trials_are():
    with record() as trials:
        for seed, name in enumerate("AB"):
            close = prices(seed).rename(name)
            for window in (5, 10, 20):
                above = close > close.rolling(window).mean()
                vbt.Portfolio.from_signals(close, above, ~above)
    assert list(trials.pbo(8)) == ["A", "B"]
    pd.testing.assert_series_equal(trials.returns().pbo(8).pbo, trials.pbo(8).pbo)


def test_adding_the_returns_of_bust_accounts_labels_them():
    entries = pd.DataFrame(np.eye(160, dtype=bool)[:, ::30], CLOSE.index)
    with record() as trials:
        pf = vbt.Portfolio.from_signals(CLOSE * np.geomspace(1, 9, 160), entries, direction="shortonly")
        trials.add(pf.returns(), tag=1)
    assert len(trials) == 6
    assert 0 < trials.to_matrix().ruined.sum() < 6
    result, expected = trials.pbo(8), pbo(pf, 8)
    assert (result.best, str(result.screening)) == ((1, expected.best), str(expected.screening))
    np.testing.assert_array_equal(result.logits, expected.logits)


@pytest.mark.parametrize(("benchmark", "level"), [(CLOSE, "run"), (prices(1), "asset")])
def test_a_benchmark_beside_a_grid_adds_one_level(benchmark, level):
    with record() as trials:
        crossover(CLOSE.rename("Close"), [2, 3, 4], [9, 12, 15])
        vbt.Portfolio.from_holding(benchmark.rename("Close"))
    assert trials.returns().columns.names == [level, "fast_window", "slow_window"]
    if level == "asset":
        assert list(trials.pbo(8)) == list(pbo(trials.returns(), 8)) == ["prices 1"]


def test_an_argument_that_only_some_runs_pass_labels_them():
    with record() as trials:
        crossover(CLOSE, [2, 3], [9, 12])
        crossover(CLOSE, [2, 3], [9, 12], fees=0.01)
    assert trials.returns().columns.names == ["fees", "fast_window", "slow_window"]


def test_a_benchmark_for_each_asset_joins_its_grid():
    with record() as trials:
        for asset, name in enumerate("AB"):
            sizes = pd.DataFrame([[0.001, 0.002]] * 160, CLOSE.index, pd.Index([1, 2], name="lots"))
            vbt.Portfolio.from_orders(prices(asset).rename(name), sizes)
            vbt.Portfolio.from_holding(prices(asset).rename(name))
    for result in (trials.pbo(8), pbo(trials.returns(), 8)):
        assert {name: group.n_trials for name, group in result.items()} == {"A": 3, "B": 3}
