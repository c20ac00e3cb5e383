"""The windows of a walk-forward, and the splits of scikit-learn, skfolio and vectorbt."""

import datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from skfolio.model_selection import CombinatorialPurgedCV, WalkForward
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import pbo_vbt
from pbo_vbt import OptionError
from tests import naive
from tests.validation import loop

RETURNS = loop.grid(0)


def audit(returns=RETURNS, **options):
    return pbo_vbt.pbo(returns, S=4, periods_per_year=1, **options)


def on(index):
    return audit(pd.DataFrame(naive.noise(0, len(index), 3), index))


def giving(*splits):
    return SimpleNamespace(split=lambda frame: iter(splits))


def test_months_follow_the_calendar_from_a_month_end():
    picks = on(pd.date_range("2020-01-31", "2020-07-10")).walk_forward("2M", "1M").picks
    days = {name: picks[name].dt.strftime("%m-%d").tolist() for name in picks.columns[:4]}
    assert days == {
        "train_start": ["01-31", "02-29", "03-31", "04-30"],
        "train_end": ["03-30", "04-29", "05-30", "06-29"],
        "test_start": ["03-31", "04-30", "05-31", "06-30"],
        "test_end": ["04-29", "05-30", "06-29", "07-10"],
    }


@pytest.mark.parametrize("anchored", [False, True])
def test_spans_equal_a_plain_loop_over_dates(anchored):
    dates, splits = RETURNS.index, []
    start, back, step = dates[0] + pd.Timedelta(days=90), pd.Timedelta(days=90), pd.Timedelta(days=25)
    while start <= dates[-1]:
        train = (dates < start) & (anchored | (dates >= start - back))
        splits.append((np.flatnonzero(train), np.flatnonzero((dates >= start) & (dates < start + step))))
        start += step
    found = audit().walk_forward("90D", step, anchored)
    loop.check(found, loop.validate(RETURNS, splits))
    latest = np.flatnonzero(anchored | (dates > dates[-1] - back))
    assert [[found.current]] == loop.validate(RETURNS, [(latest, latest)]).trials


@pytest.mark.parametrize(
    "spellings",
    [
        ["6M", "2Q", "0.5Y", "6ME", "6 months", pd.DateOffset(months=6)],
        ["2W", "14d", "336h", datetime.timedelta(14), np.timedelta64(14, "D"), 10, np.int64(10)],
    ],
)
def test_spellings_of_one_length_agree(spellings):
    first, *others = (audit().walk_forward(each, each).picks for each in spellings)
    for picks in others:
        pd.testing.assert_frame_equal(picks, first)


def test_rows_and_spans_mix_and_empty_windows_are_dropped():
    daily = audit().walk_forward(200, "1D").picks
    assert daily["test_start"].tolist() == daily["test_end"].tolist() == RETURNS.index[200:].tolist()
    assert daily["train_start"].tolist() == RETURNS.index[:40].tolist()
    picks = audit().walk_forward("4W", 100).picks
    assert picks["train_start"].tolist() == RETURNS.index[[0, 100, 200]].tolist()


def test_a_training_window_inside_a_gap_holds_cash():
    found = on(pd.date_range("2020", periods=60).append(pd.date_range("2021", periods=60))).walk_forward(
        "1M", "1M"
    )
    assert (
        found.picks["trial"].isna().tolist()
        == found.picks["train_start"].isna().tolist()
        == [False, True, False, False]
    )


def test_days_keep_to_the_local_clock_and_hours_do_not():
    result = on(pd.date_range("2021-10-28", "2021-11-12", freq="30min", tz="America/New_York"))
    assert set(result.walk_forward("5D", "1D").picks["test_start"].dt.hour) == {0}
    assert set(result.walk_forward("50h", "5h").picks["test_start"].diff()[1:]) == {pd.Timedelta(hours=5)}


@pytest.mark.parametrize(
    "kind",
    [
        lambda d: d.to_period("D"),
        lambda d: d.strftime("%Y-%m-%d"),
        lambda d: pd.Index(d.date),
        lambda d: d - d[0],
        lambda d: d.as_unit("s"),
    ],
)
def test_every_kind_of_date_takes_spans(kind):
    dates = pd.date_range("2020", periods=100)
    found = on(kind(dates)).walk_forward("30D", "20D")
    assert found.picks["test_start"].tolist() == kind(dates)[30::20].tolist()
    assert found.to_dict()["n_splits"] == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"train": bad}, "not a length")
            for bad in [
                "6m",
                "0D",
                "-1Y",
                "1.5M",
                "soon",
                0,
                2.5,
                pd.DateOffset(month=6),
                True,
                None,
                "9" * 30 + "D",
            ]
        ),
        ({"train": "5Y"}, "nothing to test"),
        ({"train": "99999D"}, "nothing to test"),
        ({"train": 240}, "nothing to test"),
        ({"train": 1}, "under 2 rows"),
        ({"train": []}, "from 1 to 100 settings"),
        ({"anchored": "no"}, "True or False"),
        *(({"top": bad}, "top must be") for bad in [0, 1.5, True, "5"]),
        *(({"switch_cost": bad}, "switch_cost must be") for bad in [-0.1, 5, np.nan]),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(OptionError, match=message):
        audit().walk_forward(**{"train": 60, "test": 30} | options)


def test_spans_need_dates():
    with pytest.raises(OptionError, match="numbers of rows"):
        audit(RETURNS.to_numpy()).walk_forward("3M", 20)


@pytest.mark.parametrize(
    ("splitter", "arguments", "forward"),
    [
        (KFold(5), {}, False),
        (KFold(3, shuffle=True, random_state=0), {}, False),
        (GroupKFold(3), {"groups": RETURNS.index.month}, False),
        (TimeSeriesSplit(4, gap=3), {}, True),
        (WalkForward(test_size=30, train_size=90, purged_size=2), {}, True),
        (WalkForward(test_size=1, train_size=4, freq="MS"), {}, True),
        (vbt.RollingSplitter(), {"n": 3, "window_len": 120, "set_lens": (0.75,)}, True),
        (vbt.ExpandingSplitter(), {"n": 3, "min_len": 100, "set_lens": (20,), "left_to_right": False}, True),
        (vbt.RangeSplitter(), {"n": 2, "set_lens": (0.7,)}, True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_splitter_equals_a_plain_loop(splitter, arguments, forward):
    found = audit(metric="calmar").cross_validate(splitter, top=2, **arguments)
    loop.check(found, loop.validate(RETURNS, list(splitter.split(RETURNS, **arguments)), 2, "calmar"))
    assert found.forward == forward
    assert np.isnan(found.edge_p_value) != forward


def test_paths_are_numbered_as_skfolio_does():
    splitter = CombinatorialPurgedCV(6, 3, purged_size=2, embargo_size=3)
    found, splits = audit().cross_validate(splitter), list(splitter.split(RETURNS))
    trials = loop.validate(RETURNS, [(train, np.hstack(tests)) for train, tests in splits]).trials
    expected = np.full((240, splitter.n_test_paths), np.nan)
    for (_, tests), (trial,), paths in zip(splits, trials, splitter.get_path_ids(), strict=True):
        for rows, path in zip(tests, paths, strict=True):
            expected[rows, path] = RETURNS[trial].iloc[rows]
    assert found.picks["trial"].nunique() > 3
    np.testing.assert_array_equal(found.paths, expected)
    assert found.sharpe == pytest.approx((found.paths.mean() / found.paths.std()).mean())
    with pytest.raises(OptionError, match="10 paths"):
        _ = found.returns
    with pytest.raises(OptionError, match="walk-forward"):
        _ = found.current


def test_a_path_with_some_of_the_rows_stays_out_of_the_figures():
    found = audit().cross_validate(giving((range(100), range(100, 180)), (range(170), range(170, 240))))
    assert found.paths.count().tolist() == [140, 10]
    assert found.sharpe == pytest.approx(found.paths[0].mean() / found.paths[0].std())


def test_the_embargo_applies_on_both_sides_of_a_test():
    found = audit(embargo=5).cross_validate(KFold(3))
    trains = np.r_[85:240], np.r_[:75, 165:240], np.r_[:155]
    loop.check(found, loop.validate(RETURNS, zip(trains, np.arange(240).reshape(3, 80), strict=True)))


@pytest.mark.parametrize(
    ("splitter", "message"),
    [
        (5, "split\\(\\) method"),
        ("kfold", "split\\(\\) method"),
        (KFold, "split\\(\\) method"),
        (KFold(500), "KFold cannot split the 240"),
        (vbt.RollingSplitter(), "RollingSplitter cannot split"),
        (giving(), "no split"),
        (giving((np.arange(9),)), "two sets"),
        (giving((np.arange(9), np.arange(8, 20))), "trains on"),
        (giving((np.arange(9), [])), "no test rows"),
        (giving((np.arange(9), [240])), "from 0 to 239"),
        (giving((np.arange(240) < 9, np.arange(240) > 9)), "positions"),
        (giving(*[([0, 1], [2])] * 10_001), "10,000 splits"),
    ],
)
def test_bad_splitters_are_refused(splitter, message):
    with pytest.raises(OptionError, match=message):
        audit().cross_validate(splitter)


def test_too_much_work_is_refused():
    with pytest.raises(OptionError, match="10,000 splits"):
        audit(naive.noise(0, 11_000, 2)).walk_forward(100, 1)
    with pytest.raises(OptionError, match="pieces"):
        audit(naive.noise(0, 3_400, 3_000)).walk_forward(100, 1)
    with pytest.raises(OptionError, match="paths"):
        audit(naive.noise(0, 11_000, 2)).cross_validate(giving(*[([0, 1], [2])] * 1_000))
