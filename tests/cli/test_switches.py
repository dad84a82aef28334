"""Switches of --arithmetic on the operands that the faulty devices of test_diff.py do not have."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from formats import Onnx, Tosa
from requantizing_onnx import OnnxOperators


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


def residual_addition(batch="dim_value: 2"):
    """DequantizeLinear twice, Add and QuantizeLinear: operations 0 to 3. In steps the sums are 1.25 and 2.5."""
    model = Onnx()
    x, zero = model.input("x", np.array([5, 10], np.int8)), np.int8(0)
    model.add("DequantizeLinear", [x, np.float32(0.25), zero], "a")
    model.add("DequantizeLinear", [zero, np.float32(0.25), zero], "b")
    model.add("Add", ["a", "b"], "sum").add("QuantizeLinear", ["sum", np.float32(1), zero], "y")
    Path("model").write_text(model.text().replace("dim_value: 2", batch))
    return model


def test_a_qdq_addition_takes_a_fixed_point_rounding(qref):
    model = residual_addition()

    def run(arithmetic):
        done = qref("run", "model", *qref.inputs(model.values), "--json", "--arithmetic", arithmetic)
        return json.loads(done.stdout)["graphs"][0]["outputs"][0]["values"], re.findall(r'note: .*"(.*)"', done.stderr)

    assert run("qdq=integer") == ([1, 2], [])
    assert run("qdq=integer,rounding=double") == ([1, 3], [])
    assert run("rounding=double") == ([1, 2], ["rounding=double"])
    assert run("qdq=integer,qdq=literal@2") == ([1, 2], ["qdq=integer"])
    assert run("convolution.qdq=integer") == ([1, 2], ["convolution.qdq=integer"])


@pytest.mark.parametrize("batch", ["dim_value: 2", 'dim_param: "n"'])
def test_inspect_shows_each_site_as_it_will_run(qref, batch):
    residual_addition(batch)
    arithmetic = "qdq=integer,rounding=single,multiplier=16-bit,accumulator=wrap"
    graph = qref.json("inspect", "model", "--arithmetic", arithmetic)["graphs"][0]
    scaling = "scales by rounding=single,ties=up,multiplier=float32,multiplier=16-bit,zero-point=after"
    assert [(site["operation"], site["kind"], site["label"], site["arithmetic"]) for site in graph["sites"]] == [
        (2, "add", "", "add=headroom"),
        *[(2, "add", label, scaling) for label in ("a", "b", "")],
    ]
    assert graph["undecided"] == []
    assert ["accumulator=wrap" in note for note in graph["notes"]] == [True]
    done = qref("inspect", "model", "--arithmetic", arithmetic)
    assert f"      add (a): {scaling}\n" in done.stdout
    assert done.stderr == f"note: {graph['notes'][0]}\n"
    if "value" in batch:
        assert {each["name"]: each["values"] for each in graph["derived"]}["y.a_multiplier"] == [2**30]


def test_a_type_may_be_named_without_its_domain(qref):
    model = OnnxOperators(overflow=False)
    Path("model").write_text(model.text())
    sites = qref.json("inspect", "model", "--arithmetic", "rounding=double@QGemm")["graphs"][0]["sites"]
    switched = {model.listed[site["operation"]].type for site in sites if "rounding=double" in site["arithmetic"]}
    assert switched == {"com.microsoft.QGemm"}


def test_every_command_reports_a_switch_that_had_no_effect(qref):
    residual_addition()
    qref("run", "model", "--random", 1, "--arithmetic", "ties=up", "--dump", "device")
    qref("gen", "model", "--out", "cases", "--arithmetic", "ties=up")
    for command in (
        "gen model --out more",
        "test cases",
        "bench model --random 1 --runs 1",
        "diff model --device device",
    ):
        done = qref(*command.split(), "--arithmetic", "accumulator=wrap,ties=up")
        assert set(re.findall(r'"(\S*)" has no effect', done.stdout + done.stderr)) == {"accumulator=wrap"}, command
