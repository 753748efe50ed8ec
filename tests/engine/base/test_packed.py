import pickle

import numpy as np
import pandas as pd

from downselect.base import packed
from downselect.base.packed import Packed, pack

ENTRIES = {
    "$text": "é\udc80" * 300,
    "flag": None,
    "by edge": {(0, 1): 0.1, ("a", (2, 3)): -1e-300, 1: 1 / 3, "1": np.inf},
    "mixed": [1, 2.5, None, (3,), {"deep": [2**70]}],
    "empty": [],
    "array": np.arange(6, dtype=np.int16).reshape(2, 3).T * 1j,
}


def test_values_come_back_whole_and_in_order():
    for copy in (pack(ENTRIES), pickle.loads(pickle.dumps(pack(ENTRIES)))):
        assert repr(copy.unpacked()) == repr(dict(copy)) == repr(ENTRIES)
    series = pd.Series({(0, 1): 0.1, (1, 2): 1 / 3})
    frame = pd.DataFrame({"x": [0.1], "y": [0.2]}, ["a"])
    back = pack({"series": series, "frame": frame})
    pd.testing.assert_series_equal(back["series"], series)
    pd.testing.assert_frame_equal(back["frame"], frame)


def test_names_and_single_values_need_no_reading():
    unread = Packed(pack(ENTRIES).index, lambda: 1 / 0)
    assert list(unread) == list(ENTRIES) and "array" in unread and unread["flag"] is None
    assert unread == pack(ENTRIES) != pack(ENTRIES | {"empty": [0.0]})


def test_an_entry_past_the_limit_is_left_out_alone(monkeypatch):
    monkeypatch.setattr(packed, "MAX_BYTES", 1000)
    kept = pack({"huge": np.zeros(1000), "small": [0.5]})
    assert "1,000 bytes" in kept["huge"] and kept["small"] == [0.5]
