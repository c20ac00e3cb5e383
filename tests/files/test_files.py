"""Every way of saving a search gives back its returns, or a message that names the cause."""

import gzip
import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_index_equal

from pbo_vbt.errors import DataError, OptionError
from pbo_vbt.files import read as read_path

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
        return read_path(path, **flags)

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
    assert frame.columns.names[:2] == ["level_0", "level_1"]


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
    with pytest.raises(DataError, match=r"'0\.01', '0\.01', '0\.05'.*header_rows="):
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
    "a title with as many commas as the decimals": "Returns, a, b, c, d\n"
    + PLAIN.to_csv(sep=";", decimal=","),
    "padded titles": "Returns,,,,\nSaved,2021-06-01,,,\n" + CSV,
    "a heading of two lines": CSV.replace("date", '"trading\nday"'),
    "code fence": f"```csv\n{CSV}```\n",
    "units": "".join([LINES[0], ",-,-,-,-\n", *LINES[1:]]),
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
    for spelling in [
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M",
        "%Y/%m/%d",
        "%d-%b-%y",
        "%b %d, %Y",
        "%Y%m%d",
        "%d%b%Y",
    ]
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
def test_a_row_counter_is_no_trial(read, caplog, counter, position, header):
    frame = pd.DataFrame(VALUES, columns=list("abcd"))
    frame.insert(position, "n", counter)
    np.testing.assert_array_equal(read(frame.to_csv(index=False, header=header)), VALUES)
    assert position == 0 or "column 5" in caplog.text


@pytest.mark.parametrize("index", [True, False])
def test_trials_may_be_named_like_what_is_no_trial(read, index):
    frame = pd.DataFrame(VALUES, DAYS if index else None, ["rf", "time", "month", "ridge"])
    assert_same(read(frame.to_csv(index=index)), frame)
    frame = grid(filter=["own", "own", "benchmark", "benchmark"], n=[1, 2, 1, 2]).swaplevel(axis=1)
    assert_same(read(frame.to_csv()), frame)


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
    with pytest.raises(DataError, match="date_format='%d/%m/%Y' or date_format='%m/%d/%Y'"):
        read(text)
    assert_same(read(text, date_format="%d/%m/%Y"), months)
    assert_same(read(text, date_format="none"), months.reset_index(drop=True))


def test_thousands_are_not_guessed(read):
    amounts = (PLAIN * 1e4).round() + 5000
    text = amounts.map("{:,.0f}".format).to_csv(sep=";")
    with pytest.raises(DataError, match="decimal="):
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
        CURVES.assign(n=range(1, 91), month=DAYS.month).to_csv(),
    ],
    ids=["plain", "newest first", "dollars", "blank weekends", "counter"],
)
def test_equity_becomes_returns(read, text):
    assert_same(read(text, equity=True), PLAIN[1:])


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("calendar", [[2021] * 90, 1999 + np.arange(90) // 12, 1 + np.arange(90) % 12])
def test_years_and_months_beside_equity_need_no_heading(read, caplog, calendar, index):
    text = CURVES.assign(idle=2000, calendar=calendar)[5:].to_csv(header=False, index=index)
    found = read(text, equity=True, header_rows=None if index else 0)
    np.testing.assert_allclose(found, PLAIN[6:].assign(idle=0), atol=1e-15)
    assert f"column {6 + index} counts" in caplog.text


def test_a_first_row_of_rounder_accounts_is_not_taken_for_a_header(read):
    text = CURVES.to_csv(header=False, index=False)
    with pytest.raises(DataError, match="header_rows=0"):
        read(text, equity=True)
    np.testing.assert_allclose(read(text, equity=True, header_rows=0), PLAIN[1:], atol=1e-15)


def test_starting_capital_is_no_header(read):
    curves = 100 * (1 + GRIDS["windows"]).cumprod()
    frame = read(curves.to_csv(index=False, float_format="%.17g"), equity=True)
    np.testing.assert_allclose(frame, GRIDS["windows"][1:], atol=1e-15)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", {}, "no rows of data"),
        (LINES[0], {}, "no rows of data"),
        (CSV.replace(str(PLAIN.b.iloc[20]), "#DIV/0!"), {}, r"'#DIV/0!' in data row 21, column 3 \('b'\)"),
        (CSV.replace(str(PLAIN.b.iloc[0]), "oops"), {}, "'oops' in data row 1,"),
        (PLAIN.assign(e="~0.1").to_csv(), {}, r"'~0\.1'.*drop="),
        (PLAIN.assign(e=["1e-3"] * 89 + ["x"]).to_csv(), {}, "'x' in data row 90"),
        (PLAIN.assign(e=["x"] * 89 + ["inf"]).to_csv(), {}, "'x' in data row 1,"),
        (CSV + "Total,1,2,3,4\n", {}, "'Total' in data row 91"),
        (CSV + ",1,2,3,4\n", {}, "'' in data row 91"),
        (CSV[:-20], {}, "does not fit the table.*2021-05-07"),
        (PLAIN.assign(end=DAYS).to_csv(), {}, "both hold dates.*drop="),
        (PLAIN.to_csv(sep=";", decimal=","), {"decimal": "."}, "decimal="),
        (CSV.replace(".", ","), {}, "decimal comma"),
        (CSV.encode("utf-16"), {}, "encoding="),
        (CSV, {"date_format": "%Q"}, "date_format="),
        (CSV, {"header_rows": 500}, "header_rows="),
        (CSV, {"drop": ["z"]}, "no column is headed 'z'"),
        (CSV, {"equity": True}, "no equity curve"),
        (PLAIN.T.to_csv(), {}, "transpose"),
        (PLAIN.assign(note=["ok"] * 40 + ["\xe9"] + ["ok"] * 49).to_csv().encode("cp1252"), {}, "encoding="),
        (PLAIN.set_axis(DAYS.where(DAYS.day != 5)).to_parquet(), {}, "data row 2 has no date"),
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
    assert_same(read_path(tmp_path / "returns.parquet"), PLAIN)


def test_a_benchmark_column_comes_last_and_leaves_the_labels_as_they_were(read):
    frame = GRIDS["windows"].copy()
    frame.insert(0, ("SPY", ""), PLAIN["a"])
    frame["volume", ""] = 0.5
    found = read(frame.to_csv(), drop="volume", benchmark="SPY")
    assert list(found.columns) == [*GRIDS["windows"].columns, ("benchmark", "")]
    np.testing.assert_array_equal(found, np.column_stack([GRIDS["windows"], PLAIN["a"]]))
    with pytest.raises(DataError, match="2 columns are headed '5'"):
        read(frame.to_csv(), benchmark="5")
    with pytest.raises(OptionError, match="No column is headed 'QQQ'"):
        read(frame.to_csv(), benchmark="QQQ")


@pytest.mark.parametrize("flags", [{}, {"date_format": "%Y%m"}])
@pytest.mark.parametrize("heading", ["date", "month", None])
def test_months_written_as_numbers(read, heading, flags):
    months = PLAIN.set_axis(pd.date_range("1996", periods=90, freq="MS", name=heading))
    assert_same(read(months.to_csv(date_format="%Y%m"), **flags), months)


@pytest.mark.parametrize("heading", ["Date", None])
def test_day_numbers_under_several_header_rows(read, heading):
    days = (DAYS - pd.Timestamp("1899-12-30")).days.rename(heading)
    assert_same(read(GRIDS["windows"].set_axis(days).to_csv()), GRIDS["windows"])


def test_a_counter_in_the_range_of_dates_is_no_date(read):
    frame = PLAIN.set_axis(range(44000, 44090))
    assert_same(read(frame.to_csv()), frame)


@pytest.mark.parametrize("label", ["", "?"])
def test_a_first_row_without_its_date_is_no_header(read, label):
    with pytest.raises(DataError, match="could hold parameters or data"):
        read(CSV.replace("2021-01-04", label))


def test_an_open_file():
    assert_same(read_path(io.BytesIO(CSV.encode())), PLAIN)


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, startrow=1, startcol=2)
    return file.getvalue()


@pytest.mark.parametrize("frame", [PLAIN, GRIDS["stops"], GRIDS["assets"]], ids=["plain", "stops", "assets"])
def test_a_workbook_with_a_sheet_of_notes(read, frame):
    assert_same(read(workbook(notes=pd.DataFrame(["Saved in June"]), returns=frame), "returns.xlsx"), frame)


def test_one_of_several_tables_is_not_guessed(read):
    content = workbook(gross=2 * PLAIN, net=PLAIN)
    with pytest.raises(DataError, match=r"'gross', 'net'.*sheet="):
        read(content)
    assert_same(read(content, sheet="net"), PLAIN)


def test_an_error_in_a_workbook_is_no_empty_cell(read):
    with pytest.raises(DataError, match="#DIV/0!"):
        read(workbook(returns=PLAIN.assign(a=["#DIV/0!", *PLAIN.a[1:]])))


def long(frame, name="return"):
    levels = list(range(frame.columns.nlevels))
    return frame.rename_axis("date").stack(levels, future_stack=True).rename(name).reset_index()


LONG = long(GRIDS["stops"])
LONG_FORMS = {
    "by date": LONG.to_csv(index=False),
    "by trial": LONG.sort_values(["sl_stop", "tp_stop", "date"]).to_csv(index=False),
    "with a counter and a year": LONG.assign(year=LONG.date.dt.year).to_csv(),
    "returns first, under any heading": long(GRIDS["stops"], "r")[["r", *LONG][:-1]].to_csv(index=False),
    "day first": LONG.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "dates as numbers": LONG.to_csv(index=False, date_format="%Y%m%d"),
    "parquet": LONG.to_parquet(),
    "parquet of a series": LONG.set_index(["date", "sl_stop", "tp_stop"]).to_parquet(),
}


@pytest.mark.parametrize("name", LONG_FORMS)
def test_the_long_layout(read, name):
    assert_same(read(LONG_FORMS[name]), GRIDS["stops"])


def test_the_long_layout_with_names_equity_and_a_benchmark(read):
    curves = CURVES.rename(columns={"a": "ma_0.5", "d": "benchmark"}).rename_axis(columns="trial")
    expected = PLAIN[1:].set_axis(curves.columns, axis=1)
    assert_same(read(long(curves, "value").to_csv(index=False), equity=True), expected)
    assert_same(read(long(curves, "value").set_index(["date", "trial"]).to_parquet(), equity=True), expected)
    beside = long(curves.drop(columns="benchmark"), "value").join(curves.benchmark, on="date")
    assert_same(read(beside.to_csv(index=False), equity=True), expected)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LONG.assign(position=np.arange(360) % 3), "'position'.*drop="),
        (pd.concat([LONG, LONG[-1:]]), "data row 361 has that date twice"),
        (pd.concat([PLAIN, PLAIN]).reset_index(), "the dates repeat"),
        (LONG.assign(date=np.arange(360) // 4).rename(columns={"date": "bar"}), "headed 'time'"),
        (LONG.assign(**{"return": [*LONG["return"][1:], "oops"]}), "'oops' in data row 360"),
    ],
)
def test_a_long_layout_that_is_no_rectangle(read, frame, message):
    with pytest.raises(DataError, match=message):
        read(frame.to_csv(index=False))


def by_ticker(frame):
    return pd.concat({"0700": frame, "X": 2 * frame[80:]}, names=["ticker"])


@pytest.mark.parametrize("frame", [PLAIN, GRIDS["stops"]], ids=["plain", "stops"])
@pytest.mark.parametrize(
    "save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet, lambda frame: frame.swaplevel()[::-1].to_csv()]
)
def test_rows_for_each_ticker_and_date(read, frame, save):
    found = read(save(by_ticker(frame)))
    assert found.index.names[0] == "ticker"
    assert_same(found.rename_axis(columns=frame.columns.names), by_ticker(frame))


def test_a_row_that_a_ticker_has_twice_is_named(read):
    with pytest.raises(DataError, match=r"'X'.*2021-05-07.* appears more than once"):
        read(pd.concat([by_ticker(PLAIN), by_ticker(PLAIN)[-1:]]).to_csv()).pbo(S=4)


def test_each_ticker_gets_a_result(read):
    books = {"X": PLAIN, "Y": PLAIN[::-1].set_axis(PLAIN.index)}
    result = read(pd.concat(books, names=["ticker"]).to_csv()).pbo(S=4)
    assert {name: each.pbo for name, each in result.items()} == {k: v.pbo(S=4).pbo for k, v in books.items()}


def test_no_return_runs_from_one_ticker_to_the_next(read):
    found = read(by_ticker(CURVES).to_csv(), equity=True)
    assert_same(found, pd.concat({"0700": PLAIN[1:], "X": PLAIN[81:]}))


def test_assets_under_another_heading_are_refused_with_the_remedy(read):
    with pytest.raises(DataError, match="head a column of assets 'symbol'"):
        read(pd.concat({"X": PLAIN, "Y": 2 * PLAIN}, names=["name"]).to_csv())


@pytest.fixture
def folder(tmp_path):
    PLAIN["a"].rename("return").to_csv(tmp_path / "a.csv")
    PLAIN["b"][::-1].to_csv(tmp_path / "b.csv.gz", sep=";", decimal=",", date_format="%d.%m.%Y")
    pd.DataFrame({"equity": CURVES["c"], "Returns": PLAIN["c"]}).to_parquet(tmp_path / "c.parquet")
    PLAIN["d"].to_excel(tmp_path / "d.xlsx")
    return tmp_path


def test_a_folder_with_a_file_for_each_trial(folder, caplog):
    (folder / ".DS_Store").touch()
    (folder / "audit.html").touch()
    PLAIN["a"].to_csv(folder / "Benchmark.csv")
    assert_same(read_path(folder), PLAIN.assign(benchmark=PLAIN["a"]))
    assert ["audit.html" in message for message in caplog.messages] == [True]


def test_a_name_with_a_tilde_is_a_trial_unless_it_is_a_lock_file(folder):
    (folder / "~$d.xlsx").touch()
    PLAIN["a"].to_csv(folder / "~e.csv")
    assert list(read_path(folder)) == [*"abcd", "~e"]


def test_the_files_of_a_folder_may_each_hold_the_benchmark(folder):
    for name in "ef":
        PLAIN[["a", "b"]].set_axis(["x", "SPY"], axis=1).to_csv(folder / f"{name}.csv")
    assert_same(read_path(folder, benchmark="SPY"), PLAIN.assign(e=PLAIN.a, f=PLAIN.a, benchmark=PLAIN.b))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (PLAIN, "e.csv has 4 columns"),
        (PLAIN["a"].reset_index(drop=True), "cannot be matched"),
        (PLAIN["a"].iloc[[0, *range(90)]], "2021-01-04.* twice"),
    ],
)
def test_a_file_that_does_not_fit_its_folder(folder, frame, message):
    frame.to_csv(folder / "e.csv")
    with pytest.raises(DataError, match=message):
        read_path(folder)


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_a_long_table_that_was_sorted_keeps_its_old_row_numbers(read, save):
    assert_same(read(getattr(LONG.sort_values(["sl_stop", "tp_stop"]), save)()), GRIDS["stops"])


def test_rare_returns_are_told_from_the_keys_and_from_a_price(read):
    rare = PLAIN.where(PLAIN > 0.018, 0).rename_axis(columns="trial")
    table = long(rare, "net").join(CURVES.a.rename("close"), on="date")
    assert_same(read(table.to_csv(index=False)), rare)


@pytest.mark.parametrize("names", [["a|1", "b|2"], ["5,20", "5,200"], ["Martingale 1", "Martingale 2"]])
def test_long_keys_stay_as_they_are_spelt_and_may_have_few_dates_in_common(read, names):
    frame = PLAIN[["a", "b"]].assign(b=PLAIN.b[75:]).set_axis(pd.Index(names, name="trial"), axis=1)
    assert_same(read(long(frame).dropna().to_csv(index=False)), frame)


@pytest.mark.parametrize("labels", [["1.1", "1.10", "2", "3"], [-np.inf, 0.5, 2.0, np.inf]])
def test_labels_stay_distinct(read, labels):
    assert_same(read(PLAIN.set_axis(labels, axis=1).to_csv()), PLAIN.set_axis(labels, axis=1))


def test_row_labels_that_a_workbook_merges(read):
    assert_same(read(workbook(returns=by_ticker(PLAIN))), by_ticker(PLAIN))
    assert_same(read(workbook(returns=PLAIN.stack().rename("r"))), PLAIN)


def test_periods_in_a_process_that_has_seen_none(tmp_path):
    PLAIN.set_axis(pd.period_range("2015-01", periods=90, freq="M")).to_parquet(tmp_path / "months.parquet")
    command = [sys.executable, "-m", "pbo_vbt_command", "audit", tmp_path / "months.parquet", "--stats"]
    assert "12 rows a year" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("form", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_times_written_as_one_number_are_no_unix_time(read, form):
    hours = PLAIN.set_axis(pd.date_range("2021-01-04", periods=90, freq="h", name="date"))
    assert_same(read(hours.to_csv(date_format=form)), hours)
    late = PLAIN.set_axis(pd.date_range("2031", periods=90, freq="h", unit="s"))
    assert_same(read(late.set_axis(pd.Index(late.index.asi8, name="date")).to_csv()), late)


@pytest.mark.parametrize("form", ["%A, %B %d, %Y", "day %j of %Y"])
def test_a_format_finds_its_column(read, form):
    assert_same(read(PLAIN[::-1].rename_axis("Day").to_csv(date_format=form), date_format=form), PLAIN)
    with pytest.raises(DataError, match="no column holds dates"):
        read(PLAIN.to_csv(index=False), date_format=form)


def test_assets_are_kept_apart_whatever_their_dates(read):
    curves = pd.concat({"X": CURVES[:45], "Y": 5 * CURVES[45:], "Z": CURVES * np.nan}, names=["symbol"])
    expected = pd.concat({"X": PLAIN[1:45], "Y": PLAIN[46:]})
    assert_same(read(curves.to_csv(), equity=True), expected)
    assert_same(read(curves.dropna().to_csv(), equity=True), expected)
    with pytest.raises(DataError, match="several assets"):
        read(by_ticker(PLAIN.reset_index(drop=True)).to_csv())


def test_a_header_without_its_corner_over_a_trial_that_ends_early(read):
    frame = PLAIN.assign(d=PLAIN.d[:20])
    assert_same(read(frame.to_csv(index_label=False)), frame)


def test_parquet_that_is_named_after_its_compression(read):
    assert_same(read(PLAIN.to_parquet(compression="gzip"), "returns.parquet.gz"), PLAIN)


def test_headings_that_are_numbers_may_be_given_as_numbers(read):
    found = read(PLAIN.set_axis(range(4), axis=1).to_csv(), benchmark=0, drop=[3])
    assert list(found) == [1, 2, "benchmark"]


@pytest.mark.parametrize(
    ("path", "flags"), [(["a.csv"], {}), (io.StringIO(CSV), {}), ("a.csv", {"header_rows": -40})]
)
def test_unusable_arguments(path, flags):
    with pytest.raises(OptionError):
        read_path(path, **flags)
