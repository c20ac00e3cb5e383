"""The compiled shortcuts against the plain path, and what happens where Numba is off or cannot cache."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_vbt import pbo, regimes
from pbo_vbt.core import jit
from tests import naive


@pytest.mark.parametrize("metric", naive.OF_RETURNS)
@given(st.integers(0, 2**32 - 1), st.sampled_from([2, 9, 70]), st.sampled_from([2, 6]))
@settings(max_examples=4)
def test_the_plain_path_gives_the_same_splits_and_draws(metric, seed, n_trials, S):
    values = naive.noise(seed, 130, n_trials + 1)
    values[:50, :2] = 0
    options = {
        "S": S,
        "metric": metric,
        "benchmark": values[:, -1],
        "risk_free": 1e-4,
        "periods_per_year": 12,
    }
    compiled = pbo(values[:, :-1], **options)
    expected = compiled.splits, compiled.null
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit, "ENABLED", False)
        plain = pbo(values[:, :-1], **options)
        pd.testing.assert_frame_equal(plain.splits, expected[0], rtol=1e-9)
        np.testing.assert_array_equal(plain.null, expected[1])


def in_new_process(script, **environment):
    root = Path(__file__).parents[2]
    return subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | environment, cwd=root, text=True
    )


def test_an_audit_runs_with_the_compiler_off():
    script = "import json, pbo_vbt; print(json.dumps(pbo_vbt.regimes.crossover(200).pbo(S=8).to_dict()))"
    found, expected = (
        json.loads(in_new_process(script, NUMBA_DISABLE_JIT="1")),
        regimes.crossover(200).pbo(S=8),
    )
    for name in ("pbo", "p_value", "edge_p_value", "expected_sharpe", "dsr"):
        assert found[name] == pytest.approx(getattr(expected, name), rel=1e-5)


def fresh_kernel():
    def double(x):
        return 2 * x

    return jit.kernel()(double)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [b"", b"not a pickle"])
def test_a_damaged_cache_is_replaced(suffix, damage, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    fresh_kernel()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage)
    assert fresh_kernel()(2) == 4
    assert (again := fresh_kernel())(3) == 6
    assert again.stats.cache_hits


@pytest.mark.parametrize("step", ["_CacheLocator.ensure_cache_path", "IndexDataCacheFile.save"])
def test_a_cache_that_cannot_be_written_is_done_without(step, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(f"numba.core.caching.{step}", refuse)
    assert fresh_kernel()(2) == 4
    assert not list(tmp_path.rglob("*.nbi"))
