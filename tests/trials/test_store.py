import datetime as dt
import errno
import itertools
import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import vectorbt as vbt

from pbo_vbt.errors import StoreError
from pbo_vbt.trials import Trials, storage
from pbo_vbt.trials.storage import Directory
from tests.trials.helpers import noise, prices, process

DAYS = pd.date_range("2021-11-01", periods=8)
INDEXES = [
    DAYS,
    DAYS.as_unit("s").rename("Date"),
    pd.date_range("2021-11-07", periods=8, freq="30min", tz="America/New_York", unit="ns"),
    DAYS.tz_localize(dt.timezone(dt.timedelta(hours=5, minutes=30))),
    pd.bdate_range("2021-11-01", periods=8),
    pd.period_range("2020-01", periods=8, freq="M"),
    pd.timedelta_range(0, periods=8, freq="h"),
    pd.Index(DAYS.date),
    pd.RangeIndex(5, 13),
    pd.Index(list("abcdefgh")),
    pd.MultiIndex.from_product([DAYS[:4], [1, 2]], names=["day", "session"]),
]
COLUMNS = [
    pd.Index(["a", "b"]),
    pd.Index([1, "1"], name=7),
    pd.Index([(1, 2), (3, 4)], tupleize_cols=False, name="pair"),
    pd.MultiIndex.from_arrays([[1, 2], [0.1, np.nan], [True, False]], names=["window", "window", "ewm"]),
    pd.MultiIndex.from_arrays(
        [pd.DatetimeIndex(["2020", "2021"]).tz_localize("Asia/Tokyo"), ["x", "y"]], names=["from", None]
    ),
    pd.MultiIndex.from_arrays([[1, 2], [3, 4]]),
]


@pytest.fixture
def study(tmp_path, small_files):
    """Three files of four trials."""
    Trials(tmp_path / "study").add(noise(columns=12))
    return tmp_path / "study"


@pytest.mark.parametrize(
    ("index", "columns"),
    [(index, COLUMNS[0]) for index in INDEXES] + [(DAYS, columns) for columns in COLUMNS],
)
def test_dates_and_labels_come_back_exactly(tmp_path, index, columns):
    frame = pd.DataFrame(noise(0, 2, 8).to_numpy(), index, columns)
    Trials(tmp_path).add(frame)
    pd.testing.assert_frame_equal(Trials(tmp_path).returns(), frame, check_exact=True)


def test_pandas_alone_reads_a_store(study):
    rows = pd.concat(map(pd.read_feather, sorted(study.glob("trials/*.arrow"))))
    dates = pd.read_feather(study / "axes" / f"{rows.axis.iloc[0]}.arrow").index
    np.testing.assert_array_equal(np.column_stack(rows.returns.tolist()), noise(columns=12))
    assert dates.equals(noise().index)
    assert [json.loads(label) for label in rows.label] == [[n] for n in range(12)]


def test_a_version_1_store_opens_and_grows(tmp_path):
    trials = Trials(shutil.copytree(Path(__file__).with_name("store_v1"), tmp_path / "study"))
    dates = pd.date_range("2024-03-08", periods=6, tz="America/New_York", name="Date", unit="us")
    labels = pd.MultiIndex.from_product(
        [[dt.date(2024, 1, 1)], [5, 10], [0.5]], names=["since", "fast", "stop"]
    )
    expected = pd.DataFrame(np.arange(12).reshape(6, 2) / 128, dates, labels)
    pd.testing.assert_frame_equal(trials.returns(time_axis=0), expected, check_exact=True)
    assert trials.returns(time_axis=1).to_dict("list") == {(1, "x"): [0.0, 0.25], (2, "x"): [0.0, 0.5]}
    trials.add(expected)
    assert len(trials) == 4
    trials.add(-expected)
    assert trials.time_axes().trials.tolist() == [4, 2]


def test_a_version_2_store_opens_and_grows(tmp_path):
    trials = Trials(shutil.copytree(Path(__file__).with_name("store_v2"), tmp_path / "study"))
    table = trials.table()
    assert table[["run", "lots", "bars", "adaptive", "excluded"]].to_numpy().tolist() == [
        [0, 1, 16, False, False],
        [0, 2, 16, False, True],
        [1, 3, 17, True, False],
    ]
    matrix = trials.to_matrix()
    np.testing.assert_array_equal(matrix.benchmark.returns[:, 0], [0, 1] + [-0.5, 1] * 7)
    assert (matrix.adaptive, matrix.left_out) == (True, {"excluded": ["lots=2"]})
    returns = trials.returns()
    np.testing.assert_allclose(returns[:3], [[0, 0], [0.01, 0.03], [-1 / 101, -3 / 103]])
    trials.add(-returns)
    assert trials.returns().shape == (16, 4)


@pytest.mark.parametrize("renames", range(6))
def test_a_version_1_store_survives_a_kill_at_each_step_of_its_upgrade(tmp_path, renames):
    path = shutil.copytree(Path(__file__).with_name("store_v1"), tmp_path / "study")
    before = [Trials(path).returns(time_axis=axis) for axis in range(2)]
    with process(killed_while_adding, path, renames) as (child, _):
        child.join()
    assert child.exitcode == -signal.SIGKILL
    if json.loads((path / "store.json").read_text())["version"] == 1:  # The last release can still read it.
        assert "adaptive" not in pd.read_feather(path / "trials/0000000000.arrow")
    for axis, expected in enumerate(before):
        pd.testing.assert_frame_equal(Trials(path).returns(time_axis=axis), expected)
    Trials(path).add(noise(columns=1))
    assert len(Trials(path)) == (6 if renames >= 4 else 5)


def killed_while_adding(_, path, renames):
    allowed, replace = iter(range(renames)), Path.replace

    def failing(self, target):
        if next(allowed, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(self, target)

    Path.replace = failing
    Trials(path).add(vbt.Portfolio.from_orders(prices(), 0.01))
    Trials(path).exclude(4)


def test_a_newer_format_is_refused(study):
    (study / "store.json").write_text('{"version": 3}')
    with pytest.raises(StoreError, match=r"format 3.*Upgrade"):
        Trials(study)


def test_many_small_runs_share_a_file(tmp_path):
    for n in range(40):
        Trials(tmp_path).add(noise(columns=40)[[n]])
    assert len(list(tmp_path.glob("trials/*"))) == 1
    pd.testing.assert_frame_equal(Trials(tmp_path).returns(), noise(columns=40))


def test_no_file_stays_mapped(study):
    trials = Trials(study)
    kept = trials.to_matrix(), trials.returns()
    assert kept[0].take(np.array([0, 11])).shape == (64, 2)
    assert not [entry.path for entry in psutil.Process().memory_maps() if str(study) in entry.path]


def test_a_file_is_not_mapped_while_it_is_replaced(tmp_path, monkeypatch):
    mapped, replace = [], Path.replace

    def watching(self, target):
        mapped.append(str(target) in {entry.path for entry in psutil.Process().memory_maps()})
        return replace(self, target)

    trials = Trials(tmp_path)
    trials.add(noise(0))
    monkeypatch.setattr(Path, "replace", watching)
    trials.add(noise(1))
    assert mapped == [False, False]


def test_adding_succeeds_beside_a_reader_under_the_rules_of_windows(tmp_path, monkeypatch):
    """There, a file cannot be replaced while it is mapped, nor while a reader has it open."""
    replace, attempts = Path.replace, itertools.count()

    def refusing(self, target):
        mapped = str(target) in {entry.path for entry in psutil.Process().memory_maps()}
        if mapped or next(attempts) % 3 == 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", refusing)
    trials, reading = Trials(tmp_path), []
    for part in range(5):
        trials.add(noise(part), part=part)
        reading.append(next(Trials(tmp_path).to_matrix().read(np.arange(4))))
    assert len(Trials(tmp_path)) == 20


def test_a_file_that_stays_locked_is_not_blamed_on_disk_space(tmp_path, monkeypatch):
    def refusing(self, target):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(storage, "RETRY_SECONDS", [0])
    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.raises(StoreError, match=r"denied.*holds the file open"):
        Trials(tmp_path).add(noise())


@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP, errno.EIO])
def test_a_mount_that_cannot_sync_a_folder_works_but_a_failing_disk_does_not(tmp_path, monkeypatch, code):
    def syncing(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", syncing)
    with pytest.raises(StoreError) if code == errno.EIO else nullcontext():
        Trials(tmp_path).add(noise())
        assert len(Trials(tmp_path)) == 4


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-900])])
def test_a_damaged_benchmark_is_named(tmp_path, damage):
    Trials(tmp_path).add(vbt.Portfolio.from_orders(prices(), [[0.01, 0.02]]))
    damage(tmp_path / "benchmarks/0000000000.arrow")
    with pytest.raises(StoreError, match="benchmarks/0000000000"):
        Trials(tmp_path).pbo()


@pytest.mark.parametrize(
    "pattern", ["trials/*00.arrow", "trials/*04.arrow", "trials/*08.arrow", "axes/*", "*.json"]
)
@pytest.mark.parametrize("keep", [None, 0, 0.5], ids=["deleted", "emptied", "cut"])
@pytest.mark.parametrize("reopen", [False, True])
def test_a_lost_or_cut_file_is_named(study, pattern, keep, reopen):
    trials = Trials(study)
    [path] = study.glob(pattern)
    data = path.read_bytes()
    path.unlink()
    if keep is not None:
        path.write_bytes(data[: int(len(data) * keep)])
    with pytest.raises(StoreError, match=re.escape(path.name)):
        (Trials(study) if reopen else trials).returns()


def test_a_flipped_bit_is_named_unless_it_is_padding(tmp_path):
    frame = noise(columns=2, bars=8)
    Trials(tmp_path).add(frame)
    [path] = tmp_path.glob("trials/*")
    data, messages = path.read_bytes(), []
    for byte in range(0, len(data), 7):
        path.write_bytes(data[:byte] + bytes([data[byte] ^ 1 << byte % 8]) + data[byte + 1 :])
        try:
            pd.testing.assert_frame_equal(Trials(tmp_path).returns(), frame, check_exact=True)
        except StoreError as error:
            messages.append(str(error))
    assert all(path.name in message for message in messages)
    assert any("returns do not match" in message for message in messages)
    assert any("labels do not match" in message for message in messages)


def test_appending_does_not_hide_damage(tmp_path):
    Trials(tmp_path).add(noise())
    [path] = tmp_path.glob("trials/*")
    path.write_bytes(path.read_bytes().replace(noise().iloc[3, 3].tobytes(), bytes(8)))
    with pytest.raises(StoreError, match=path.name):
        Trials(tmp_path).add(noise(1))


def test_an_append_visits_only_the_newest_files(study, monkeypatch):
    trials, visited, stamp = Trials(study), set(), Directory.stamp
    trials.add(noise(1, 12))
    Trials(study).add(noise(2))
    trials.add(noise(3))
    monkeypatch.setattr(Directory, "stamp", lambda self, name: visited.add(name) or stamp(self, name))
    for seed, columns in enumerate([12, 12, 4, 4, 4]):
        trials.add(noise(seed, columns))
    assert min(visited - {"store.json"}) == "trials/0000000020.arrow"
    assert len(trials) == 36


@pytest.mark.parametrize("kept", [0, 4, 8, 12])
@pytest.mark.parametrize("others", [0, 16])
def test_an_open_store_may_be_replaced_by_an_earlier_copy(tmp_path, small_files, kept, others):
    path, frame = tmp_path / "study", noise(columns=16)
    path.mkdir()
    trials = Trials(path)
    for first in range(0, 16, 4):
        if first == kept:
            shutil.copytree(path, tmp_path / "copy", copy_function=os.link)  # The very same files.
        trials.add(frame.iloc[:, first : first + 4])
    trials.add(frame)
    shutil.rmtree(path)
    (tmp_path / "copy").rename(path)
    if others:
        Trials(path).add(noise(1, others))
    trials.add(frame)
    assert len(Trials(path)) == 16 + others


def test_a_stray_file_is_named(study):
    shutil.copy(study / "trials/0000000004.arrow", study / "trials/0000000004 (copy).arrow")
    with pytest.raises(StoreError, match="copy"):
        Trials(study)


def test_a_full_disk_loses_nothing(tmp_path):
    import resource

    trials = Trials(tmp_path)
    trials.add(noise(0), part=0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**23, limits[1]))
    try:
        with pytest.raises(StoreError, match="Cannot write"):
            trials.add(noise(1, 2**14 + 1), part=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_array_equal(Trials(tmp_path).returns(), noise(0))
    assert not list(tmp_path.glob("*.tmp"))
    trials.flush()
    assert len(Trials(tmp_path)) == 2**14 + 5


class Crash(BaseException):
    pass


@pytest.mark.usefixtures("small_files")
@pytest.mark.parametrize("renames", range(6))
def test_a_write_may_stop_between_any_two_files(tmp_path, monkeypatch, renames):
    allowed, replace = iter(range(renames)), Path.replace

    def failing(self, target):
        if next(allowed, None) is None:
            raise Crash
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(Crash):
            Trials(tmp_path).add(noise(columns=12))
    assert len(Trials(tmp_path)) == 4 * max(0, renames - 2)
    Trials(tmp_path).add(noise(columns=12))
    pd.testing.assert_frame_equal(Trials(tmp_path).returns(), noise(columns=12))


def writer(pipe, path, numbers):
    trials = Trials(path)
    pipe.send("ready")
    pipe.recv()
    for n in numbers:
        trials.add(np.full(9000, n / 1e6), n=n)
        pipe.send(n)


def numbers_in(path):
    returns = Trials(path).returns()
    assert (returns == returns.columns.to_numpy() / 1e6).all(axis=None)
    return returns.columns.tolist()


def test_every_finished_trial_survives_a_kill(tmp_path):
    count = 0
    for delay in np.linspace(0, 0.06, 10):
        with process(writer, tmp_path, range(count, 10**6)) as (child, pipe):
            pipe.send(pipe.recv())
            count = pipe.recv() + 1
            time.sleep(delay)
            child.kill()
            with suppress(EOFError):
                while True:
                    count = pipe.recv() + 1
        assert child.exitcode == -signal.SIGKILL
        assert numbers_in(tmp_path) in (list(range(count)), list(range(count + 1)))


def test_two_processes_append_while_a_third_reads(tmp_path):
    with (
        process(writer, tmp_path, range(60)) as (first, to_first),
        process(writer, tmp_path, range(40, 100)) as (second, to_second),
    ):
        assert to_first.recv() == to_second.recv() == "ready"
        to_first.send("go")
        to_second.send("go")
        counts = [0]
        while first.is_alive() or second.is_alive():
            counts.append(len(Trials(tmp_path)))
    assert (first.exitcode, second.exitcode) == (0, 0)
    assert counts == sorted(counts)
    assert sorted(numbers_in(tmp_path)) == list(range(100))


def test_the_command_opens_a_store_without_loading_vectorbt(study):
    code = "import sys, pbo_vbt_command; pbo_vbt_command.main(); print('vectorbt' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "audit", study], text=True)
    assert "12 trials" in " ".join(printed.split())
    assert printed.endswith("False\n")
