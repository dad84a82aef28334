"""diff names the preset of the TFLite engine that a device follows."""

import json
from pathlib import Path

import numpy as np
import pytest
from tflite_file import Tflite

SUMS = np.int8([1, 5, 2, -2, 10]).reshape(5, 1, 1, 1)

# The sums / 4, by a convolution and by a fully connected layer.
TWO_ROUNDINGS, TIES_AWAY, TIES_EVEN = [1, 2, 1, -1, 3], [0, 1, 1, -1, 3], [0, 1, 0, 0, 2]


@pytest.mark.parametrize(
    ("preset", "results"), [("tflite-micro", [TWO_ROUNDINGS, TWO_ROUNDINGS]), ("xnnpack", [TIES_EVEN, TIES_EVEN])]
)
def test_diff_names_an_engine_for_the_whole_model(qref, preset, results):
    model = Tflite()
    x = model.input(SUMS, 1.0)
    model.add("CONV_2D", [x, model.constant(np.ones((1, 1, 1, 1), np.int8), 1.0)], np.int8, 4.0, options=(1, 1, 1))
    model.add("FULLY_CONNECTED", [x, model.constant(np.ones((1, 1), np.int8), 1.0)], np.int8, 4.0)
    Path("model.tflite").write_bytes(model.bytes())

    def diff(convolved, connected, status):
        Path("device").mkdir(exist_ok=True)
        np.save("device/y0.npy", np.int8(convolved).reshape(5, 1, 1, 1))
        np.save("device/y1.npy", np.int8(connected).reshape(5, 1))
        done = qref("diff", "model.tflite", "--device", "device", *qref.inputs(model.values), "--json", status=status)
        return json.loads(done.stdout)

    diff(TWO_ROUNDINGS, TIES_AWAY, status=0)
    assert preset in diff(*results, status=1)["first"]["explained_by"]
