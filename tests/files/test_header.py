"""Where no date or number labels the rows, the header is found or asked for. It is never misread."""

import io
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from pbo_vbt.errors import DataError
from pbo_vbt.files import read

LEVELS = {
    "window": [10, 11, 12],
    "stop": [0.01, 0.02],
    "step": [0.1, 0.1 + 0.2],
    "threshold": [-2, -1, 1],
    "kind": ["sma", "ema"],
    "split": [0],
    "lag": [3],
}
NUMBERS = {
    "returns": lambda returns: returns,
    "rounded returns": lambda returns: returns.round(4),
    "whole profits": lambda returns: (1e4 * returns).round(),
    "accounts": lambda returns: 100 * np.cumprod(1 + returns, axis=0),
    "whole accounts": lambda returns: (1e6 * np.cumprod(1 + returns, axis=0)).round(),
}


def from_first_trade(values):
    """A last level of zeros can be the same bytes as a first bar in cash, and is as harmless."""
    return values[np.any(values, axis=1).argmax() :]


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("float_format", [None, "%.15g"], ids=["pandas", "spreadsheet"])
def test_headers_are_found_or_asked_for(kind, float_format):
    rng, equity, found = np.random.default_rng(0), "accounts" in kind, []
    for names, warm_up in product([(), *permutations(LEVELS, 2)], [0, 5]):
        labels = pd.MultiIndex.from_product([LEVELS[name] for name in names] or [range(3)])
        if len(labels) < 2:
            continue
        returns = rng.normal(0, 0.01, (40, len(labels)))
        returns[:warm_up] = 0
        values = NUMBERS[kind](returns)
        table = pd.DataFrame(values, columns=labels) if names else pd.DataFrame(values).assign(note="ok")
        saved = table.to_csv(index=False, header=bool(names), float_format=float_format).encode()
        try:
            frame, complaint = read(io.BytesIO(saved), equity=equity), None
        except DataError as error:
            frame, complaint = read(io.BytesIO(saved), equity=equity, header_rows=len(names)), str(error)
        assert complaint is None or "header_rows=" in complaint or "starts at 0" in complaint
        expected = values[1:] / values[:-1] - 1 if equity else values
        tidy = (lambda values: values) if equity else from_first_trade
        np.testing.assert_allclose(tidy(frame.to_numpy()), tidy(expected), atol=1e-12, err_msg=str(names))
        found.append(complaint is None)
    assert any(found)  # Or a reader that always asks would pass.
