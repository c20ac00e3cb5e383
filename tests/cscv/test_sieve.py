"""The float32 shortcut against the float64 split loop, on trials that float32 cannot tell apart."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbo_vbt.cscv import sieve
from pbo_vbt.cscv.builtin import padded
from pbo_vbt.cscv.contest import Contest
from pbo_vbt.cscv.metrics import SHARPE
from pbo_vbt.cscv.splits import Splits

S, LENGTH = 10, 40
SPLITS, PIECES = Splits.choose(S, None, 0), np.arange(S, dtype=np.uint8)[:, None]
WITHOUT_SHORTCUT = replace(SHARPE)


def summaries_of(blocks):
    return padded(np.stack([blocks.sum(axis=1), (blocks**2).sum(axis=1)], axis=1), np.arange(blocks.shape[2]))


@given(
    seed=st.integers(0, 2**32 - 1),
    n_trials=st.sampled_from([2, 7, 33, 200, 513, 1300]),
    likeness=st.integers(0, 12),
    drift=st.sampled_from([0, -0.3, 0.3]),
    idle=st.sampled_from([0, 0.5, 0.9]),
)
def test_shortcut_changes_no_answer(seed, n_trials, likeness, drift, idle):
    rng = np.random.default_rng(seed)
    blocks = rng.normal(drift, 1, (S, LENGTH, 1)) + 10.0**-likeness * rng.normal(size=(S, LENGTH, n_trials))
    blocks *= (rng.random((S, 1, n_trials)) >= idle) * 10.0 ** rng.integers(-8, 8, n_trials)
    summaries, n = summaries_of(blocks), S * LENGTH // 2
    assert sieve.prepare(summaries, n_trials, n) is not None
    fast, exact = (
        Contest(m, summaries, n_trials, n).play(SPLITS, PIECES) for m in (SHARPE, WITHOUT_SHORTCUT)
    )
    np.testing.assert_array_equal(fast, exact)


@pytest.mark.parametrize("value", [0.001, 1e-15], ids=["flat", "tiny"])
def test_shortcut_steps_aside_where_float32_will_not_do(value):
    blocks = np.random.default_rng(0).normal(0, 0.01, (S, LENGTH, 4))
    blocks[: S // 2 if value == 0.001 else 1, :, 0] = value
    assert sieve.prepare(summaries_of(blocks), 4, S * LENGTH // 2) is None
