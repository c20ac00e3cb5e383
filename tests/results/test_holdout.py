import numpy as np
import pandas as pd
import pytest

from pbo_vbt import OptionError, regimes

RETURNS = regimes.null(400, 30)
MARKET = regimes.null(400, 1, seed=1)[0]


@pytest.mark.parametrize("holdout", [100, 0.25, RETURNS.index[300], str(RETURNS.index[300].date())])
def test_the_holdout_is_left_out_of_everything_else(holdout):
    result, early = RETURNS.pbo(holdout=holdout, benchmark=MARKET), RETURNS[:300].pbo(benchmark=MARKET)
    assert early.to_dict().items() <= (result.to_dict() | {"holdout": early.to_dict().get("holdout")}).items()
    sharpes = (RETURNS[300:].mean() / RETURNS[300:].std()) * result.annualising.periods**0.5
    assert result.holdout.score == pytest.approx(sharpes[early.best])
    assert result.holdout.rank == pytest.approx((sharpes < sharpes[early.best]).sum() / 29)
    market = MARKET[300:].mean() / MARKET[300:].std() * result.annualising.periods**0.5
    assert result.holdout.benchmark_sharpe == pytest.approx(market)
    assert (result.holdout.start, result.holdout.n_obs) == (RETURNS.index[300], 100)


def test_a_winner_that_ranks_first_and_loses_on_the_holdout_is_doubted():
    returns = regimes.planted(0.3, n_skilled=1, n_trials=20)
    returns[800:] -= 0.006
    result = returns.pbo(metric="max_drawdown", holdout=200)
    assert result.holdout.rank > 0.5 > 0 > result.holdout.sharpe
    assert "did not earn" in " ".join(repr(result).split())


def test_a_date_is_read_in_the_zone_of_the_rows():
    assert RETURNS.tz_localize("Asia/Tokyo").pbo(holdout=RETURNS.index[300]).holdout.n_obs == 100


@pytest.mark.parametrize("holdout", [0, 1, 400, -5, 1.0, 1.5, True, "1990", "2090", "soon"])
def test_a_holdout_that_cannot_be_used_is_refused(holdout):
    with pytest.raises(OptionError, match="holdout="):
        RETURNS.pbo(holdout=holdout)


def test_an_adaptive_search_has_no_figure_out_of_sample_but_its_holdout():
    planted = regimes.planted()
    result, plain = planted.pbo(adaptive=True, holdout=200), planted.pbo(holdout=200)
    assert (result.verdict.code, plain.verdict.code) == ("adaptive", "holds_up")
    unseen = "pbo", "p_value", "prob_loss", "oos_score", "slope", "edge_p_value", "expected_sharpe"
    assert np.isnan(
        [*(getattr(result, name) for name in unseen), *result.sharpe_interval, *result.logits]
    ).all()
    found = result.deflation
    assert np.isnan([found.dsr, found.haircut, found.expected_max_sharpe, found.min_backtest_length]).all()
    assert (found.sharpe, found.psr) == (plain.deflation.sharpe, plain.deflation.psr)
    assert (result.best, result.holdout, result.is_score) == (plain.best, plain.holdout, plain.is_score)
    pd.testing.assert_series_equal(result.wins, plain.wins)
