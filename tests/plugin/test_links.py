import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt.inputs.link import LINK
from pbo_vbt.inputs.sources import to_matrix
from tests.inputs.grids import bare, bust, grid, portfolio, walk


@pytest.mark.parametrize(
    "make",
    [
        portfolio,
        bust,
        lambda: portfolio(group_by="trial", cash_sharing=True),
        lambda: grid("rsi", walk(0), fees=0.001, freq="1D"),
        lambda: grid("rsi", walk(0).reset_index(drop=True), freq="4h"),
    ],
)
def test_both_calls_give_the_same_figures(make):
    pf = make()
    assert pf.returns().pbo(S=8).to_dict() == pf.pbo(S=8).to_dict()
    assert pf.returns().pbo(S=8, metric="alpha").to_dict() == pf.pbo(S=8, metric="alpha").to_dict()


SELECTIONS = {
    "slice": lambda frame: frame.iloc[50:250, 2:9],
    "dates": lambda frame: frame.loc["2010-06":],
    "mask": lambda frame: frame.loc[frame.index.day_of_week < 4, np.arange(12) % 5 > 0],
    "labels": lambda frame: frame[[(3, "A"), (0, "B"), (1, "A")]],
    "drop": lambda frame: frame.drop(columns="B", level="book"),
    "xs": lambda frame: frame.xs("B", axis=1, level="book"),
    "first level": lambda frame: frame[2],
    "sorted": lambda frame: frame.sort_index(axis=1, level="book"),
    "copy": lambda frame: frame.copy().tail(100).dropna(),
    "renamed": lambda frame: frame.set_axis(list("abcdefghijkl"), axis=1).reset_index(drop=True),
}


@pytest.mark.parametrize("select", SELECTIONS.values(), ids=SELECTIONS)
def test_a_selection_keeps_its_benchmark_after_the_portfolio_is_gone(select):
    pf = portfolio()
    frame, expected, alive = select(pf.returns()), select(pf.benchmark_returns()), weakref.ref(pf)
    del pf
    gc.collect()
    assert alive() is None
    returns, columns, _ = to_matrix(frame).benchmark
    np.testing.assert_allclose(returns[:, columns], expected, atol=1e-14)


def test_idle_trials_stay_with_their_asset_when_its_level_is_dropped():
    pf = portfolio()
    idle = vbt.Portfolio.from_orders(pf.close, pf.asset_flow() * (np.arange(12) > 5))
    assert to_matrix(idle.returns().xs("B", axis=1, level="book")).price_ids.tolist() == [0] * 4


def test_ruin_before_the_selected_rows_counts_and_ruin_after_them_does_not():
    returns = bust().returns()
    late = to_matrix(returns.iloc[200:])
    assert late.ruined.all()
    assert not late.take(np.arange(12)).any()
    assert not to_matrix(returns.iloc[:40]).ruined.any()


def edited(frame):
    frame.iloc[100, 3] += 1e-9
    return frame


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame * 2,
        lambda frame: -frame,
        lambda frame: frame.shift(fill_value=0),
        lambda frame: frame.iloc[::-1].set_axis(frame.index),
        lambda frame: frame.astype(np.float32),
        lambda frame: frame.droplevel(0, axis=1).assign(extra=0.01),
        lambda frame: edited(frame.copy()),
        edited,
    ],
)
def test_other_data_is_not_linked(change):
    matrix = to_matrix(change(portfolio().returns()))
    assert (matrix.benchmark, matrix.accounts, matrix.price_ids) == (None, None, None)


def test_the_link_disturbs_nothing(tmp_path):
    frame = grid("rsi", walk(0)).returns()
    assert frame.attrs == {}
    assert LINK.encode() not in pickle.dumps(frame)
    pd.testing.assert_frame_equal(frame, bare(frame))
    frame.to_parquet(tmp_path / "linked")
    bare(frame).to_parquet(tmp_path / "bare")
    assert (tmp_path / "linked").read_bytes() == (tmp_path / "bare").read_bytes()
    summaries = [frame.mean(), frame.describe(), frame.corr(), frame.resample("YE").sum()]
    assert not any(LINK in vars(other) for other in [*summaries, pd.concat([frame, frame], axis=1)])


def test_only_frames_are_stable():
    frame = bare(portfolio().returns())
    assert to_matrix(frame).stable == (pd.__version__ >= "3")
    assert not to_matrix(frame.to_numpy()).stable
