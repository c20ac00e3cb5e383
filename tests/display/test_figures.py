import html
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt import regimes
from pbo_vbt.audit import pbo
from pbo_vbt.display import figures
from pbo_vbt.errors import OptionError, ReturnsUnavailableError
from pbo_vbt.inputs import model
from pbo_vbt.inputs.recovery import SCALED

MARKUP = '<a href="x">$a$</a> &lt;'


def search(labels, n_obs=64):
    return regimes.null(n_obs, len(labels)).set_axis(labels, axis=1)


def product(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=list(levels))


def picture(panel, result):
    return figures.PANELS[panel].make(result)


def traces(panel, result):
    return {trace["name"]: trace for trace in picture(panel, result).traces}


def titles(fig):
    return [note.text[3:-4] for note in fig.layout.annotations if note.text.startswith("<b>")]


@pytest.fixture(scope="module")
def returns():
    return search(product(fast=[8, 2, 4], slow=[10, 20, 30, 40]), n_obs=240)


@pytest.fixture(scope="module")
def result(returns):
    return pbo(returns, S=8)


def test_plot_draws_all_panels_or_those_named(result):
    assert titles(result.plot()) == [panel.title for panel in figures.PANELS.values()]
    fig = result.plot("wins", "logits", height=500, title="Mine")
    assert titles(fig) == [figures.PANELS["wins"].title, figures.PANELS["logits"].title]
    assert (fig.layout.height, fig.layout.title.text) == (500, "Mine")


@pytest.mark.parametrize("name", ["histogram", ["logits", "wins"]])
def test_an_unknown_panel_lists_the_known_ones(result, name):
    with pytest.raises(OptionError, match="logits, luck"):
        result.plot(name)


def test_an_unavailable_panel_is_left_out_unless_it_is_asked_for(returns, result):
    unpickled = pickle.loads(pickle.dumps(result))
    assert figures.PANELS["equity"].title not in titles(unpickled.plot())
    with pytest.raises(ReturnsUnavailableError):
        unpickled.plot("equity")
    with pytest.raises(OptionError, match="with_null"):
        pbo(returns, S=4, metric=np.median).plot("luck")


def test_figures_follow_vectorbts_settings(result, monkeypatch):
    monkeypatch.setitem(vbt.settings.plotting["layout"], "template", "vbt_dark")
    monkeypatch.setitem(vbt.settings.plotting["layout"], "width", 555)
    monkeypatch.setitem(vbt.settings.plotting, "use_widgets", False)
    fig = result.plot("logits")
    assert type(fig) is vbt.utils.figure.Figure
    assert fig.layout.template == vbt.make_figure().layout.template
    assert fig.layout.width == 555
    assert result.plot("logits", template="plotly_white").layout.template.layout.plot_bgcolor == "white"


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("n_trials", [2, 3, 20, 301])
def test_the_red_area_is_pbo(n_trials, copies):
    result = pbo(np.tile(regimes.null(64, n_trials), copies), S=8, screen=False)
    red, blue, _ = picture("logits", result).traces
    assert red["y"] @ red["width"] == pytest.approx(result.pbo)
    assert blue["y"] @ blue["width"] == pytest.approx(1 - result.pbo)
    assert (red["x"][red["y"] > 0] < 0).all()


def test_luck_marks_pbo_and_the_band(result):
    drawn = picture("luck", result)
    bars, line = drawn.traces
    assert bars["x"] @ bars["y"] == pytest.approx(result.null.mean(), abs=0.025)
    assert line["x"] == [result.pbo] * 2
    assert (drawn.shapes[0]["x0"], drawn.shapes[0]["x1"]) == tuple(result.null_band)


def test_degradation_shows_every_split_and_the_fit(result):
    drawn = traces("degradation", result)
    x, y = (np.append(drawn["Loss"][axis], drawn["No loss"][axis]) for axis in "xy")
    assert len(x) == 70
    assert (drawn["Loss"]["y"] < 0).sum() == round(result.prob_loss * 70)
    np.testing.assert_allclose(drawn["Fit"]["y"], np.polyval(np.polyfit(x, y, 1), drawn["Fit"]["x"]))


@pytest.mark.parametrize("gaining_rows", [48, 64])
def test_infinite_scores_are_counted_and_not_drawn(gaining_rows):
    returns = regimes.null(64, 5)
    returns.iloc[:gaining_rows, 0] = returns.iloc[:gaining_rows, 0].abs()
    result = pbo(returns, S=8, metric="sortino")
    drawn = picture("degradation", result)
    infinite = (np.isinf(result.scores.in_sample) | np.isinf(result.scores.out_of_sample)).sum()
    assert f"{infinite} have no finite score" in drawn.key[1][0]
    for trace in drawn.traces + picture("dominance", result).traces:
        assert np.isfinite([trace["x"], trace["y"]]).all()


def test_dominance_draws_the_winners_distribution(result):
    winners = traces("dominance", result)["Winners"]
    expected = (result.scores.out_of_sample[:, None] <= winners["x"]).mean(axis=0)
    np.testing.assert_allclose(winners["y"], expected, atol=1.01 / 70)


def test_two_parameters_give_a_sorted_heat_map_with_the_best_marked(result):
    cells, star = picture("wins", result).traces
    np.testing.assert_allclose(cells["z"], result.wins.unstack())
    assert ([2, 4, 8][star["y"][0]], [10, 20, 30, 40][star["x"][0]]) == result.best


def test_pairs_that_were_not_tried_stay_blank(returns):
    cells, _ = picture("wins", pbo(returns.drop(columns=[(2, 10)]), S=4)).traces
    assert np.argwhere(np.equal(cells["z"], None)).tolist() == [[0, 0]]


def test_constant_levels_are_ignored_and_repeated_labels_add_up():
    result = pbo(search(product(mode=["long"], window=[30, 10, 10, 20])), S=8)
    drawn = picture("wins", result)
    assert drawn.xaxis["ticktext"] == ["10", "20", "30"]
    np.testing.assert_allclose(drawn.traces[0]["y"], result.wins.groupby("window").sum())


def test_of_many_parameters_the_two_that_decide_are_shown():
    returns = search(product(idle=range(4), a=range(3), b=range(3)))
    returns.loc[:, (slice(None), 1, 2)] += 0.03
    drawn = picture("wins", pbo(returns, S=8))
    assert (drawn.yaxis["title_text"], drawn.xaxis["title_text"]) == ("a", "b")
    assert drawn.traces[0]["z"][1][2] == pytest.approx(1)
    assert "summed over idle" in drawn.key[0][1]


def test_trials_that_share_one_label_go_by_their_column():
    returns = search(["Close"] * 4)
    returns.iloc[:, 0] = 0.0
    returns.iloc[:, 2] += 0.03
    bars, star = picture("wins", pbo(returns, S=4)).traces
    assert bars["hovertext"] == ["1", "2", "3"]
    assert (star["x"], star["y"]) == ([1], [1.0])


def test_unlabelled_trials_show_the_leaders():
    result = pbo(regimes.null(64, 300).to_numpy(), S=8)
    bars, _ = picture("wins", result).traces
    np.testing.assert_allclose(bars["x"][:12], result.wins.nlargest(12))
    assert bars["hovertext"][0] == str(result.wins.idxmax())


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([0.1, 0.1 + 0.2, np.nan], "nan"),
        ([5, None, "auto"], "auto"),
        ([(1, 2), "x", 3.5], "3.5"),
        (["ema", "sma", "wma"], "wma"),
        ([False, True], "True"),
    ],
)
@pytest.mark.parametrize("others", [[1], [1, 2]])
def test_the_star_finds_the_best_among_odd_values(values, text, others):
    returns = search(product(odd=pd.Index(values, tupleize_cols=False), other=others))
    returns.iloc[:, -1] += 0.03
    shown, star = picture("wins", pbo(returns, S=4)).traces
    names = np.array(shown["hovertext"])
    if len(others) == 1:
        assert names[star["y" if "orientation" in shown else "x"][0]] == text
    else:
        assert names[star["y"][0], star["x"][0]] == f"{text}, 2"


def test_equity_compounds_returns_and_sums_pnl(returns, result):
    best = returns[result.best]
    drawn = traces("equity", result)
    np.testing.assert_allclose(drawn["Best"]["y"], (1 + best).cumprod())
    assert list(pd.to_datetime(drawn["Best"]["x"], unit="ms")) == list(returns.index)
    np.testing.assert_allclose(drawn["Trials"]["y"].reshape(12, -1)[:, :-1].T, (1 + returns).cumprod())
    np.testing.assert_allclose(traces("equity", pbo(returns * 1e4, S=8))["Best"]["y"], best.cumsum() * 1e4)


def test_thinning_keeps_the_peak_and_the_trough():
    result = pbo(regimes.null(20_000, 2), S=2)
    full, drawn = (1 + result.best_returns).cumprod(), traces("equity", result)["Best"]["y"]
    assert len(drawn) < 1100
    assert (drawn.min(), drawn.max(), drawn[-1]) == pytest.approx((full.min(), full.max(), full.iloc[-1]))


@pytest.mark.parametrize(
    ("n_obs", "labels", "S"),
    [
        (8, ["a", "b"], 2),
        (64, ["same"] * 3, 4),
        (200, product(a=range(3), b=range(3)), 20),
        (16, product(a=range(150), b=range(150)), 4),
        (50_000, range(50), 4),
    ],
)
def test_tiny_and_huge_searches_give_whole_and_light_figures(n_obs, labels, S):
    fig = pbo(search(labels, n_obs), S=S).plot()
    assert len(titles(fig)) == 6
    assert len(fig.to_json()) < 700_000


def test_labels_stay_text():
    labels = pd.MultiIndex.from_product([["<b>$1$", "<i>$2$"], ["<b>", "<i>"]], names=[MARKUP, "<br>"])
    result = pbo(search(labels), S=4)
    wins, equity = picture("wins", result), picture("equity", result)
    texts = [wins.yaxis["title_text"], wins.xaxis["title_text"], *wins.yaxis["ticktext"]]
    assert [html.unescape(text) for text in texts] == [MARKUP, "<br>", "<b>$1$", "<i>$2$"]
    for text in [*texts, *wins.traces[0]["hovertext"][0], equity.key[0][0].partition("</span>")[2]]:
        assert not set(text) & set("<>$")


def test_draw_fills_its_own_cell_only(result):
    fig = vbt.make_subplots(rows=3, cols=1)
    figures.draw("luck", result, fig, 2, 1)
    assert {trace.xaxis for trace in fig.data} == {shape.xref for shape in fig.layout.shapes} == {"x2"}
    assert [axis.title.text for axis in fig.select_xaxes()] == [None, "PBO", None]


def test_the_overview_has_a_row_for_every_group():
    returns = search(product(window=range(4), symbol=["A", "B", MARKUP]))
    returns.loc[:, (slice(None), "B")] = 0.0
    grouped = pbo(returns, S=4)
    fig = grouped.plot()
    band, dots, unscored = fig.data
    names = [html.unescape(text) for text in fig.layout.yaxis.ticktext]
    assert dict(zip((names[row] for row in dots.y), dots.x, strict=True)) == {
        grouped.name(group): grouped[group].pbo for group in ("A", MARKUP)
    }
    assert [names[row] for row in unscored.y] == [grouped.name("B")]
    assert sorted(band.base) == sorted(grouped[group].null_band[0] for group in ("A", MARKUP))
    assert len(titles(grouped.plot("logits", "wins"))) == 4


def test_panels_of_many_groups_keep_the_worst_and_say_so():
    grouped = pbo(search(product(window=range(3), symbol=list("ABCDEFGHIJKLMN"))), S=8)
    fig = grouped.plot("logits")
    assert {title.rpartition(":")[0] for title in titles(fig)} == set(
        map(grouped.name, grouped.pbo.nlargest(12).index)
    )
    assert "12 of 14 groups" in fig.layout.title.text


def test_equity_shows_a_benchmark_only_where_it_could_be_held(returns):
    market = regimes.null(240, 1, seed=1)[0]
    drawn = traces("equity", pbo(returns, S=8, benchmark=market))
    np.testing.assert_allclose(drawn["Benchmark"]["y"], (1 + market).cumprod())
    long_and_short = pbo(np.sign(returns.rolling(20, 1).sum()).mul(market, axis=0), S=8)
    assert long_and_short.benchmark == SCALED
    for without in (long_and_short, pbo(returns, S=8), pbo(returns * 1e4, S=8, benchmark=market)):
        assert "Benchmark" not in traces("equity", without)


def test_equity_reads_a_few_trials_at_a_time(monkeypatch):
    returns = regimes.null(40_000, 40)
    result = pbo(returns, S=4)
    whole = traces("equity", result)["Trials"]["y"]
    monkeypatch.setattr(model, "_CELLS_IN_A_PART", 80_000)
    tracemalloc.start()
    in_parts, peak = traces("equity", result)["Trials"]["y"], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(in_parts, whole)
    assert peak < returns.to_numpy().nbytes / 2


def test_an_adaptive_result_draws_nothing_out_of_sample(returns):
    result = pbo(returns, S=8, adaptive=True, holdout=40)
    assert titles(result.plot()) == [figures.PANELS[name].title for name in ("wins", "equity")]
    with pytest.raises(OptionError, match="adaptive"):
        result.plot("logits")
    assert len(traces("equity", result)["Best"]["y"]) == 200
    assert len(titles(pbo(returns, S=8, adaptive=True, by="fast").plot())) == 3


def test_splits_without_a_winner_are_counted(returns):
    result = pbo(returns, S=8, require={"sharpe": pbo(returns).deflation.sharpe * 0.99})
    missing = round(result.unqualified * 70)
    assert missing > 0
    red = picture("logits", result).traces[0]
    assert red["y"] @ red["width"] == pytest.approx(result.pbo)
    note = f"{70 - missing} of 70 splits shown; {missing} have no winner"
    assert picture("degradation", result).key[1] == [note]
    assert np.sum(picture("wins", result).traces[0]["z"]) == pytest.approx(1 - result.unqualified)
    assert "had no winner" in picture("wins", result).key[1][0]
    assert len(titles(result.plot())) == 6


def test_the_star_is_on_the_best_of_a_plateau_that_is_a_copy():
    returns = search(product(window=range(7)))
    returns.iloc[:, 3:] = returns.iloc[:, [3, 3, 3, 3]].to_numpy() + 0.02
    result = pbo(returns, S=8, select="plateau")
    bars, star = picture("wins", result).traces
    assert result.best_position not in result.positions
    assert bars["hovertext"][star["x"][0]] == str(result.best_position)


def test_every_panel_draws_a_trade_metric_across_assets():
    labels, random = product(window=range(4), symbol=["A", "B"]), np.random.default_rng(0)
    close = pd.DataFrame(np.tile((1 + regimes.null(200, 2)).cumprod(), 4), columns=labels)
    portfolio = vbt.Portfolio.from_signals(close, *(random.random((2, 200, 8)) < 0.05))
    result = pbo(portfolio, S=4, metric="profit_factor", across="symbol", holdout=40)
    assert len(titles(result.plot())) == 6
    assert picture("wins", result).xaxis["title_text"] == "window"
