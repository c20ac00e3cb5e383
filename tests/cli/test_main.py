"""`pbo-vbt audit` gives what the library gives, and its exit code can be trusted."""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pbo_vbt
from pbo_vbt.audit import pbo
from pbo_vbt.cli import main
from pbo_vbt.cli.arguments import parse
from pbo_vbt.files import read
from pbo_vbt.options import Options
from pbo_vbt.trials import Trials

ROOT = Path(__file__).parents[2]
MODULE, FUNCTION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"][
    "pbo-vbt"
].split(":")
COMMAND = [sys.executable, "-c", f"from {MODULE} import {FUNCTION}; raise SystemExit({FUNCTION}())", "audit"]
DAYS = pd.date_range("2021", periods=240)
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(
    RNG.normal(0, 0.01, (240, 12)),
    DAYS,
    pd.MultiIndex.from_product([[5, 10, 20], [0.1, 0.2], ["X", "Y"]], names=["fast", "stop", None]),
)
ONE_ASSET = NOISE.xs("X", axis=1, level=2)
MARKET = pd.Series(RNG.normal(0, 0.01, 240), DAYS)


@pytest.fixture
def audit(tmp_path, monkeypatch, capsys):
    """Runs the command on a frame or a path, in an empty folder: the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def audit(source, flags=""):
        if isinstance(source, pd.DataFrame):
            source.to_csv("returns.csv")
            source = "returns.csv"
        return main(["audit", source, "-S", "8", *flags.split()]), *capsys.readouterr()

    return audit


def as_json(result):
    return json.loads(json.dumps(result.to_dict() | {"gate": None}))


def test_defaults_are_those_of_the_library():
    assert Options(**parse(["audit", "returns.csv"])[1]) == Options()


@pytest.mark.parametrize("frame", [ONE_ASSET, NOISE], ids=["one asset", "two assets"])
def test_prints_the_result(audit, frame):
    # The library goes first, as compiling shows a progress bar.
    printed = f"{pbo(frame, S=8)}\n".replace("stats()", "--stats")
    assert audit(frame) == (0, printed, "")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--pool --no-screen --embargo 2", {"by": False, "screen": False, "embargo": 2}),
        ("--by stop --by -1", {"by": ["stop", 2]}),
        ("--metric mean --risk-free 1e-4", {"metric": "mean", "risk_free": 1e-4}),
        ("--max-splits 20 --seed 3", {"max_splits": 20, "seed": 3}),
        ("--n-trials 500 --periods-per-year 252", {"n_trials": 500, "periods_per_year": 252}),
        ("--across 2 --select plateau", {"across": 2, "select": "plateau"}),
        ("--require max_drawdown=-0.2 --require mean=0", {"require": {"max_drawdown": -0.2, "mean": 0}}),
        ("--holdout 40 --adaptive", {"holdout": 40, "adaptive": True}),
        (
            "--holdout 0.25 --no-adaptive --no-benchmark",
            {"holdout": 0.25, "adaptive": False, "benchmark": False},
        ),
        ("--holdout 2021-07-01", {"holdout": "2021-07-01"}),
    ],
)
def test_flags_reach_the_library(audit, flags, options):
    code, out, _ = audit(NOISE, f"--json {flags}")
    assert (code, json.loads(out)) == (0, as_json(pbo(NOISE, S=8, **options)))


@pytest.mark.parametrize("metric", ["sharpe", "information_ratio"])
def test_benchmark_as_a_column_or_a_file(audit, metric):
    expected = as_json(pbo(ONE_ASSET, S=8, metric=metric, benchmark=MARKET))
    MARKET[::-1].to_csv("market.csv")
    joined = pd.concat([ONE_ASSET, MARKET.to_frame(("SPY", ""))], axis=1).rename_axis(
        columns=["fast", "stop"]
    )
    headed = joined.rename(columns={"SPY": "Benchmark"})
    for frame, flags in [(ONE_ASSET, "--benchmark market.csv"), (joined, "--benchmark SPY"), (headed, "")]:
        assert json.loads(audit(frame, f"--json --metric {metric} {flags}")[1]) == expected
    assert as_json(pbo(read("returns.csv"), S=8, metric=metric)) == expected
    assert json.loads(audit(headed, "--json --no-benchmark")[1]) == as_json(pbo(ONE_ASSET, S=8))


def test_equity_gives_the_pbo_of_its_returns(audit):
    _, out, _ = audit(100 * (1 + ONE_ASSET).cumprod(), "--equity --json")
    assert json.loads(out)["pbo"] == pbo(ONE_ASSET[1:], S=8).pbo


def test_an_account_that_goes_bust_stays_bust(audit):
    curves, returns = 100 * (1 + ONE_ASSET).cumprod(), ONE_ASSET.copy()
    curves.iloc[100:, 0] = -np.arange(140.0)  # A growing debt would look like a gain.
    returns.iloc[100:, 0] = [-1] + [0] * 139
    _, out, _ = audit(curves, "--equity --json")
    assert json.loads(out)["pbo"] == pbo(returns[1:], S=8).pbo
    assert "1 bust account" in audit(curves, "--equity")[1]


def test_the_gate_passes_at_the_limit_and_fails_under_it(audit):
    value = pbo(ONE_ASSET, S=8).pbo
    assert audit(ONE_ASSET, f"--max-pbo {value}")[0] == 0
    code, out, err = audit(ONE_ASSET, f"--max-pbo {value - 1e-9} --json")
    assert (code, json.loads(out)["gate"]["passed"]) == (3, False)
    assert err.startswith("Failed")


def test_one_group_over_the_limit_fails_the_gate(audit):
    frame = NOISE.copy()
    frame.iloc[:, 0] += 0.02
    code, out, _ = audit(frame, "--max-pbo 0 --json")
    (failure,) = json.loads(out)["gate"]["failures"]
    assert (code, "Y" in failure) == (3, True)


def test_a_group_that_cannot_be_scored_fails_the_gate(audit):
    frame = NOISE * np.tile([1, 0], 6)
    assert audit(frame)[0] == 0
    code, _, err = audit(frame, "--max-pbo 1")
    assert (code, "Y: not scored" in err) == (3, True)


def test_the_verdict_gate_needs_every_group(audit):
    frame = NOISE.copy()
    frame.iloc[:, 0] += 0.02
    codes = [result.verdict.code for result in pbo(frame, S=8).values()]
    assert codes[0] == "holds_up" != codes[1]
    assert audit(frame, f"--verdict holds_up --verdict {codes[1]}")[0] == 0
    assert audit(frame, f"--verdict holds_up --verdict {codes[1]} --max-pbo 0")[0] == 3
    code, out, _ = audit(frame, "--verdict holds_up --json")
    failure = f"{pbo(frame, S=8).name('Y')}: The verdict is {codes[1]}."
    gate = {"max_pbo": None, "verdicts": ["holds_up"], "passed": False, "failures": [failure]}
    assert (code, json.loads(out)["gate"]) == (3, gate)


def test_adaptive_trials_have_no_pbo_to_pass_with(audit):
    code, _, err = audit(ONE_ASSET, "--adaptive --max-pbo 1")
    assert (code, "adaptive" in err) == (3, True)


@pytest.mark.parametrize("frame", [ONE_ASSET, NOISE], ids=["one asset", "two assets"])
def test_stats_prints_every_row(audit, frame):
    result = pbo(frame, S=8) if frame is ONE_ASSET else pbo(frame, S=8)["Y"]
    printed = " ".join(audit(frame, "--stats")[1].split())
    assert all(" ".join(row) in printed for row in result.table())


@pytest.mark.parametrize(("frame", "train", "test"), [(ONE_ASSET, "3M", "1M"), (NOISE, 100, 30)])
def test_a_walk_forward_follows_the_result(audit, frame, train, test):
    result = pbo(frame, S=8)
    replay = result.walk_forward(train=train, test=test, switch_cost=0.01)
    flags = f"--walk-forward {train} {test} --switch-cost 0.01"
    assert audit(frame, flags)[1] == f"{audit(frame)[1]}\n{replay}\n"
    printed = json.loads(audit(frame, f"{flags} --json")[1])
    assert printed == as_json(result) | {"walk_forward": replay.to_dict()}


@pytest.mark.parametrize("flags", ["--holdout 01/02/2021", "--require trades", "--select top"])
def test_values_that_do_not_parse(audit, flags):
    with pytest.raises(SystemExit, match="2"):
        audit(ONE_ASSET, flags)


def test_a_crash_is_no_outcome(audit, monkeypatch):
    monkeypatch.setattr("pbo_vbt.cli.run.pbo", lambda *_, **__: int("fault"))
    with pytest.raises(ValueError, match="fault"):
        audit(ONE_ASSET, "--max-pbo 1")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-S 7", "odd"),
        ("--max-pbo 20", "from 0 to 1"),
        ("--max-pbo nan", "from 0 to 1"),
        ("--metric luck", "sharpe"),
        ("--metric alpha", "--benchmark"),
        ("--verdict good", "holds_up"),
        ("--benchmark QQQ", "QQQ"),
        ("--walk-forward 3Y 6M", "3Y"),
        ("--title Momentum", "--html"),
        ("--by slow", "slow"),
        ("--by fast --pool", "one of the two"),
        ("--html returns.csv", "overwrite"),
        ("--html nowhere/audit.html", "folder that exists"),
    ],
)
def test_bad_flags(audit, flags, message):
    code, out, err = audit(ONE_ASSET, f"--json {flags}")
    assert (code, out) == (2, "")
    assert message in err


def test_equity_curves_are_refused_with_the_flag_for_them(audit):
    code, _, err = audit(100 * (1 + ONE_ASSET).cumprod())
    assert (code, "--equity" in err) == (2, True)


def test_a_mistyped_path_or_an_empty_folder_creates_nothing(audit, tmp_path):
    assert [audit(path)[0] for path in ["study", "."]] == [2, 2]
    assert not list(tmp_path.iterdir())


def test_a_store_and_its_time_axes(audit):
    trials = Trials("study")
    trials.add(ONE_ASSET)
    assert json.loads(audit("study", "--json")[1]) == as_json(trials.pbo(S=8))
    trials.add(ONE_ASSET[140:])
    code, _, err = audit("study")
    assert (code, "--time-axis" in err) == (2, True)
    assert json.loads(audit("study", "--json --time-axis 1")[1])["n_obs"] == 96


def test_the_report_has_the_title_and_the_notes(audit):
    audit(ONE_ASSET, "--html audit.html --title Momentum-2021 --notes Fees-are-left-out")
    page = Path("audit.html").read_text(encoding="utf-8")
    assert ("Momentum-2021" in page, "Fees-are-left-out" in page) == (True, True)


def test_a_failed_gate_still_writes_the_report(audit):
    code, out, _ = audit(ONE_ASSET, "--html audit.html --json --max-pbo 0")
    assert (code, json.loads(out)["n_trials"]) == (3, 6)
    assert pbo(ONE_ASSET, S=8).best_name in Path("audit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flag", "code", "unwanted"),
    [("--help", 0, {"numpy", "pandas"}), ("--max-pbo=0", 3, {"vectorbt", "plotly"})],
)
def test_the_command_imports_only_what_it_needs(tmp_path, monkeypatch, flag, code, unwanted):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    ONE_ASSET.to_csv(tmp_path / "returns.csv")
    done = subprocess.run([*COMMAND, tmp_path / "returns.csv", flag], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "argparse" in imported, imported & unwanted) == (code, True, set())


def test_a_script_named_like_the_command_gets_the_whole_package(tmp_path):
    script = tmp_path / "pbo-vbt.py"
    script.write_text("import pbo_vbt, vectorbt; assert vectorbt.Portfolio.pbo and pbo_vbt.read")
    subprocess.run([sys.executable, script], check=True)


def test_standard_input_and_a_console_that_lacks_the_letters(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    frame = ONE_ASSET.set_axis([f"\u7b56\u7565{n}" for n in range(6)], axis=1)
    done = subprocess.run([*COMMAND, "-", "-S", "8"], input=frame.to_csv().encode(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert pbo(frame, S=8).best_name.encode("cp1252", "backslashreplace") in done.stdout


def test_the_gate_decides_the_exit_code_when_nobody_reads_the_output(tmp_path):
    ONE_ASSET.to_csv(tmp_path / "returns.csv")
    closed, pipe = os.pipe()
    os.close(closed)
    done = subprocess.run(
        [*COMMAND, tmp_path / "returns.csv", "--max-pbo=0"], stdout=pipe, stderr=subprocess.PIPE
    )
    os.close(pipe)
    assert (done.returncode, b"pipe" in done.stderr) == (3, False)


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert (
        capsys.readouterr().out.split() == ["pbo-vbt", pbo_vbt.__version__] == ["pbo-vbt", version("pbo-vbt")]
    )


def test_messages_about_a_file_name_flags(audit):
    Path("months.csv").write_text(ONE_ASSET[:12].to_csv(date_format="%d/%m/%Y"))
    assert "Give --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'." in audit("months.csv")[2]


def test_a_t_bill_is_set_aside_or_the_flag_is_named(audit):
    rate = np.linspace(1e-4, 2e-4, 240)
    frame = ONE_ASSET.set_axis(list("abcdef"), axis=1)
    assert json.loads(audit(frame.assign(RF=rate), "--json")[1]) == as_json(pbo(frame, S=8))
    code, _, err = audit(frame.assign(DTB3=rate))
    assert (code, "DTB3" in err, "--drop NAME" in err) == (2, True, True)
