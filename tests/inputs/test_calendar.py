import pandas as pd
import pytest
import vectorbt as vbt

from tests.inputs.grids import bare, grid, walk
from tests.naive import noise

RETURNS = pd.DataFrame(noise(0, 520, 6))
SESSION = pd.date_range("2024-01-02", periods=3000, freq="15min")


def unstated(index):
    return pd.DatetimeIndex(list(index))


@pytest.mark.parametrize(
    ("index", "periods", "basis"),
    [
        (pd.RangeIndex(520), 1, "per row"),
        (pd.date_range("2020", periods=520), 365, "vectorbt"),
        (unstated(pd.date_range("2020", periods=520, tz="America/New_York")), 365, "vectorbt"),
        (
            unstated(pd.date_range("2020-03-01", periods=520, freq="h", tz="America/New_York")),
            8760,
            "vectorbt",
        ),
        (pd.bdate_range("2020", periods=520), 261, "dates"),
        (pd.date_range("2000", periods=520, freq="W"), 52.18, "dates"),
        (pd.date_range("1970", periods=520, freq="ME"), 12, "dates"),
    ],
)
def test_annualising(index, periods, basis):
    result, per_row = RETURNS.set_axis(index).pbo(S=8), RETURNS.pbo(S=8)
    assert result.annualising.periods == pytest.approx(periods, rel=0.003)
    assert basis in result.stats()["Annualising"]
    assert result.is_score == pytest.approx(per_row.is_score * result.annualising.periods**0.5)
    assert result.pbo == per_row.pbo
    assert result.dsr == pytest.approx(per_row.dsr)


def test_periods_per_year_is_honoured_on_session_bars():
    frame = RETURNS.set_axis(SESSION[SESSION.indexer_between_time("09:30", "15:45")][:520])
    result = frame.pbo(periods_per_year=26 * 252)
    assert result.oos_score == pytest.approx(RETURNS.pbo().oos_score * (26 * 252) ** 0.5)


@pytest.mark.parametrize(
    ("index", "freq", "periods", "overruled"),
    [
        (unstated(pd.date_range("1970", periods=520, freq="MS")), None, 12, 365 * 86_400_000),
        (pd.bdate_range("2020", periods=520), "1D", 261, 365),
        (SESSION[SESSION.indexer_between_time("09:30", "15:45")][:520], "15min", 26 * 365, 365 * 96),
        (pd.date_range("2020", periods=540).delete(slice(100, 120)), "1D", 365, None),
    ],
)
@pytest.mark.filterwarnings("ignore:'MS' is deprecated")  # vectorbt takes it for a millisecond.
def test_the_dates_overrule_a_factor_that_they_contradict(index, freq, periods, overruled):
    pf = grid("bollinger", walk(0, 520).set_axis(index), freq=freq)
    year = pf.pbo().annualising
    assert year.periods == pytest.approx(periods, rel=0.025)  # Twenty sessions span 19.3 days.
    assert year.vectorbt_periods == overruled
    if overruled:
        assert bare(pf.returns()).pbo().annualising.periods == year.periods


def test_a_default_frequency_without_a_fixed_length(monkeypatch):
    monkeypatch.setitem(vbt.settings.array_wrapper, "freq", "B")
    pf = grid("rsi", walk(0))
    for source in (pf, bare(pf.returns())):
        assert source.pbo().annualising.periods == pytest.approx(261, rel=0.003)
