import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_vbt import DataError, GroupedResult, OptionError, regimes
from pbo_vbt.inputs.recovery import SCALED
from tests import naive
from tests.inputs import grids
from tests.selection import naive_rules

SEEDS = st.integers(0, 2**32 - 1)
ROWS, SETS = 120, list(itertools.product([5, 10, 40], [0.1, 0.2], ["sma", "ema"]))
RULES = {"across": "symbol", "require": {"max_drawdown": 0.07, "mean": 0.0}, "select": "plateau"}
COMBINED = [names for n in (1, 2, 3) for names in itertools.combinations(RULES, n)]


def columns(symbols):
    if not symbols:
        return pd.MultiIndex.from_tuples(SETS, names=["window", "band", "kind"])
    labels = [(*point, symbol) for point in SETS for symbol in symbols]
    return pd.MultiIndex.from_tuples(labels, names=["window", "band", "kind", "symbol"])


def grid(seed, symbols=""):
    """Noise in which the last two parameter sets are copies of the first, with its columns shuffled."""
    rng, width = np.random.default_rng(seed), max(len(symbols), 1)
    values = rng.normal(0.001, 0.01, (ROWS, len(SETS) * width))
    values[:, -2 * width :] = np.tile(values[:, :width], 2)
    return pd.DataFrame(values, columns=columns(symbols)).iloc[:, rng.permutation(values.shape[1])]


def portfolio(seed, symbols="", **settings):
    """Random signals. Every account trades on the first and the last bar, so that no row is cut."""
    rng, labels = np.random.default_rng(seed), columns(symbols)
    prices = 100 * np.cumprod(1 + rng.normal(0.001, 0.01, (ROWS, max(len(symbols), 1))), axis=0)
    held = (rng.random((ROWS, len(labels))) < rng.uniform(0.02, 0.3, len(labels))).cumsum(axis=0) % 2 == 0
    held[0] = held[-2] = True
    close = pd.DataFrame(np.tile(prices, len(SETS)), pd.date_range("2020", periods=ROWS), labels)
    return vbt.Portfolio.from_signals(close, held, ~held, fees=0.001, **settings)


def compare(source, returns, metric, trades=None, **rules):
    twin = naive_rules.cscv(returns, 4, metric, trades=trades, periods=252, **rules)
    if twin.best is None:
        with pytest.raises(DataError, match="Loosen require="):
            source.pbo(4, metric, by=False, periods_per_year=252, **rules)
    else:
        naive_rules.assert_agrees(source.pbo(4, metric, by=False, periods_per_year=252, **rules), twin)


@pytest.mark.parametrize("names", COMBINED, ids="+".join)
@given(SEEDS, st.sampled_from(["sharpe", "calmar", "total_return", "psr", np.median]))
@settings(max_examples=8)
def test_rules_agree_with_the_twin(names, seed, metric):
    returns = grid(seed, "AB" * ("across" in names))
    compare(returns, returns, metric, **{name: RULES[name] for name in names})


@pytest.mark.parametrize("names", [(), *COMBINED], ids="+".join)
@given(SEEDS, st.sampled_from(naive_rules.OF_TRADES))
@settings(max_examples=8)
def test_trade_metrics_and_bounds_agree_with_the_twin(names, seed, metric):
    pf = portfolio(seed, "AB" * ("across" in names))
    rules = {name: (RULES | {"require": {"trades": 10, "win_rate": 0.4}})[name] for name in names}
    compare(pf, pf.returns(), metric, pf.trades.closed.values, **rules)


@pytest.mark.parametrize("metric", naive_rules.OF_TRADES)
def test_the_best_trial_by_trades_is_vectorbts(metric):
    pf = portfolio(1)
    expected = getattr(pf.trades.closed, metric)()
    assert pf.pbo(metric=metric).best == pf.returns().pbo(metric=metric).best == expected.idxmax()
    late = pf.returns().pbo(metric=metric, holdout=40)
    trades = pf.trades.closed
    later = getattr(trades.apply_mask(trades.values["exit_idx"] >= 80), metric)()
    assert late.holdout.score == pytest.approx(later[late.best], nan_ok=True)


@pytest.mark.parametrize(
    "metric", ["annualized_return", "total_profit", vbt.Portfolio.sharpe_ratio, vbt.Portfolio.total_return]
)
def test_vectorbts_own_names_and_methods(metric):
    pf = portfolio(2)
    assert pf.pbo(metric=metric).best == (metric(pf) if callable(metric) else getattr(pf, metric)()).idxmax()


def test_total_profit_is_money():
    pf = portfolio(2, init_cash=np.geomspace(100, 1e6, len(SETS)))
    assert pf.pbo(metric="total_profit").best == pf.total_profit().idxmax() != pf.total_return().idxmax()


def test_the_best_set_across_assets_is_that_of_the_usual_line():
    pf = portfolio(3, "ABC")
    result = pf.pbo(across="symbol")
    assert result.best == pf.sharpe_ratio().groupby(["window", "band", "kind"]).mean().idxmax()
    assert result.rule == "the highest mean Sharpe Ratio across symbol"
    means = pf.returns().sort_index(axis=1)[result.best].mean(axis=1)
    np.testing.assert_allclose(result.best_returns, means[result.best_returns.index])
    held = pf.benchmark_returns().sort_index(axis=1)[result.best].mean(axis=1)
    np.testing.assert_allclose(result.benchmark_returns, held[result.best_returns.index], atol=1e-14)
    assert result.winner.trades == pf.trades.closed.count().sort_index()[result.best].mean()
    assert result.to_dict() == pf.returns().pbo(across="symbol").to_dict()


def test_a_set_that_never_trades_on_one_asset_is_averaged_over_the_others_as_in_pandas():
    returns = grid(4, "AB")
    returns[10, 0.1, "sma", "A"], returns[10, 0.1, "sma", "B"] = 0.0, naive.noise(0, ROWS, 1)[:, 0] + 0.003
    usual = (returns.mean() / returns.std()).groupby(["window", "band", "kind"]).mean()
    assert returns.pbo(across="symbol").best == usual.idxmax() == (10, 0.1, "sma")


def test_assets_are_scored_on_their_common_rows():
    returns = grid(5, "AB")
    gappy = returns.copy()
    gappy.loc[[*range(7), 50], (slice(None), slice(None), slice(None), "B")] = np.nan
    found, expected = gappy.pbo(4, across="symbol"), gappy.dropna().pbo(4, across="symbol")
    pd.testing.assert_frame_equal(found.splits, expected.splits)
    assert (found.best, found.p_value) == (expected.best, expected.p_value)


def test_across_leaves_the_other_groups_apart():
    both = pd.concat({0.0: grid(6, "AB"), 0.001: grid(7, "AB")}, axis=1, names=["fees"])
    grouped = both.pbo(across="symbol", by="fees")
    assert isinstance(grouped, GroupedResult)
    assert grouped[0.001].pbo == grid(7, "AB").pbo(across="symbol").pbo


def test_a_plateau_beats_a_spike():
    returns = regimes.null(800, 9).rename_axis(columns="window") + 0.004 * np.array(
        [0, 1.5, 0, 0, 0, 1, 1, 1, 0]
    )
    assert (returns.pbo().best, returns.pbo(select="plateau").best) == (1, 6)


def test_no_stop_is_no_neighbour_of_any_stop():
    returns = regimes.null(800, 5) + 0.004 * np.array([2, 2, 0, 0, 2.5])
    returns.columns = pd.Index([0.01, 0.02, 0.03, 0.04, np.nan], name="tp_stop")
    assert returns.pbo(select="plateau").best_position == 4


@pytest.mark.parametrize("rules", [{"select": "plateau"}, {"require": {"sortino": -9}}, {"across": "symbol"}])
def test_a_draw_of_the_null_replays_the_rule(rules):
    returns = grid(8, "AB" * ("across" in rules))[:96]
    result, flips = (
        returns.pbo(4, by=False, **rules),
        np.random.default_rng([0, 1]).integers(2, size=(399, 16), dtype=np.uint8),
    )
    for draw in range(6):
        flipped = (returns - returns.mean()).mul(np.repeat(1 - 2.0 * flips[draw], 6), axis=0)
        assert result.null[draw] == naive_rules.cscv(flipped, 4, **rules).pbo


def test_a_bound_that_only_a_shared_drift_meets_is_no_skill():
    """Centred returns would never qualify, and any PBO would then look low beside theirs."""
    found = [(regimes.null(480, 20, seed) + 0.003).pbo(require={"sharpe": 3}).p_value for seed in range(40)]
    assert np.mean(found) > 0.35


def test_splits_without_a_qualifying_trial_count_as_overfit_and_survive_pickling():
    returns = regimes.null(400, 6) + np.where(np.arange(400) < 100, 0.03, -0.002)[:, None]
    result = pickle.loads(pickle.dumps(returns.pbo(4, require={"sharpe": 2.5})))
    assert result.unqualified == 0.5 <= result.pbo
    assert result.wins.sum() == pytest.approx(0.5)
    assert not (result.scores.lost | result.scores.earned)[3:].any()
    assert "no trial qualified" in result.verdict.text


@pytest.mark.parametrize(
    ("returns", "options", "error", "message"),
    [
        (
            grid(0, "AB").drop(columns=(5, 0.1, "sma", "B")),
            {"across": "symbol"},
            DataError,
            "symbol=B lacks.*window=5",
        ),
        (grid(0, "AB"), {"across": "ticker"}, OptionError, "must name the assets"),
        (
            grid(0).set_axis(list("abcdefghijkl"), axis=1),
            {"select": "plateau"},
            OptionError,
            "numeric parameter",
        ),
        (grid(0), {"select": "peak"}, OptionError, "'best' or 'plateau'"),
        (grid(0), {"require": {"sharpe": 50}}, DataError, "No trial has Sharpe Ratio >= 50"),
        (grid(0), {"require": {"max_drawdown": 20}}, OptionError, "give 0.2 for 20%"),
        (grid(0), {"require": {"turnover": 1}}, OptionError, "'trades' or the name"),
        (grid(0), {"require": {"sharpe": "high"}}, OptionError, "finite number"),
        (grid(0), {"require": 30}, OptionError, "must be a dict"),
        (grid(0), {"require": {"trades": 3}}, OptionError, r"Call pf.pbo\(\)"),
        (grid(0), {"metric": "sqn"}, OptionError, r"Call pf.pbo\(\)"),
    ],
)
def test_what_cannot_be_done_is_refused(returns, options, error, message):
    with pytest.raises(error, match=message):
        returns.pbo(**options)


def test_a_benchmark_of_unknown_sign_and_size_serves_alpha_only():
    returns = grids.bare(grids.grid("donchian", grids.walk(0), direction="both").returns())
    assert returns.pbo(metric="alpha").benchmark == SCALED
    with pytest.raises(OptionError, match="needs a benchmark"):
        returns.pbo(metric="information_ratio")
