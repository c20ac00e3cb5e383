import math

import optuna
import pytest
from optuna import samplers

from pbo_vbt.trials import Trials, record, sweep
from tests.trials.helpers import crossover, noise, prices, waves

CLOSE = prices(bars=320)
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def backtest(trial):
    return crossover(CLOSE, trial.suggest_int("fast", 2, 9), trial.suggest_int("slow", 10, 60))


def adding(trials):
    def objective(trial):
        n = trial.suggest_int("n", 0, 3)
        trials.add(noise()[[n]])
        return n

    return objective


@pytest.mark.parametrize(
    ("sampler", "learns"),
    [
        (lambda: None, True),
        (samplers.NSGAIISampler, True),
        (lambda: samplers.PartialFixedSampler({"m": 1}, samplers.TPESampler()), True),
        (lambda: samplers.QMCSampler(independent_sampler=samplers.TPESampler()), True),
        (lambda: samplers.PartialFixedSampler({"m": 1}, samplers.RandomSampler()), False),
        (samplers.RandomSampler, False),
        (samplers.QMCSampler, False),
        (samplers.BruteForceSampler, False),
        (lambda: samplers.GridSampler({"n": [0, 1, 2, 3]}), False),
    ],
)
def test_only_a_sampler_that_learns_makes_trials_adaptive(sampler, learns):
    trials = Trials()
    optuna.create_study(sampler=sampler()).optimize(adding(trials), 4)
    assert set(trials.table().adaptive) == {learns}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_store_remembers_an_adaptive_search(tmp_path, n_jobs):
    with record(tmp_path):
        study = optuna.create_study(direction="maximize", sampler=samplers.TPESampler(seed=0))
        study.optimize(lambda trial: backtest(trial).returns()[:240].mean(), 14, n_jobs=n_jobs)
    trials = Trials(tmp_path)
    result = trials.pbo(8, "mean", holdout=80)
    assert result.verdict.code == trials.pbo(8).verdict.code == "adaptive"
    assert math.isnan(result.oos_score)
    chosen = backtest(optuna.trial.FixedTrial(study.best_params)).returns()
    assert result.holdout.score == pytest.approx(chosen[240:].mean() * 365)
    assert trials.pbo(8, adaptive=False).verdict.code != "adaptive"


def test_ask_and_tell_are_noticed_and_a_finished_study_is_not():
    study = optuna.create_study()
    with record() as trials:
        trial = study.ask()
        study.tell(trial, backtest(trial).total_return())
        crossover(CLOSE, [20, 30], [70, 80])
    assert trials.table().adaptive.tolist() == [True, False, False]
    assert trials.to_matrix().adaptive
    trials.exclude(run=0)
    assert not trials.to_matrix().adaptive


def test_labelling_the_trials_afterwards_does_not_hide_it():
    made = []
    with record() as trials:
        optuna.create_study().optimize(lambda trial: made.append(backtest(trial)) or 0, 3)
    for number, pf in enumerate(made):
        trials.add(pf, step=number)
    assert trials.table().adaptive.tolist() == [True] * 3


def test_a_sweep_inside_an_objective_is_adaptive():
    trials = Trials()
    grid = {"a": [1, 2], "b": [3]}
    optuna.create_study().optimize(lambda _: len(sweep(waves, grid, store=trials, progress=False)), 1)
    assert trials.to_matrix().adaptive
