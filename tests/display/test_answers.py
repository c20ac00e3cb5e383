"""What a result prints, and its table."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt import pbo, regimes
from pbo_vbt.display import answers
from pbo_vbt.inputs.sources import to_matrix

NOISE = regimes.null(504, 20)
SKILL = regimes.planted(0.3, 1, 504, 20).rename(columns={0: 7.5}).rename_axis(columns="window")


def printed(result):
    return " ".join(repr(result).split())


def said(result, title):
    return dict(answers.summary(result))[title]


def only_exposure():
    """The more of a rising market a trial holds, the better it scores."""
    market = regimes.null(504, 1, seed=1)[0] + 0.003
    shares = np.geomspace(0.02, 3, 20)
    return pbo((NOISE - NOISE.mean()) + np.outer(market, shares), benchmark=market)


@pytest.fixture(scope="module")
def portfolio():
    """Each trial holds for some bars in every 100, and the longest hold earns most."""
    close = 100 * (1 + regimes.null(500, 1)[0] / 5 + 0.002).cumprod().rename(None)
    holds, phase = pd.Index([10, 20, 40, 60], name="hold"), np.arange(500)[:, None] % 100
    exits = pd.DataFrame(phase == holds.to_numpy(), close.index, holds)
    return vbt.Portfolio.from_signals(close, phase == 0, exits, fees=0.001, freq="1D")


def test_it_answers_three_questions_in_a_few_lines():
    result = pbo(SKILL)
    lines = repr(result).splitlines()
    assert len(lines) <= 13
    assert max(map(len, lines)) <= 88
    assert lines[0].split()[:2] == ["Verdict", "holds_up."]
    choice, edge, trade = (said(result, question) for question in answers.QUESTIONS)
    assert choice.startswith(f"Yes: PBO {result.pbo:.3f} (p = {result.p_value:.3f})")
    assert edge.startswith(f"Yes (p = {result.edge_p_value:.3f}) over cash. To rule out a rising market")
    assert trade.startswith("window=7.5.")
    low, high = result.sharpe_interval
    assert f"expect {result.expected_sharpe:.2f} (90%: {low:.2f} to {high:.2f})" in trade
    assert "20 trials over 1.9 years, 2000-01-13 to 2001-12-06; 8 oldest rows dropped" in printed(result)
    assert "rising market" not in printed(pbo(SKILL, benchmark=False))


@pytest.mark.parametrize(
    ("audit", "code"),
    [
        (lambda: pbo(NOISE), "luck"),
        (lambda: pbo(NOISE - np.linspace(0.002, 0.01, 20)), "persistent_loser"),
        (only_exposure, "only_exposure"),
        (lambda: pbo(SKILL.mask((SKILL.index == SKILL.index[-1])[:, None] & (SKILL < 1), -1.0)), "ruined"),
    ],
)
def test_a_winner_without_an_edge_is_no_recommendation(audit, code):
    result = audit()
    assert result.verdict.code == code
    assert said(result, "What to trade?").startswith("Nothing, on this evidence. Best in hindsight:")
    assert not said(result, "Did choosing help?").startswith("Yes")


def test_an_edge_that_all_trials_share_gives_no_clear_choice():
    result = pbo(NOISE + 0.003)
    assert said(result, "Is there an edge?").startswith("Yes")
    assert said(result, "What to trade?").startswith("No clear choice.")


def test_a_holdout_that_fails_takes_the_recommendation_back():
    faded = SKILL.copy()
    faded.iloc[-100:, 0] -= 0.008
    kept, lost = pbo(SKILL, holdout=100), pbo(faded, holdout=100)
    assert kept.verdict.code == lost.verdict.code == "holds_up"
    assert said(kept, "What to trade?").startswith("window=7.5.")
    assert said(lost, "What to trade?").startswith("Doubtful")
    assert said(lost, "On the holdout").startswith(
        f"The winner did not earn. Sharpe Ratio {lost.holdout.score:.2f}"
    )
    figures = lost.to_dict()
    assert (figures["holdout_score"], figures["holdout_rank"]) == (lost.holdout.score, lost.holdout.rank)
    assert (figures["holdout_start"], figures["holdout_n_obs"]) == (f"{SKILL.index[-100]:%Y-%m-%d}", 100)


def test_an_adaptive_result_claims_nothing_out_of_sample():
    result = pbo(SKILL, adaptive=True, holdout=100)
    table = dict(result.table())
    for title in ("PBO", "First-Order Dominance", "Second-Order Dominance", "Contenders", "Edge P-Value"):
        assert table[title] == "n/a"
    assert "nan" not in printed(result)
    assert said(result, "What to trade?").startswith("Judge by the holdout")
    assert "Cannot tell without a holdout" in printed(pbo(SKILL, adaptive=True))


def test_it_warns_of_the_edge_of_the_grid_and_of_few_trades(portfolio):
    result = portfolio.pbo()
    assert result.best == 60
    assert "is on the edge of the grid in hold, and rests on 5 closed trades" in said(result, "Take care")
    bare = pd.DataFrame(portfolio.returns().to_numpy().copy(), portfolio.wrapper.index)
    assert "rests on 5 spells in the market" in printed(pbo(bare))
    assert "Take care" not in printed(pbo(SKILL))


def test_trades_that_overlap_across_assets_are_not_taken_for_few():
    rng, rows = np.random.default_rng(0), np.arange(800)[:, None]
    labels = pd.MultiIndex.from_product([[8, 9], ["A", "B"]], names=["hold", "symbol"])
    close = pd.DataFrame(np.tile(np.exp(rng.normal(0, 0.01, (800, 2)).cumsum(0)), 2), columns=labels)
    phase = (rows + np.array([0, 8, 0, 8])) % 16  # One asset is bought as the other is sold.
    exits = phase == labels.get_level_values("hold").to_numpy()
    result = vbt.Portfolio.from_signals(close, phase == 0, exits).pbo(across="symbol")
    assert result.winner.spells < 20 <= result.winner.trades
    assert "rests on" not in printed(result)


def test_the_rule_is_stated_unless_it_is_the_plain_one(portfolio):
    assert "Rule" not in printed(pbo(NOISE))
    result = portfolio.pbo(require={"trades": 5})
    assert "among trials with Closed Trades >= 5" in said(result, "Rule")
    assert f"broke a bound out of sample in {result.broke_bound:.0%}" in said(result, "Rule")
    figures = result.to_dict()
    assert (figures["unqualified"], figures["broke_bound"]) == (result.unqualified, result.broke_bound)
    assert "unqualified" not in portfolio.pbo().to_dict()


def test_the_table_has_the_sharpe_ratio_that_vectorbt_shows(portfolio):
    result = portfolio.pbo()
    assert result.to_dict()["vectorbt_sharpe"] == pytest.approx(portfolio.sharpe_ratio()[result.best])
    assert "vectorbt_sharpe" not in portfolio.pbo(periods_per_year=252).to_dict()


def test_trials_that_were_left_out_are_named():
    class Study:
        def to_matrix(self):
            return replace(to_matrix(NOISE), left_out={"excluded": [f"a={a}\x1b" for a in range(5)]})

    result = pbo(Study())
    text = r"5 excluded: [a=0\x1b], [a=1\x1b], [a=2\x1b] and 2 more"
    assert said(result, "Left out") == f"{text}. PBO covers only the trials at hand: 80% of those tried."
    assert dict(result.table())["Left Out"] == text
    assert len(result.to_dict()["left_out"]["excluded"]) == 5


def test_the_best_of_a_larger_search_promises_no_sharpe_ratio():
    result = pbo(SKILL, n_trials=40)
    assert said(result, "Left out") == "PBO covers only the trials at hand: 50% of those tried."
    assert said(result, "What to trade?").startswith("No clear choice")
    assert said(result, "What to trade?").endswith("not known, as too many trials are missing.")


def test_lengths_are_in_years_only_where_a_year_is_known():
    dated, bare = pbo(SKILL), pbo(SKILL.to_numpy() * 1e4)
    years = dated.deflation.min_track_record / dated.annualising.periods
    assert dated.stats()["Min Track Record [years]"] == pytest.approx(years)
    assert not any("ear" in title for title in bare.stats().index)
    assert "Sharpe ratio per row" in printed(bare)
    assert "20 trials over 496 rows" in printed(bare)


def test_periods_and_dates_as_text_are_dates():
    for index in (NOISE.index.to_period("D"), NOISE.index.strftime("%Y-%m-%d")):
        assert pbo(NOISE.set_axis(index)).stats()["Dates"] == "2000-01-13 to 2001-12-06"


def test_the_table_does_not_describe_the_winner(portfolio):
    result = portfolio.pbo()
    result.stats(), result.table(), result.to_dict()
    assert "winner" not in vars(result)


def test_editing_one_table_leaves_the_next_alone():
    first = pbo(NOISE).stats()
    first.index.name = "mine"
    assert pbo(NOISE).stats().index.name is None


def test_a_pickled_result_prints_the_same(portfolio):
    result = portfolio.pbo(holdout=100)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize(
    ("years", "rows", "text"),
    [(7.96, 9, "8.0 years"), (0.25, 9, "91 days"), (1e-3, 1500, "1,500 rows"), (math.nan, 9, "9 rows")],
)
def test_lengths(years, rows, text):
    assert answers.length(years, rows) == text
