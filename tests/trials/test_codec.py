import datetime as dt
import enum
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pbo_vbt.trials.codec import decode, encode

VALUES = [
    None,
    True,
    2**70,
    0.1 + 0.2,
    1.0,
    float("inf"),
    float("nan"),
    '"10"\t\N{EURO SIGN}',
    (1, ("a", 2.5), ()),
    pd.Timestamp("2021-11-07 06:30:00.000000001", tz="UTC").tz_convert("America/New_York"),
    pd.Timestamp("2020-01-01 09:00+05:30"),
    pd.Timestamp("2020-01-01").as_unit("s"),
    dt.datetime(2020, 1, 2, 3, 4, 5, 6),
    dt.date(2020, 2, 29),
    dt.time(9, 30),
    pd.Timedelta("15min"),
    dt.timedelta(days=-1, microseconds=3),
    pd.Period("2020Q2"),
    pd.Interval(0, 5, "left"),
    Decimal("0.10"),
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_label_comes_back_with_its_type(value):
    [[back]] = decode([encode([value])])
    assert (type(back), repr(back)) == (type(value), repr(value))
    assert encode([back]) == encode([value])


def test_plain_labels_are_written_as_json_writes_them():
    # The text goes into the keys by which a store knows a rerun.
    values = [*VALUES[:8], -0.0, 1e16, 1e-7, -3, False]
    assert encode(values) == json.dumps(values, separators=(",", ":"))


def test_numpy_scalars_are_the_same_labels_as_python_ones():
    scalars = [np.int32(3), np.float64(0.5), np.True_, np.str_("a"), np.datetime64("2020-01-01T00:00:00")]
    assert encode(scalars) == encode([3, 0.5, True, "a", pd.Timestamp("2020-01-01").as_unit("s")])


def test_other_objects_become_text_that_is_the_same_in_every_process():
    side = enum.Enum("Side", "LONG")
    assert decode([encode([side.LONG, encode, [1]])]) == [["<Side.LONG: 1>", "<function encode>", "[1]"]]
