import numpy as np
import pandas as pd
import pytest

from pbo_vbt import DataError
from pbo_vbt.inputs.labels import describe, name_trial
from tests.naive import noise

HOSTILE = "\x1b[2J\x9b31m\r\n\u202e"


def test_a_nan_parameter_is_shown():
    assert describe(["sl_stop", "tp_stop"], (0.1, np.nan)) == "sl_stop=0.1, tp_stop=nan"


def test_a_repeated_label_is_named_with_its_position():
    labels = pd.Index(["Close", "Open", "Close"])
    assert [name_trial(labels, at) for at in range(3)] == ["Close (column 0)", "Open", "Close (column 2)"]


def test_what_a_terminal_would_act_on_is_spelled_out():
    assert describe(["窓\a"], HOSTILE) == r"窓\x07=\x1b[2J\x9b31m\r\n\u202e"
    labels = pd.MultiIndex.from_product([[HOSTILE + "a", HOSTILE + "b"], range(4)], names=["symbol", HOSTILE])
    frame = pd.DataFrame(noise(0, 200, 8), columns=labels)
    with pytest.raises(DataError) as refusal:
        (frame + 1).cumprod().pbo()
    for text in (repr(frame.pbo(by=False)), repr(frame.pbo()), str(refusal.value)):
        assert text.replace("\n", "").isprintable()
