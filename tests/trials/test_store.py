import datetime as dt
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from pbo_vbt.errors import StoreError
from pbo_vbt.trials import Trials
from pbo_vbt.trials.media import Directory
from tests.trials.helpers import noise, process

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
    dates = pd.date_range("2024-03-08", periods=6, tz="America/New_York", name="Date")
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


def test_a_newer_format_is_refused(study):
    (study / "store.json").write_text('{"version": 2}')
    with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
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
    code = (
        "import sys; sys.argv[0] = 'pbo-vbt'; from pbo_vbt.trials import Trials;"
        "print(Trials(sys.argv[1]).returns().shape, 'vectorbt' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, study], text=True) == "(64, 12) False\n"
