import math
from functools import partial

import numpy as np
import pandas as pd
import pytest

from examples import paper
from examples.paper import IS, LOSS, OOS, PBO, SLOPE
from pbo_vbt import pbo, regimes


def within_sampling_error(runs, truth):
    return abs(runs.mean() - truth) <= paper.TOLERANCE * runs.sem()


@pytest.mark.parametrize("S", [2, 8, 16])
def test_every_choice_of_half_the_blocks_is_a_split(S):
    result = pbo(regimes.null(), S=S)
    assert result.n_splits == len(result.logits) == math.comb(S, S // 2)
    assert result.pbo == np.mean(result.logits <= 0)


@pytest.mark.parametrize(("regime", "matrices"), [(regimes.null, 60), (regimes.crossover, 20)])
def test_without_skill_the_winner_is_a_coin_flip_out_of_sample(regime, matrices):
    runs = paper.simulate(regime, range(matrices))
    assert within_sampling_error(runs[PBO], 0.5)
    assert within_sampling_error(runs[LOSS], 0.5)
    assert within_sampling_error(runs[OOS], 0)
    assert runs[IS].mean() > paper.TOLERANCE * runs[IS].sem()


def test_pbo_falls_and_the_edge_is_recovered_as_it_grows():
    sweep = [paper.simulate(partial(regimes.planted, edge), range(12)) for edge in paper.SWEEP]
    means = pd.DataFrame([runs.mean() for runs in sweep])
    assert (np.diff(means[PBO]) < 0).all()
    assert (np.diff(means[OOS]) > 0).all()
    assert means[PBO].iloc[-1] < 0.001
    assert within_sampling_error(sweep[-1][OOS], max(paper.SWEEP) * math.sqrt(regimes.DAYS_A_YEAR))


def test_the_comparison_accepts_the_right_regime_and_rejects_the_wrong_one():
    runs = paper.simulate(regimes.planted, range(20))
    right, wrong = (paper.compare(runs, paper.REGIMES[name][1]).drop(SLOPE) for name in ("planted", "null"))
    assert set(right["match"]) == {"yes"}
    assert set(wrong["match"]) == {"NO"}


def test_the_script_fails_if_the_estimator_is_wrong(monkeypatch, capsys):
    figures = paper.audit(regimes.null())
    monkeypatch.setattr(paper, "simulate", lambda regime, seeds: pd.DataFrame([figures for _ in seeds]))
    assert paper.main() == 1
    assert " NO\n" in capsys.readouterr().out
