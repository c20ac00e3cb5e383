import gc
import signal
import weakref

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt.audit import pbo
from pbo_vbt.errors import OptionError, SweepError
from pbo_vbt.trials import Trials, checks, record, sweeper
from tests.trials.helpers import assert_same_audit, crossover, dying, prices, process, waves

GRID = {"a": range(1, 7), "b": range(10)}
WINDOWS = {"fast": [2, 3, 5], "slow": [4, 9, 15]}


def sweep(*args, **options):
    return sweeper.sweep(*args, **{"progress": False} | options)


def whole(grid=GRID):
    labels = pd.MultiIndex.from_product(grid.values(), names=list(grid))
    return waves(*labels.to_frame().to_numpy().T).set_axis(labels, axis=1)


def spy(backtest):
    """The backtest, and the list of the points of each call."""
    calls = []

    def spying(**arrays):
        calls.append(list(zip(*(array.tolist() for array in arrays.values()), strict=True)))
        return backtest(**arrays)

    return spying, calls


def failing(a, b):
    if 4 in a:
        raise ZeroDivisionError("no luck")
    return waves(a, b)


@pytest.mark.parametrize("chunk_size", [None, 1, 7, 1000])
def test_chunks_add_up_to_the_grid(chunk_size):
    backtest, calls = spy(waves)
    pd.testing.assert_frame_equal(sweep(backtest, GRID, chunk_size=chunk_size).returns(), whole())
    assert sum(map(len, calls)) <= 60 + 2 * (8 + checks.FRESH_POINTS)
    assert max(map(len, calls)) <= (chunk_size or 8)


def test_chunks_are_sized_by_their_cells(monkeypatch):
    monkeypatch.setattr(sweeper, "CHUNK_CELLS", 3 * 64)
    backtest, calls = spy(waves)
    sweep(backtest, GRID)
    assert max(map(len, calls)) == 3


@pytest.mark.parametrize("assets", [None, ["x", "y"]])
def test_a_vectorbt_grid_is_audited_as_in_one_call(assets):
    close = pd.concat([prices(0), prices(1)], axis=1, keys=assets) if assets else prices()
    trials = sweep(
        lambda **windows: crossover(close, **windows), WINDOWS, where=lambda fast, slow: fast < slow
    )
    pf = crossover(close, [2, 2, 2, 3, 3, 3, 5, 5], [4, 9, 15, 4, 9, 15, 9, 15])
    names = {"fast_window": "fast", "slow_window": "slow"}
    expected = pf.returns().set_axis(pf.returns().columns.rename(names), axis=1)
    pd.testing.assert_frame_equal(trials.returns(), expected, check_exact=True)
    result, expected = trials.pbo(8), pbo(pf, 8)
    for pair in [(result[asset], expected[asset]) for asset in assets] if assets else [(result, expected)]:
        assert_same_audit(*pair)


def test_assets_may_stand_outside_the_parameters():
    def backtest(a, b):
        frame = waves(a, b).set_axis(pd.MultiIndex.from_arrays([a, b]), axis=1)
        return pd.concat({"x": frame, "y": -frame}, axis=1, names=["symbol"])

    returns = sweep(backtest, GRID).returns()
    pd.testing.assert_frame_equal(returns.xs("y", axis=1, level="symbol"), -whole())


@pytest.mark.parametrize(
    ("backtest", "message"),
    [
        (lambda a, b: waves(a, b).iloc[:, 1:], "4 columns for 5 points"),
        (lambda a, b: waves(a, b).set_axis(b, axis=1).iloc[:, ::-1], "order of the arrays"),
        (lambda a, b: pd.concat([waves(a, b)] * 2, axis=1, ignore_index=True), "label them"),
        (lambda a, b: waves(a, b).set_axis(b, axis=1).iloc[:, np.repeat(range(5), 2)], "level that names"),
        (lambda a, b: whole({"a": a, "b": b}), "do not form their product"),
        (lambda a, b: None, "Got a NoneType"),
    ],
)
def test_columns_that_do_not_match_the_points_are_refused(backtest, message):
    with pytest.raises(SweepError, match=message):
        sweep(backtest, GRID, chunk_size=5)


def test_a_product_of_the_arrays_is_refused_under_any_names():
    with pytest.raises(SweepError, match="pair by pair"):
        sweep(lambda a, b: whole({"x": a, "y": b}), pd.DataFrame({"a": range(9), "b": range(1, 10)}))


def test_every_point_must_have_the_same_assets():
    def backtest(a, b):
        frame = waves(a, b).set_axis(b, axis=1)
        return pd.concat(dict.fromkeys("xyz"[: a[0]], frame), axis=1)

    with pytest.raises(SweepError, match="vary in number"):
        sweep(backtest, GRID, chunk_size=10)


def test_numbered_columns_are_not_taken_for_a_parameter():
    grid = {"a": [1], "b": [2, 0, 1]}
    pd.testing.assert_frame_equal(sweep(waves, grid, chunk_size=3).returns(), whole(grid))


def test_points_may_be_listed_and_hold_any_values(tmp_path):
    seen = []

    def backtest(a, stop, rule):
        seen.append((a.dtype, stop.tolist()))
        return waves(a, np.array([function([1, 5]) for function in rule]))

    points = pd.DataFrame(
        {"a": [1, 1, 2], "stop": pd.array([None, 0.1, "atr"], object), "rule": [min, max, min]}
    )
    for _ in range(2):
        assert len(sweep(backtest, points, store=tmp_path, chunk_size=3)) == 3
    assert seen == [(np.int64, [None, 0.1, "atr"])] * 2


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ([1, 2], {}, "must map parameter names"),
        ({"a": 5}, {}, r"Write \[5\]"),
        ({"a": []}, {}, "no points"),
        (GRID, {"where": lambda a, b: False}, "no points"),
        ({"a": [lambda: 1, lambda: 2]}, {}, "could not be told apart"),
        (GRID, {"chunk_size": 0}, "chunk_size"),
    ],
)
def test_bad_grids_are_refused(grid, options, message):
    with pytest.raises(OptionError, match=message):
        sweep(waves, grid, **options)


def test_a_failure_names_its_chunk_keeps_the_rest_and_blocks_the_audit(tmp_path):
    with pytest.raises(SweepError, match=r"a=\[4, 4, 4, 4, 4\], b=\[0, 1, 2, 3, 4\].*no luck") as caught:
        sweep(failing, GRID, store=tmp_path, chunk_size=5)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    trials = Trials(tmp_path)
    for read in (trials.pbo, trials.returns, lambda: pbo(trials)):
        with pytest.raises(SweepError, match=r"unfinished: \(a, b\) over 60 points"):
            read()
    assert trials.pbo(8, by=False, partial=True).n_trials == 30

    backtest, calls = spy(waves)
    sweep(backtest, GRID, store=tmp_path, chunk_size=30)
    assert next(call for call in calls if max(call)[0] >= 4) == whole().columns[30:].tolist()
    pd.testing.assert_frame_equal(trials.returns(), whole())


def test_a_failed_sweep_in_memory_can_go_on_without_the_bad_points():
    with pytest.raises(SweepError) as caught:
        sweep(failing, GRID, chunk_size=5)
    assert len(caught.value.trials) == 30
    trials = sweep(failing, GRID, where=lambda a, b: a != 4, store=caught.value.trials)
    pd.testing.assert_frame_equal(trials.returns(), whole().drop(columns=4, level="a"))


def doomed_driver(_, path):
    sweep(dying(path / "killed"), GRID, store=path, chunk_size=5)


def test_a_killed_sweep_resumes(tmp_path):
    with process(doomed_driver, tmp_path) as (driver, _):
        driver.join()
    assert driver.exitcode == -signal.SIGKILL
    assert repr(Trials(tmp_path)) == f"<Trials: 30 in {tmp_path}, sweep unfinished>"
    pd.testing.assert_frame_equal(sweep(waves, GRID, store=tmp_path).returns(), whole())


def test_a_wider_grid_runs_only_the_new_points(tmp_path):
    sweep(waves, GRID, store=tmp_path)
    backtest, calls = spy(waves)
    trials = sweep(backtest, {"b": range(10), "a": range(1, 9)}, store=tmp_path, chunk_size=100)
    assert {a for _, a in next(call for call in calls if (0, 7) in call)} == {7, 8}
    returns = trials.returns().sort_index(axis=1)
    pd.testing.assert_frame_equal(returns, whole({"a": range(1, 9), "b": range(10)}))


@pytest.mark.parametrize("grid", [GRID, {"a": [8, 9], "b": [0.5]}], ids=["same", "disjoint"])
@pytest.mark.parametrize(
    "changed",
    [
        lambda a, b: waves(a, b) - 1e-8,
        lambda a, b: waves(a, b) * np.where(a == 5, 2, 1),
        lambda a, b: waves(a, b).iloc[:-1],
        lambda a, b: waves(a, b).rename(index=lambda bar: bar + 1),
    ],
    ids=["fees", "one region", "fewer bars", "other dates"],
)
def test_stale_results_are_refused(tmp_path, grid, changed):
    sweep(waves, GRID, store=tmp_path)
    with pytest.raises(SweepError, match="data or the function has changed"):
        sweep(changed, grid, store=tmp_path)
    pd.testing.assert_frame_equal(Trials(tmp_path).returns(), whole())


def test_trials_that_never_trade_do_not_vouch_for_the_function(tmp_path):
    grid = {"a": range(30), "b": range(30)}
    sweep(lambda a, b: waves(a, b) * ((a == 11) & (b == 3)) + 0.0, grid, store=tmp_path)
    with pytest.raises(SweepError, match=r"\[11,3\]"):
        sweep(lambda a, b: waves(a, b + 1) * ((a == 11) & (b == 3)) + 0.0, grid, store=tmp_path)


@pytest.mark.parametrize("changed", range(10))
def test_a_change_to_any_one_value_of_a_parameter_is_noticed(changed):
    grid = {"a": range(1, 32), "b": range(10)}
    trials = sweep(waves, grid)
    with pytest.raises(SweepError, match=rf",{changed}\]: the data or the function"):
        sweep(lambda a, b: waves(a, b) * np.where(b == changed, 2, 1), grid, store=trials)


def test_a_parameter_that_was_ignored_and_is_now_used_is_noticed():
    grid = {"a": range(300), "b": range(2)}
    trials = sweep(lambda a, b: waves(a, 0) * (a % 50 == 7) + 0.0, grid)
    with pytest.raises(SweepError, match=r",1\]: the data or the function"):
        sweep(lambda a, b: waves(a, b) * (a % 50 == 7) + 0.0, grid, store=trials)


def test_a_sweep_that_stored_nothing_does_not_block_the_audit(tmp_path):
    with pytest.raises(SweepError, match="unexpected keyword"):
        sweep(waves, {"a": [1], "typo": [2]}, store=tmp_path)
    pd.testing.assert_frame_equal(sweep(waves, GRID, store=tmp_path).returns(), whole())


def test_a_wider_grid_that_fails_at_once_blocks_the_audit():
    trials = sweep(failing, GRID, where=lambda a, b: a < 4)
    with pytest.raises(SweepError, match="no luck"):
        sweep(failing, GRID, store=trials)
    with pytest.raises(SweepError, match="unfinished"):
        trials.pbo()


def test_an_abandoned_sweep_keeps_its_trials(tmp_path):
    with pytest.raises(SweepError):
        sweep(failing, GRID, store=tmp_path, chunk_size=5)
    trials = sweep(lambda a, b: -waves(a, b), GRID, store=tmp_path, name="mended")
    with pytest.raises(SweepError, match="abandon_sweeps"):
        trials.pbo(8)
    trials.abandon_sweeps()
    assert Trials(tmp_path).returns().shape == (64, 90)


def test_random_backtests_resume_if_they_are_seeded(tmp_path):
    def drawing(seed):
        return lambda a, b: np.random.default_rng(seed and [seed, a[0], b[0]]).normal(0, 0.01, (64, len(a)))

    for _ in range(2):
        assert len(sweep(drawing(1), GRID, store=tmp_path, chunk_size=8)) == 60
    with pytest.raises(SweepError, match="without a seed"):
        sweep(drawing(None), GRID, store=tmp_path)


def test_a_name_keeps_a_second_function_beside_the_first(tmp_path):
    sweep(waves, GRID, store=tmp_path, name="long")
    trials = sweep(lambda a, b: -waves(a, b), GRID, store=tmp_path, name="short")
    pd.testing.assert_frame_equal(trials.returns()["short"], -whole())
    assert len(trials) == 120


def test_finishing_one_sweep_does_not_clear_another(tmp_path):
    with pytest.raises(SweepError):
        sweep(failing, GRID, store=tmp_path, name="first")
    with pytest.raises(SweepError, match="unfinished: first"):
        sweep(waves, GRID, store=tmp_path).pbo()


def test_a_sweep_inside_a_block_is_recorded_once():
    with record() as outer:
        trials = sweep(lambda fast, slow: crossover(prices(), fast, slow), WINDOWS)
    pd.testing.assert_frame_equal(outer.returns(), trials.returns())


def test_a_block_refuses_to_audit_an_unfinished_sweep(tmp_path):
    with record(tmp_path), pytest.raises(SweepError) as caught:
        sweep(failing, GRID, chunk_size=5)
    with pytest.raises(SweepError, match="unfinished"):
        Trials(tmp_path).pbo(8)
    with record(tmp_path) as outer:
        sweep(waves, GRID, store=caught.value.trials)
    pd.testing.assert_frame_equal(outer.returns(), whole())


def test_a_block_gets_the_whole_of_a_resumed_sweep(tmp_path):
    def backtest(fast, slow):
        close = prices() * np.where(np.arange(160) < 150, 1, 9)
        return crossover(close, fast, slow, direction="both", freq="1h")

    sweep(backtest, WINDOWS, where=lambda fast, slow: fast < 5, store=tmp_path)
    with record() as outer:
        trials = sweep(backtest, WINDOWS, store=tmp_path)
    pd.testing.assert_frame_equal(outer.returns(), trials.returns(), check_exact=True)
    assert outer.to_matrix().ruined[:6].any()
    assert_same_audit(outer.pbo(8), trials.pbo(8))


def test_a_sweep_over_dates_alone_is_audited():
    grid = {"start": pd.date_range("2019", periods=5)}
    trials = sweep(lambda start: waves(pd.DatetimeIndex(start).day.to_numpy(), 0), grid, chunk_size=5)
    assert trials.pbo(8).n_trials == 5


@pytest.mark.parametrize("aged", [False, True])
def test_a_portfolio_is_freed_before_the_next_chunk(aged):
    made = weakref.WeakValueDictionary()

    def backtest(fast, slow):
        assert not made
        made["last"] = pf = crossover(prices(), fast, slow)
        if aged:
            gc.collect(1)
        return pf

    assert len(sweep(backtest, WINDOWS, chunk_size=5)) == 9


def test_a_setting_that_a_backtest_makes_once_lasts(monkeypatch):
    def backtest(a, b):
        if (a[0], b[0]) == (1, 0):
            monkeypatch.setitem(vbt.settings.portfolio, "fees", 0.5)
        return waves(a, b) * vbt.settings.portfolio["fees"]

    pd.testing.assert_frame_equal(sweep(backtest, GRID).returns(), whole() / 2)


def test_the_bar_counts_points(capsys):
    sweep(waves, GRID, progress=True)
    assert "60/60" in capsys.readouterr().err
