import datetime as dt
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt.audit import pbo
from pbo_vbt.errors import DataError, StoreError
from pbo_vbt.trials import Trials
from tests.trials.helpers import assert_same_audit, crossover, noise, prices, simulate


@pytest.fixture(params=["memory", "disk"])
def trials(request, tmp_path):
    return Trials(tmp_path / "study" if request.param == "disk" else None)


def test_labels_stand_ahead_of_the_columns(trials):
    trials.add(noise(0, 2), rule="a")
    trials.add(noise(1, 2), rule="b")
    expected = pd.concat({"a": noise(0, 2), "b": noise(1, 2)}, axis=1, names=["rule"])
    pd.testing.assert_frame_equal(trials.returns(), expected)


def test_a_rerun_is_not_counted_and_other_returns_never_overwrite(trials):
    first, second = noise(0)[0].rename(None), noise(1)[0].rename(None)
    for returns in (first, first, second, first):
        trials.add(returns, fast=10)
    assert trials.returns().columns.to_frame(index=False).to_dict("list") == {"run": [0, 2], "fast": [10, 10]}
    np.testing.assert_array_equal(trials.returns(), np.c_[first, second])


def test_a_column_that_one_grid_holds_twice_stays_twice(trials):
    frame = noise().iloc[:, [0, 1, 1]]
    trials.add(frame)
    trials.add(frame)
    pd.testing.assert_frame_equal(trials.returns(), frame)


def test_later_edits_change_nothing(trials):
    values = np.array(noise(), order="F")
    trials.add(values)
    values[:] = 0
    np.testing.assert_array_equal(trials.returns(), noise())


def test_trials_with_different_parameters_are_one_search(trials):
    frame = noise(columns=6)
    for n in range(6):
        trials.add(frame[n].to_numpy(), **({"fast": n} if n % 2 else {"rsi": n, "side": "long"}))
    labels = trials.returns().columns
    assert labels.names == ["rsi", "side", "fast"]
    assert labels.to_frame().fast.isna().tolist() == [True, False] * 3
    np.testing.assert_array_equal(trials.pbo(8).logits, pbo(frame, 8).logits)
    assert trials.pbo(8).best_name in " ".join(str(trials.pbo(8)).split())


@pytest.mark.parametrize("assets", [list("wxyz"), [7203, 6758, 9984, 8306]])
@pytest.mark.parametrize("as_series", [False, True])
def test_plain_returns_of_several_assets_are_grouped_as_their_matrix_is(trials, assets, as_series):
    frames = {fast: noise(fast).set_axis(assets, axis=1) for fast in range(3)}
    for fast, frame in frames.items():
        for part in [frame[asset] for asset in assets] if as_series else [frame]:
            trials.add(part, fast=fast)
    expected = pbo(pd.concat(frames, axis=1, names=["fast"]), 8)
    for result in (trials.pbo(8), pbo(trials.returns(), 8)):
        assert list(result) == assets
        for asset in assets:
            assert_same_audit(result[asset], expected[asset])


def rules(seed):
    entries = noise(seed, bars=160).set_axis(list("wxyz"), axis=1) > 0
    return vbt.Portfolio.from_signals(prices(), entries, ~entries)


@pytest.mark.parametrize(
    "parts",
    [
        lambda seed: [noise(seed).to_numpy()],
        lambda seed: [rules(seed)],
        lambda seed: [noise(seed)[n].rename((5, 10 * n + 10)) for n in range(4)],
    ],
    ids=["column numbers", "one set of prices", "parameters"],
)
def test_columns_that_are_no_assets_stay_one_search(trials, parts):
    for seed in range(2):
        for part in parts(seed):
            trials.add(part, seed=seed)
    assert trials.returns().columns.names == ["seed", "column"]
    assert trials.pbo(8).n_trials == pbo(trials.returns(), 8).n_trials == 8


def test_one_named_series_keeps_its_name_and_joins_the_search(trials):
    trials.add(noise())
    trials.add(noise(1)[0].rename("carry"))
    assert trials.returns().columns[-1][-1] == "carry"
    assert trials.pbo(8).n_trials == 5


def test_dates_may_be_the_only_label(trials):
    for n, start in enumerate(pd.date_range("2019", periods=4)):
        trials.add(noise()[n].rename(None), start=start)
    for result in (trials.pbo(8), pbo(trials.returns(), 8)):
        np.testing.assert_array_equal(result.logits, pbo(noise(), 8).logits)


def test_a_transposed_frame_is_still_refused(trials):
    trials.add(noise(columns=64).T)
    with pytest.raises(DataError, match="columns are dates"):
        trials.pbo(8)


@pytest.mark.parametrize(
    ("source", "labels", "message"),
    [
        ({"a": 1}, {}, "Got a dict"),
        (np.zeros((2, 2, 2)), {}, r"shape \(2, 2, 2\)"),
        (list(noise().to_numpy().T), {}, "rows or trials"),
        (noise().iloc[:0], {}, "empty"),
        (noise().astype(str), {}, "not a real number"),
        (pd.Series([0.1, 0.2], [1, "a"]), {}, "mixes types"),
        (noise().tz_localize(dt.timezone(dt.timedelta(seconds=3630))), {}, "index .* cannot be stored"),
        (noise(), {"n": 1}, "already have a level named 'n'"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_trials_usable(trials, source, labels, message):
    with pytest.raises(DataError, match=message):
        trials.add(source, **labels)
    trials.add(noise())
    assert len(trials) == 4


def test_the_help_of_the_audit_shows_every_option():
    options = list(inspect.signature(pbo).parameters)[1:]
    assert list(inspect.signature(Trials().pbo).parameters) == [*options, "time_axis", "partial"]
    assert all(f"\n{option} : " in Trials.pbo.__doc__ for option in options)


def test_a_mistyped_path_is_named_and_not_created(tmp_path):
    with pytest.raises(DataError, match=r"no trials in .*typo"):
        Trials(tmp_path / "typo").pbo()
    assert not (tmp_path / "typo").exists()


def test_another_time_axis_is_kept_and_can_be_chosen(trials):
    frames = [noise(0), noise(1, start="2020-01-02"), noise(2, 3, bars=48)]
    for n in range(3):
        for frame in frames:
            trials.add(frame[[n]])
    assert len(trials) == 9
    assert trials.time_axes().bars.tolist() == [64, 64, 48]
    for number, frame in enumerate(frames):
        pd.testing.assert_frame_equal(trials.returns(time_axis=number), frame.iloc[:, :3])
        assert_same_audit(trials.pbo(8, time_axis=number), pbo(frame.iloc[:, :3], 8))


def test_the_same_dates_are_one_axis_whatever_their_resolution_and_name(trials):
    trials.add(noise(0), part=0)
    trials.add(noise(1).set_axis(noise().index.as_unit("s").rename("Date")), part=1)
    assert trials.returns().shape == (64, 8)


@pytest.mark.usefixtures("small_files")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"screen": False},
        {"metric": "sortino", "embargo": 1, "risk_free": 1e-4},
        {"metric": "calmar", "periods_per_year": 252, "max_splits": 20, "seed": 3},
        {"metric": "information_ratio", "benchmark": noise(9, 1, 101)[0]},
        {"metric": np.median, "n_trials": 500},
    ],
)
def test_the_audit_is_exactly_that_of_the_matrix(trials, options):
    frame = noise(columns=30, bars=101)
    frame[4], frame[20] = 0.0, frame[7]
    frame.iloc[:3] = 0.0
    for first in range(0, 30, 10):
        trials.add(frame.iloc[:, first : first + 10])
    result, expected = trials.pbo(8, **options), pbo(frame, 8, **options)
    assert_same_audit(result, expected)
    assert result.to_dict() == expected.to_dict()


def test_a_result_keeps_to_its_own_trials_while_the_study_grows(trials):
    trials.add(noise(0), day=1)
    result = trials.pbo(8)
    trials.add(noise(1), day=2)
    np.testing.assert_array_equal(result.returns(), noise(0))


def test_a_portfolio_is_audited_as_it_would_be_alone(trials):
    close = pd.concat({"up": prices(0) * np.geomspace(1, 9, 160), "flat": prices(1)}, axis=1, names=["book"])
    pf = crossover(close, [2, 3, 4, 5, 200], [9, 12, 15, 18, 300], freq="4h")
    shorts = vbt.Portfolio.from_signals(
        close["up"], pd.DataFrame(np.eye(160, dtype=bool)[:, ::30], close.index), direction="shortonly"
    )
    trials.add(pf)
    result, expected = trials.pbo(8), pbo(pf, 8)
    assert list(result) == list(expected) == ["up", "flat"]
    for coin in expected:
        assert_same_audit(result[coin], expected[coin])

    bust = Trials()
    bust.add(shorts)
    assert bust.to_matrix().ruined.any()
    assert_same_audit(bust.pbo(8), pbo(shorts, 8))


def test_accounts_that_share_cash_are_the_trials(trials):
    close = pd.concat({"a": prices(0), "b": prices(1)}, axis=1, names=["symbol"])
    pf = crossover(close, [2, 3, 4], [9, 12, 15], cash_sharing=True, group_by=["fast_window", "slow_window"])
    trials.add(pf)
    assert len(trials) == 3
    assert_same_audit(trials.pbo(8), pbo(pf, 8))


def test_a_trial_that_names_no_asset_joins_the_one_with_its_prices(trials):
    for symbol, seed in [("A", 0), ("B", 1)]:
        for run in range(3):
            trials.add(simulate(prices(seed), run), symbol=symbol)
    trials.add(simulate(prices(1), 7))
    assert {symbol: result.n_trials for symbol, result in trials.pbo(8).items()} == {"A": 3, "B": 4}


def test_bare_returns_join_the_portfolios_with_their_label(trials):
    for coin, seed in [("A", 0), ("B", 1)]:
        trials.add(simulate(prices(seed), 0), book=coin)
        trials.add(simulate(prices(seed), 1), book=coin)
        trials.add(simulate(prices(seed), 2).returns(), book=coin)
    assert {coin: result.n_trials for coin, result in trials.pbo(8).items()} == {"A": 3, "B": 3}


def test_only_trials_with_a_path_go_to_another_process(tmp_path):
    trials = Trials(tmp_path)
    pickle.loads(pickle.dumps(trials)).add(noise())
    assert len(trials) == 4
    with pytest.raises(StoreError, match="Give them a path"):
        pickle.dumps(Trials())
