"""Switches of --arithmetic on the operands that the faulty devices of test_diff.py do not have."""

import numpy as np
from formats import Onnx, Tosa


def test_a_fixed_point_multiplier_is_made_of_scales_that_come_at_run_time(qref):
    model = Onnx()
    x, scale = model.input("x", np.array([[5], [-7]], np.int8)), model.input("scale", np.float32(0.25))
    one, zero = np.float32(1), np.int8(0)
    model.add("QLinearMatMul", [x, scale, zero, np.ones((1, 1), np.int8), one, zero, one, np.int8(10)], "y")

    def steps(arithmetic):
        return (qref.evaluate(model.text(), model.values, "y", "--arithmetic", arithmetic).ravel() - 10).tolist()

    # A quarter is 2^30 / 2^32. Halving 5 and -7 with ties up gives 3 and -3, and halving those away from 0, 2 and -2.
    assert steps("rounding=double") == [2, -2]
    assert steps("rounding=single") == steps("rounding=float32") == [1, -2]


def test_a_float_multiplier_keeps_the_zero_point_of_the_input(qref):
    model = Tosa()
    x = model.input("x", np.array([-128, 101, 103, 127], np.int8))
    half = {"multiplier": [2**30], "shift": [31], "scale32": True}
    model.add("RESCALE", [x], ("y", np.int8, [4]), "Rescale", input_zp=100, output_zp=1, **half)
    # (x - 100) / 2 is -114, 0.5, 1.5 and 13.5, and a float product sends ties to even.
    y = qref.evaluate(model.text(), model.values, "y", "--arithmetic", "rounding=float32")
    assert y.tolist() == [-113, 1, 3, 15]
