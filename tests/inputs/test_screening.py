import numpy as np
import pandas as pd
import pytest

from pbo_vbt import DataError, OptionError, pbo
from tests.naive import noise

DATES = pd.bdate_range("2020-01-01", periods=480)
CLEAN = pd.DataFrame(noise(4, 480, 21), DATES, pd.RangeIndex(21, name="window"))


def edited(rows, columns, value):
    frame = CLEAN.copy()
    frame.iloc[rows, columns] = value
    return frame


def beside(*columns):
    return pd.DataFrame(np.column_stack([CLEAN, *columns]), DATES)


def assert_same(result, expected):
    np.testing.assert_array_equal(result.logits, expected.logits)
    assert result.n_obs == expected.n_obs


@pytest.mark.parametrize(
    "constant",
    [
        np.zeros(480),
        np.full(480, np.nan),
        np.full(480, 0.001),
        np.r_[0, np.full(479, 0.001)],
        np.r_[np.full(400, np.nan), np.zeros(80)],
        np.r_[np.zeros(200), np.nan, np.zeros(279)],
        0.001 + noise(0, 480, 1)[:, 0] * 1e-14,
        pd.Series(100 * 1.0001 ** np.arange(481)).round(4).pct_change()[1:],
    ],
    ids=[
        "idle",
        "NaN",
        "interest",
        "interest from the second bar",
        "late idle",
        "idle with a hole",
        "rounding",
        "rounded interest",
    ],
)
def test_constant_trials_are_set_aside(constant):
    result = beside(constant).pbo(S=8)
    assert_same(result, CLEAN.pbo(S=8))
    assert (result.screening.constant, result.n_trials) == (1, 21)
    assert result.dsr == CLEAN.pbo(S=8).dsr


def test_a_trial_that_trades_only_in_dropped_rows_is_idle():
    losers = np.c_[noise(0, 483, 21) - 0.002, np.r_[0.01, -0.02, np.zeros(481)]]
    assert_same(pbo(losers, S=8), pbo(losers[:, :21], S=8))


def test_a_trial_with_one_trade_is_kept():
    assert beside(np.arange(480) == 100).mul(0.01).pbo(S=8).n_trials == 22


def test_copies_merge_into_the_first_even_through_rounding():
    result = beside(CLEAN[20], CLEAN[20] * (1 + 1e-15), CLEAN[3]).pbo(S=8)
    assert_same(result, CLEAN.pbo(S=8))
    assert (result.screening.duplicates, result.best, list(result.labels)) == (3, 20, list(range(21)))


def test_the_same_returns_on_other_days_are_another_trial():
    swapped = CLEAN[0].to_numpy()[np.r_[1, 0, 2:480]]
    assert beside(swapped, CLEAN[0] + 1e-9 * (np.arange(480) == 7)).pbo(S=8).n_trials == 23


def test_idle_ends_are_cut_whatever_the_constant_trials_do():
    padded = np.c_[np.pad(CLEAN, ((200, 31), (0, 0))), np.full(711, 0.001)]
    result = pbo(padded, S=8)
    assert_same(result, CLEAN.pbo(S=8))
    assert result.screening.idle_rows == 231


@pytest.mark.parametrize("metric", ["sharpe", "calmar"])
def test_rows_that_are_nan_for_all_are_cut(metric):
    with_weekends = CLEAN.reindex(pd.date_range("2019-12-25", DATES[-1]))
    options = {"S": 8, "metric": metric, "periods_per_year": 252}
    result, expected = with_weekends.pbo(**options), CLEAN.pbo(**options)
    assert_same(result, expected)
    assert result.screening.idle_rows == len(with_weekends) - 480
    assert (result.best, result.p_value) == (expected.best, expected.p_value)
    assert result.dsr == pytest.approx(expected.dsr)


def test_nan_padding_cuts_all_to_the_common_window():
    frame = edited(slice(0, 100), 3, np.nan)
    frame.iloc[-20:, 5] = np.nan
    result = frame.pbo(S=8)
    assert_same(result, CLEAN[100:-20].pbo(S=8))
    assert result.screening.unshared_rows == 120


def test_rows_out_of_order_are_sorted():
    result = CLEAN.sample(frac=1, random_state=0).pbo(S=8, metric="calmar")
    assert_same(result, CLEAN.pbo(S=8, metric="calmar"))
    assert "sorted" in str(result.screening)


@pytest.mark.parametrize("index", [DATES.strftime("%Y-%m-%d"), DATES.date, DATES.to_period("D")])
def test_other_kinds_of_dates_are_sorted_too(index):
    result = CLEAN.set_axis(index)[::-1].pbo(S=8)
    assert_same(result, CLEAN.pbo(S=8))
    assert result.annualising.periods == pytest.approx(261, abs=1)


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_business_days_in_a_time_zone_give_the_year(unit):
    index = DATES.tz_localize("America/New_York").as_unit(unit)
    assert CLEAN.set_axis(index).pbo(S=8).annualising.periods == pytest.approx(261, abs=1)


def test_a_bare_matrix_may_be_profit_and_loss():
    assert_same((CLEAN * 1e5).pbo(S=8), CLEAN.pbo(S=8))


REFUSALS = {
    "hole": (edited(50, 3, np.nan), r"\[window=3\] is nan at 2020-03-11\. Fill"),
    "hole beside padding": (edited(50, 3, np.nan).shift(), r"\[window=3\] is nan at 2020-03-12"),
    "hole in the first trial": (edited(50, 0, np.nan), r"\[window=0\] is nan at 2020-03-11"),
    "inf": (edited(50, 3, np.inf), r"\[window=3\] is inf at 2020-03-11"),
    "only inf": (edited(slice(None), 3, -np.inf), r"\[window=3\] is -inf"),
    "absurd": (edited(50, 3, 1e200), r"\[window=3\] is 1e\+200"),
    "text": (CLEAN.assign(note="x"), r"\[window=note\] holds 'x' at 2020-01-01"),
    "signals": (CLEAN > 0, "not signals"),
    "complex": (CLEAN * 1j, "not a real number"),
    "date column": (CLEAN.reset_index(), "holds dates. Make it the index"),
    "row counter": (beside(np.arange(480)), r"\[21\] look like prices"),
    "prices": (100 * (1 + CLEAN).cumprod(), "look like prices"),
    "cumulative": (CLEAN.cumsum(), "cumulative returns"),
    "gross returns": (1 + CLEAN, "look like prices"),
    "one price column": (beside(100 + CLEAN[0].cumsum()), r"\[21\] look like prices"),
    "transposed": (CLEAN.T, "transpose"),
    "transposed text dates": (CLEAN.set_axis(DATES.astype(str)).T, "transpose"),
    "repeated date": (pd.concat([CLEAN, CLEAN[5:6]]), "2020-01-08 appears more than once"),
    "missing date": (CLEAN.set_axis(DATES.where(np.arange(480) != 9)), "Row 9 has no timestamp"),
    "short window": (edited(slice(0, 300), [2, 4], np.nan), r"180 of 480 rows.*\[window=2\], \[window=4\]\."),
    "one distinct trial": (CLEAN[[0, 0, 0]], "there is 1 among these 3"),
    "nobody trades": (CLEAN * 0, "there are none"),
    "few rows": (CLEAN[:31], "under 2 rows in each of S=16"),
    "no rows": (CLEAN[:0], "no rows"),
    "cube": (np.zeros((3, 4, 5)), r"shape \(3, 4, 5\)"),
    "list of trials": ([CLEAN[0], CLEAN[1]], "could be rows or trials"),
    "path": ("returns.csv", "Got a str"),
}


@pytest.mark.parametrize(("returns", "message"), REFUSALS.values(), ids=REFUSALS)
def test_refusal(returns, message):
    with pytest.raises(DataError, match=message):
        pbo(returns)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_values_are_refused_without_screening_too(value):
    with pytest.raises(DataError, match=f"is {value} at 2020-01-01"):
        edited(0, 3, value).pbo(S=14, screen=False)


def test_cumulative_returns_of_a_correlated_grid_are_refused():
    for seed in range(200):
        with pytest.raises(DataError, match="look like"):
            pbo((noise(seed, 600, 1) + 0.3 * noise(1000 + seed, 600, 12)).cumsum(axis=0))


@pytest.mark.parametrize("metric", ["total_return", "max_drawdown", "calmar"])
@pytest.mark.parametrize("scale", [100, 1e5])
def test_compounding_metrics_refuse_percentages_and_money(metric, scale):
    with pytest.raises(DataError, match="look like P&L"):
        (CLEAN * scale).pbo(metric=metric)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"S": 15}, "odd"),
        ({"S": 0}, "S must be"),
        ({"S": 16.0}, "S must be"),
        ({"metric": "sharp"}, "Unknown metric 'sharp'"),
        ({"embargo": -1}, "embargo must be"),
        ({"periods_per_year": 0}, "periods_per_year must be"),
        ({"risk_free": np.nan}, "risk_free must be"),
        ({"risk_free": 0.04}, "Divide an annual rate"),
        ({"screen": "no"}, "screen must be"),
        ({"s": 8}, "Unknown option 's'"),
        ({"seed": None}, "seed must be"),
        ({"n_trials": 5}, "under the 21 distinct"),
        ({"by": "symbol"}, "not a level"),
        ({"metric": "alpha"}, "needs a benchmark"),
    ],
)
def test_bad_option(options, message):
    with pytest.raises(OptionError, match=message):
        CLEAN.pbo(**options)


def test_large_frames_of_other_dtypes_are_converted_in_parts(monkeypatch):
    monkeypatch.setattr("pbo_vbt.inputs.frames._CONVERT_AT_ONCE", 0)
    monkeypatch.setattr("pbo_vbt.inputs.model._CELLS_IN_A_PART", 480 * 5)
    for metric in ("sharpe", "sortino"):
        result = CLEAN.astype("Float64").pbo(S=8, metric=metric)
        pd.testing.assert_series_equal(result.stats(), CLEAN.pbo(S=8, metric=metric).stats())
