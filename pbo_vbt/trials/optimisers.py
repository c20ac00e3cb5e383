"""Notice that an optimiser chose the current trial from the scores of earlier ones."""

import inspect
import sys
from typing import Any

_BLIND_SAMPLERS = {"RandomSampler", "GridSampler", "BruteForceSampler", "QMCSampler", "PartialFixedSampler"}
"""These take no notice of scores, though the last two leave some parameters to another sampler."""


def optimiser_is_learning() -> bool:
    """Whether a caller holds an Optuna study that has a trial under way and a sampler that learns."""
    if (optuna := sys.modules.get("optuna")) is None:
        return False
    studies, frame = set(), inspect.currentframe()
    # With `optimize`, Optuna's own frames hold the study. With `ask` and `tell`, the user's do.
    while frame := frame and frame.f_back:
        for value in list(frame.f_locals.values()):
            if issubclass(type(value), optuna.Study):
                studies.add(value)
            elif type(value) is optuna.Trial:
                studies.add(value.study)
    running = [optuna.trial.TrialState.RUNNING]
    return any(_learns(study.sampler) and study.get_trials(False, running) for study in studies)


def _learns(sampler: Any) -> bool:
    helpers = (getattr(sampler, name, None) for name in ("_base_sampler", "_independent_sampler"))
    return type(sampler).__name__ not in _BLIND_SAMPLERS or any(map(_learns, filter(None, helpers)))
