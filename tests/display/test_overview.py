"""What a grouped result prints."""

import numpy as np
import pandas as pd

from pbo_vbt import pbo, regimes
from pbo_vbt.core import threads


def assets(names, n_trials=6, n_obs=160):
    labels = pd.MultiIndex.from_product([names, range(n_trials)], names=["symbol", "window"])
    return regimes.null(n_obs, len(labels)).set_axis(labels, axis=1)


def printed(result):
    assert max(map(len, repr(result).splitlines())) <= 88
    return " ".join(repr(result).split())


def test_each_group_has_its_answers_and_the_whole_is_set_against_luck():
    returns = assets(["A", "B", "C"])
    returns["A", 2] += 0.01
    returns["B", 0] = 0.0
    grouped = pbo(returns, S=8)
    text = printed(grouped)
    for group, result in grouped.items():
        figures = f"{result.pbo:.3f} {result.edge_p_value:.3f} {result.expected_sharpe:.2f}"
        assert f"symbol={group} {result.verdict.code} {figures} window={result.best[1]}" in text
    choices, edges = (grouped.p_value <= 0.05).sum(), (grouped.edge_p_value <= 0.05).sum()
    assert f"Of 3 groups, choosing beat luck in {choices} and an edge shows in {edges}." in text
    for phrase in ("1 holds_up", "in about 0.15", "across='symbol'", "together: 1 constant trial set aside"):
        assert phrase in text


def test_many_groups_stay_short_and_hide_no_failure(monkeypatch):
    returns = assets([f"S{i}" for i in range(65)], 4, 64)
    returns.iloc[:, :20] = 0.0
    grouped, bars, progress_bar = pbo(returns, S=4), [], threads.progress_bar
    monkeypatch.setattr(threads, "progress_bar", lambda *args: bars.append(args) or progress_bar(*args))
    text = printed(grouped)
    assert len(repr(grouped).splitlines()) < 40
    for phrase in ("10 of 60 groups", "in about 3,", "In all, 5 groups could not be scored"):
        assert phrase in text
    assert bars[0] == ("Groups", 60)


def test_long_names_wrap_and_stay_text():
    names = ["<b>" + "a" * 70, "\x1b[2J"]
    grouped = pbo(assets(names).rename(columns=lambda window: f"{window}{'w' * 90}", level=1), S=4)
    assert f"symbol={names[0]}" in printed(grouped)
    assert "\x1b" not in repr(grouped) + grouped._repr_html_()
    assert "<b>" not in grouped._repr_html_()


def test_windows_go_by_their_dates():
    noise = regimes.null(128, 5)
    windows = pd.concat([noise[:64], noise[64:]], axis=1, keys=[0, 1], names=["split_idx"])
    text = printed(pbo(windows, S=4))
    assert f"split_idx=1 ({noise.index[64]:%Y-%m-%d} to {noise.index[-1]:%Y-%m-%d})" in text
    assert "across=" not in text


def test_adaptive_groups_show_their_holdouts():
    grouped = pbo(assets(["A", "B"]), S=4, adaptive=True, holdout=40)
    assert f"symbol=B adaptive {grouped['B'].holdout.score:.2f}" in printed(grouped)
    assert "nan" not in printed(grouped)


def test_untested_groups_are_not_counted_as_failing():
    text = printed(pbo(assets(["A", "B"]), S=4, metric=np.median))
    assert "with_null()" in text
    assert "beat luck" not in text
