"""Every way of saving a search gives back its returns, or a message that names the cause."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.files import Reading, read_file, read_search

DAYS = pd.bdate_range("2021-01-04", periods=90)
VALUES = np.random.default_rng(0).normal(0, 0.01, (90, 4))
PLAIN = pd.DataFrame(VALUES.round(5), DAYS.rename("date"), list("abcd"))
CSV = PLAIN.to_csv()
LINES = CSV.splitlines(keepends=True)


def grid(**levels):
    """As from vectorbt: a long idle warm-up, and an unnamed level of assets."""
    values = VALUES.copy()
    values[:45] = 0
    names = [None if name == "assets" else name for name in levels]
    return pd.DataFrame(values, DAYS, pd.MultiIndex.from_arrays(list(levels.values()), names=names))


GRIDS = {
    "windows": grid(fast=[5, 5, 10, 10], slow=[20, 30, 20, 30]),
    "stops": grid(sl_stop=[0.01, 0.01, 0.05, 0.05], tp_stop=[0.1, 0.2, 0.1, 0.2]),
    "assets": grid(stop=[0.01, 0.01, 0.02, 0.02], ewm=[False, False, True, True], assets=["X", "NA"] * 2),
    "repeats": grid(fast=[5, 5, 5, 10], slow=[20, 20, 30, 30]),
    "no stop": grid(stop=[np.nan, np.nan, 0.1, 0.1], assets=["0700", "0005"] * 2),
    "zeros last": grid(fast=[5, 10, 20, 40], lag=[0, 0, 0, 0]),
    "constant": grid(split_idx=[0, 0, 0, 0], low=[-2, -1, 1, 2], lag=[3, 3, 3, 3]),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="returns.csv", **flags):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, Reading(**flags))[0]

    return read


def assert_same(frame, expected):
    assert_index_equal(frame.columns, expected.columns, exact=True)
    assert list(frame.index) == list(expected.index)
    np.testing.assert_allclose(frame, expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize(
    "index", [DAYS, DAYS.rename("Date"), pd.RangeIndex(90), pd.RangeIndex(7, 97, name="bar")]
)
def test_parameter_names_and_types_survive_csv(read, name, index):
    frame = GRIDS[name].set_axis(index)
    assert_same(read(frame.to_csv()), frame)


@pytest.mark.parametrize("name", sorted(GRIDS.keys() - {"repeats"}))
def test_parameter_names_and_types_survive_parquet(read, name):
    assert_same(read(GRIDS[name].to_parquet(), "returns.pq"), GRIDS[name])


def test_parquet_keeps_text_that_looks_like_numbers(read):
    frame = grid(fast=[5, 5, 10, 10], symbol=["7203", "6758"] * 2)
    assert_same(read(frame.to_parquet()), frame)


@pytest.mark.parametrize("name", GRIDS)
def test_header_rows_without_an_index_are_not_data(read, name):
    frame, expected = read(GRIDS[name].to_csv(index=False)), GRIDS[name]
    np.testing.assert_array_equal(frame, expected)
    assert_index_equal(frame.columns, expected.columns, check_names=False)
    assert (frame.columns.names[-1] is None) == (expected.columns.names[-1] is None)


@pytest.mark.parametrize("labels", [range(4), [5, 10, 20, 40], [0.01, 0.02, 0.03, 0.04], list("aabc")])
@pytest.mark.parametrize("index", [DAYS, DAYS.rename("when"), pd.RangeIndex(90), None])
def test_one_header_row(read, labels, index):
    frame = pd.DataFrame(VALUES, index, list(labels))
    assert_same(read(frame.to_csv(index=index is not None)), frame)


@pytest.mark.parametrize("separator", ",\t ")
def test_no_header(read, separator):
    frame = pd.DataFrame(VALUES, columns=[0, 1, 2, 3])
    assert_same(read(frame.to_csv(sep=separator, index=False, header=False)), frame)


def test_a_row_that_may_be_parameters_or_data_is_not_guessed(read):
    text = GRIDS["stops"].round(4).to_csv(index=False)
    with pytest.raises(DataError, match=r"0\.01, 0\.01, 0\.05.*--header-rows"):
        read(text)
    np.testing.assert_array_equal(read(text, header_rows=2), GRIDS["stops"].round(4))


SAVED = {
    "semicolons": PLAIN.to_csv(sep=";"),
    "decimal commas": PLAIN.to_csv(sep=";", decimal=","),
    "quoted decimal commas": PLAIN.to_csv(decimal=","),
    "tabs": PLAIN.to_csv(sep="\t"),
    "quotes": PLAIN.to_csv(quoting=1),
    "spaces": CSV.replace(",", ", "),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "blank rows": "".join(["\n", *LINES[:9], "\n  \n,,,,\n", *LINES[9:], ",,,,\n" * 200]),
    "title": "Returns, by day\n\n" + CSV,
    "padded titles": "Returns,,,,\nSaved,2021-06-01,,,\n" + CSV,
    "trailing separator": CSV.replace("\n", ",\n"),
    "no corner cell": CSV.removeprefix("date,"),
    "newest first": PLAIN[::-1].to_csv(),
    "percent": PLAIN.map("{:.3%}".format).to_csv(),
    "percent with commas": PLAIN.map("{:.3%}".format).to_csv(sep=";").replace(".", ",").replace("%", " %"),
    "brackets": PLAIN.map(lambda x: f"({-x})" if x < 0 else x).to_csv(),
    "minus signs": PLAIN.map(lambda x: str(x).replace("-", "\u2212")).to_csv(),
    "dates last": PLAIN.assign(day=DAYS).to_csv(index=False),
    "counter and dates": PLAIN.reset_index().to_csv(),
    "date and time apart": PLAIN.assign(time="00:00").to_csv(),
    "year and notes": PLAIN.assign(year=DAYS.year, note="ok").to_csv(),
    "spreadsheet days": PLAIN.set_axis((DAYS - pd.Timestamp("1899-12-30")).days.rename("Date")).to_csv(),
    "epoch": PLAIN.set_axis(pd.Index(DAYS.as_unit("ms").asi8, name="timestamp")).to_csv(),
    "parquet": PLAIN.to_parquet(),
    "parquet with a date column": PLAIN.assign(date=DAYS.date, n=range(90)).to_parquet(index=False),
    "parquet with dates as text": PLAIN.set_axis(DAYS.strftime("%d/%m/%Y")).to_parquet(),
} | {
    spelling: PLAIN.to_csv(date_format=spelling)
    for spelling in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%Y/%m/%d", "%d-%b-%y", "%b %d, %Y", "%Y%m%d"]
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, name):
    assert_same(read(SAVED[name]), PLAIN)


def test_compressed_and_other_encodings(read):
    assert_same(read(gzip.compress(CSV.encode()), "returns.csv.gz"), PLAIN)
    assert_same(read(CSV.encode("utf-16"), encoding="utf-16"), PLAIN)


def test_decimal_commas_after_a_warm_up_of_bare_zeros(read):
    frame = GRIDS["stops"]
    assert_same(read(frame.to_csv(sep=";", decimal=",", float_format="%.15g")), frame)


def test_merged_header_cells_span_their_columns(read):
    frame = read("symbol,X,,Y,\nfast,5,10,5,10\n" + "".join(LINES[1:]))
    assert list(frame.columns) == [("X", 5), ("X", 10), ("Y", 5), ("Y", 10)]


@pytest.mark.parametrize("counter", [range(90), range(1, 91), range(0, 270, 3), [*range(45)] * 2])
@pytest.mark.parametrize("position", [0, 4])
@pytest.mark.parametrize("header", [True, False])
def test_a_row_counter_is_no_trial(read, capsys, counter, position, header):
    frame = pd.DataFrame(VALUES, columns=list("abcd"))
    frame.insert(position, "n", counter)
    np.testing.assert_array_equal(read(frame.to_csv(index=False, header=header)), VALUES)
    assert position == 0 or "column 5" in capsys.readouterr().err


def test_whole_profits_are_trials(read):
    profits = (PLAIN * 1e4).round().astype(int).assign(rare=[0] * 89 + [250], idle=0)
    assert_same(read(profits.to_csv()), profits)


def test_hours_stay_distinct_when_the_clocks_go_back(read):
    hours = pd.date_range("2021-11-05", periods=90, freq="h", tz="America/New_York")
    assert_same(read(PLAIN.set_axis(hours).to_csv()), PLAIN.set_axis(hours))


def test_days_keep_their_date_when_the_offset_changes(read):
    assert_same(read(PLAIN.tz_localize("Europe/Berlin").to_csv()), PLAIN)


def test_day_and_month_are_not_guessed(read):
    months = PLAIN.set_axis(pd.date_range("2010", periods=90, freq="MS"))
    text = months.to_csv(date_format="%d/%m/%Y")
    with pytest.raises(DataError, match="--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'"):
        read(text)
    assert_same(read(text, date_format="%d/%m/%Y"), months)
    assert_same(read(text, date_format="none"), months.reset_index(drop=True))


def test_thousands_are_not_guessed(read):
    amounts = (PLAIN * 1e4).round() + 5000
    text = amounts.map("{:,.0f}".format).to_csv(sep=";")
    with pytest.raises(DataError, match="--decimal"):
        read(text, equity=True)
    assert_same(read(text, equity=True, decimal="."), amounts.pct_change()[1:])


CURVES = 1000 * (1 + PLAIN).cumprod()


@pytest.mark.parametrize(
    "text",
    [
        CURVES.to_csv(),
        CURVES[::-1].to_csv(),
        CURVES.map("${:,.13f}".format).to_csv(),
        CURVES.asfreq("D").to_csv(),
        CURVES.assign(n=range(1, 91)).to_csv(),
    ],
    ids=["plain", "newest first", "dollars", "blank weekends", "counter"],
)
def test_equity_becomes_returns(read, text):
    assert_same(read(text, equity=True), PLAIN[1:])


def test_starting_capital_is_no_header(read):
    curves = 100 * (1 + GRIDS["windows"]).cumprod()
    frame = read(curves.to_csv(index=False, float_format="%.17g"), equity=True)
    np.testing.assert_allclose(frame, GRIDS["windows"][1:], atol=1e-15)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", {}, "no rows of data"),
        (LINES[0], {}, "no rows of data"),
        (CSV.replace(str(PLAIN.b.iloc[20]), "#DIV/0!"), {}, r"'#DIV/0!' in data row 21, column 3 \(b\)"),
        (CSV.replace(str(PLAIN.b.iloc[0]), "oops"), {}, "'oops' in data row 1,"),
        (PLAIN.assign(e="~0.1").to_csv(), {}, r"'~0\.1'.*--drop"),
        (CSV + "Total,1,2,3,4\n", {}, "'Total' in data row 91"),
        (CSV + ",1,2,3,4\n", {}, "'' in data row 91"),
        (CSV[:-20], {}, "does not fit the table.*2021-05-07"),
        (PLAIN.assign(end=DAYS).to_csv(), {}, "both hold dates.*--drop"),
        (PLAIN.to_csv(sep=";", decimal=","), {"decimal": "."}, "--decimal"),
        (CSV.replace(".", ","), {}, "decimal comma"),
        (CSV.encode("utf-16"), {}, "--encoding"),
        (CSV, {"date_format": "%Q"}, "--date-format"),
        (CSV, {"header_rows": 500}, "--header-rows"),
        (CSV, {"drop": ["z"]}, "no column is headed 'z'"),
        (CSV, {"equity": True}, "no equity curve"),
        (PLAIN.to_parquet()[:-50], {}, "damaged"),
        (pickle.dumps(PLAIN), {}, "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_refusals_name_the_cause(read, content, flags, message):
    with pytest.raises(DataError, match=rf"returns\.csv: .*{message}"):
        read(content, **flags)


def test_parquet_from_other_writers(tmp_path):
    columns = {"id": np.arange(90), "ts": DAYS.to_numpy()} | {name: PLAIN[name].to_numpy() for name in PLAIN}
    pq.write_table(pa.table(columns), tmp_path / "returns.parquet")
    assert_same(read_file(tmp_path / "returns.parquet", Reading())[0], PLAIN)


def test_a_benchmark_column_leaves_the_labels_as_they_were(tmp_path):
    frame = GRIDS["windows"].copy()
    frame["SPY", ""], frame["volume", ""] = PLAIN["a"], 0.5
    frame.to_csv(tmp_path / "returns.csv")
    trials, benchmark = read_search(tmp_path / "returns.csv", Reading(drop=["volume"]), "SPY")
    assert_same(trials, GRIDS["windows"])
    assert_frame_equal(benchmark.to_frame("a"), PLAIN[["a"]], check_names=False, check_freq=False)
    with pytest.raises(DataError, match="2 columns are headed '5'"):
        read_search(tmp_path / "returns.csv", Reading(), "5")
    with pytest.raises(DataError, match="no column is left"):
        read_search(tmp_path / "returns.csv", Reading(drop=["5", "10", "volume"]), "SPY")
    with pytest.raises(OptionError, match="neither a column"):
        read_search(tmp_path / "returns.csv", Reading(), "QQQ")
