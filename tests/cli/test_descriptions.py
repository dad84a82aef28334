"""--arithmetic-file and qref describe."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from formats import Onnx
from qdq_network import Network
from requantizing_nnapi import NnapiOperators
from requantizing_tflite import TfliteOperators
from test_fit import plain_chip

BY_HAND = """// The second stepping.
{
  "version": 1,
  "qdq": "integer",
  "accumulator": ["18-bit", "saturate"],  /* at each term */
  "bias": "separate",
  "add": "each",
  "average": "ratio-over-n",
  "curve": "exact",
  "requantizer": {"rounding": "double", "first-rounding": "down", "ties": "even", "multiplier": ["binary64", "13-bit"],
                  "zero-point": "after"},
  "exceptions": [
    {"sites": "quantize", "reciprocal-scale": true},
    {"operation": ["Mul", "MUL"], "qdq": "literal"}
  ]
}
"""


@pytest.mark.parametrize("saved", [str.encode, lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()])
def test_a_file_written_by_hand_is_the_chip(qref, saved):
    choices = {"bits": 12, "first_bit": 12, "first_rule": "floor", "rule": "even", "bias": "separate"}
    choices |= {
        "accumulator": 18,
        "overflow": "each",
        "add_scheme": "each",
        "reciprocal": True,
        "in_floats": "multiply",
    }
    network = Network(1, 8)
    Path("chip.txt").write_bytes(saved(BY_HAND))
    arguments = ["diff", network.save("model"), "--device", network.dump(plain_chip(**choices), "dump")]
    assert qref.json(*arguments, "--arithmetic-file", "chip.txt")["notes"] == []
    for order in (1, -1):
        options = ["--arithmetic-file=chip.txt", "--arithmetic=bias=last"][::order]
        qref(*arguments, *options, "--no-explain", status=1)


@pytest.mark.parametrize(
    "text, said",
    [
        ('{"add": "each"}', '"version" is missing'),
        ('{"version": 2}', "only up to version 1"),
        ('{"version": 1, "ad": "each"}', 'the key "ad" is unknown, expected one of: version, preset,'),
        ('{"version": 1, "add": "both"}', '"add" is "both", expected one of: headroom, one-shift, each,'),
        ('{"version": 1, "requantizer": {"multiplier": 24}}', 'in "requantizer", "multiplier" is "24", expected one'),
        ('{"version": 1, "accumulator": "15-bit"}', "N-bit (N from 16 to 64)"),
        ('{"version": 1, "ties": "up", "ties": "even"}', 'the key "ties" is given twice'),
        ('{"version": 1, "ties": "up", "rounding": "down"}', "ties=up contradicts rounding=down"),
        ('{"version": 1, "add": "each,ties=up"}', "expected one word"),
        ('{"version": 1, "add": []}', '"add" is an empty list'),
        ('{"version": 1, "preset": "npu"}', '"preset" is "npu", expected one of: android-cpu'),
        ('{"version": 1, "exceptions": [{"sites": "conv", "ties": "up"}]}', 'in "exceptions"[0], in "sites",'),
        ('{"version": 1, "exceptions": [{"operation": 3}]}', "there is no switch"),
        ('{"version": 1, "exceptions": {}}', '"exceptions" holds a JSON object'),
        ('{"version": 1, "tables": [{"function": "tanh", "input": "int8", "output": "int8", "entries": [1]}]}', "256"),
        (
            '{"version": 1, "tables": [{"function": "exp", "input": "int8", "output": "int8", "entries": {"999": 1}}]}',
            "999",
        ),
        (
            '{"version": 1, "tables": [{"function": "Tanh", "input": "int8", "output": "int8", "entries": {"0": 1}}]}',
            'function is "Tanh", expected one of: abs, celu,',
        ),
        ('{"version": 1,\n "add": each}', "line 2"),
    ],
)
def test_a_mistake_names_the_key_and_what_it_may_hold(qref, text, said):
    Path("chip.json").write_text(text)
    message = qref("inspect", qref.testdata / "rescale.tosa", "--arithmetic-file", "chip.json", status=2).stderr
    assert "chip.json: " in message and said in message


def test_each_preset_prints_as_a_file_that_does_the_same(qref):
    Path("tflite").write_bytes(TfliteOperators(False).bytes())
    Path("nnapi").write_text(NnapiOperators(False).text())
    models = ["tflite", "nnapi", Network(1, 8).save("onnx")]
    Path("bad.json").write_text('{"version": 1, "preset": "npu"}')
    presets = (
        qref("describe", "--arithmetic-file", "bad.json", status=2).stderr.partition("one of: ")[2].splitlines()[0]
    )

    def sites(*options):
        return [qref.json("inspect", model, *options)["graphs"][0]["sites"] for model in models]

    changed = 0
    for list in [*presets.split(", "), "ties=up,ties=even,add.ties=down,ties=away,requantizer.rounding=single"]:
        Path("chip.json").write_text(qref("describe", "--arithmetic", list).stdout)
        assert sites("--arithmetic-file", "chip.json") == sites("--arithmetic", list), list
        changed += sites("--arithmetic", list) != sites()
    assert changed >= 7


def sigmoid(dtype, x_scale, y_scale):
    model = Onnx()
    x = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    model.add("DequantizeLinear", [model.input("x", x), np.float32(x_scale)], "real").add("Sigmoid", ["real"], "curve")
    return model.add("QuantizeLinear", ["curve", np.float32(y_scale), dtype(0)], "y").text(), {"x": x}


def with_table(table, **switches):
    Path("chip.json").write_text(json.dumps({"version": 1, "qdq": "integer", **switches, "tables": [table]}))
    return "--arithmetic-file", "chip.json"


def test_a_whole_table_serves_any_scale_of_its_types(qref):
    entries = np.random.default_rng(0).integers(-128, 128, 256).tolist()
    table = {"function": "sigmoid", "input": "int8", "output": "int8", "entries": entries}
    assert qref.evaluate(*sigmoid(np.int8, 0.1, 0.01), "y", *with_table(table)).tolist() == entries


def test_a_table_is_interpolated_between_its_entries(qref):
    table = {"function": "sigmoid", "input": "int16", "output": "int16", "entries": [0, 100, 50, 50, 32768]}
    options = with_table(table, curve="interpolated", interpolation="down", **{"table-index": "2-bit"})
    y = qref.evaluate(*sigmoid(np.int16, 2**-12, 2**-15), "y", *options)
    assert np.array_equal(y, np.floor(np.interp(np.arange(65536), np.arange(5) * 16384, table["entries"])))


def test_a_centred_table_takes_half_of_each_intervals_error_off_its_start(qref):
    def rounded(x):
        return np.trunc(x + np.copysign(0.5, x))

    curve = 32768 / (1 + np.exp(-np.linspace(-8, 8, 33)))  # At 17 knots, and halfway between them.
    starts, middles, ends = rounded(curve[:-1:2]), rounded(curve[1::2]), curve[2::2]
    wanted = starts - rounded((rounded((starts + ends) / 2) - middles) / 2)
    options = "--arithmetic", "qdq=integer,curve=interpolated-centred,table-index=4-bit"
    assert np.array_equal(qref.evaluate(*sigmoid(np.int16, 2**-12, 2**-15), "y", *options)[::4096], wanted)


@pytest.mark.parametrize("switches", [{}, {"curve": "interpolated"}, {"curve": "interpolated", "table-index": "9-bit"}])
def test_a_list_of_all_points_says_how_far_apart_they_are(qref, switches):
    points = np.random.default_rng(0).integers(-30000, 30000, 257)
    table = {"function": "sigmoid", "input": "int16", "output": "int16", "entries": points.tolist()}
    y = qref.evaluate(*sigmoid(np.int16, 2**-12, 2**-15), "y", *with_table(table, **switches))
    assert np.array_equal(y, np.floor(np.interp(np.arange(65536), np.arange(257) * 256, points) + 0.5))


def test_tables_for_one_curve_add_up_and_keep_to_its_type(qref):
    model, table = sigmoid(np.int8, 0.1, 0.01), {"function": "sigmoid", "input": "int8", "output": "int8"}
    options = *with_table(table | {"entries": {"0": 7, "1": 8}}), "--arithmetic", "table=sigmoid:int8:int8:1=9"
    assert qref.evaluate(*model, "y", *options)[127:131].tolist() == [48, 7, 9, 55]
    Path("model").write_text(model[0])
    done = qref("run", "model", *qref.inputs(model[1]), *with_table(table | {"entries": list(range(256))}), status=2)
    assert "has 128 for the input 0, expected a stored int8, from -128 to 127" in done.stderr


def test_a_file_that_misses_the_groups_or_a_type_by_its_case_gets_a_note(qref):
    text, inputs = sigmoid(np.int8, 0.1, 0.01)
    Path("model").write_text(text)

    def notes(**keys):
        Path("chip.json").write_text(json.dumps({"version": 1, "reciprocal-scale": True, **keys}))
        return qref("run", "model", *qref.inputs(inputs), "--arithmetic-file", "chip.json").stderr

    assert 'chip.json has no "qdq"' in notes()
    assert notes(qdq="literal", exceptions=[{"operation": ["SIGMOID", "Sigmoid"], "curve": "exact"}]) == ""
    assert 'the model\'s "Sigmoid"' in notes(qdq="integer", exceptions=[{"operation": "SIGMOID", "curve": "exact"}])


def scaled(qref, values, factor, arithmetic):
    model, x, zero = Onnx(), np.int8(values)[:, None], np.int8(0)
    operands = [model.input("x", x), np.float32(factor), zero, np.int8([[1]]), np.float32(1), zero, np.float32(1), zero]
    text = model.add("QLinearMatMul", operands, "y").text()
    return qref.evaluate(text, {"x": x}, "y", "--arithmetic", arithmetic).ravel().tolist()


@pytest.mark.parametrize("width, wanted", [("16-bit", [0, 1, 2, 3]), ("16-bit-carried", [1, 2, 3, 4])])
def test_a_multiplier_just_below_a_half_is_held_or_carried(qref, width, wanted):
    """The factor is 32767.8 / 2^16. Held at 32767 it gives just under each tie, and carried it gives the ties."""
    assert scaled(qref, [1, 3, 5, 7], 0.4999975, f"rounding=single,multiplier={width}") == wanted


@pytest.mark.parametrize("rule, wanted", [("first-rule", [-1, 0, 1, 2]), ("last-rule", [-2, -1, 1, 2])])
def test_a_short_shift_rounds_once_by_either_rule(qref, rule, wanted):
    """The first rounding takes ties up, and the last away from zero."""
    assert scaled(qref, [-3, -1, 1, 3], 0.5, f"rounding=double,short-shift={rule}") == wanted


@pytest.mark.parametrize(
    "x, bias, factor, arithmetic, wanted",
    [
        # 0.5 and 1.5 go up, each by itself.
        (2, 6, 0.25, "rounding=single,bias=separate", 3),
        (2, 6, 0.25, "rounding=single", 2),
        # 3 * float32(1 / 6) is 0.5 + 2^-26. The bias's product is rounded to 0.5, and the fused one is not.
        (-3, 3, 1 / 6, "rounding=float32,rounding=down,bias=fused", -1),
        (-3, 3, 1 / 6, "rounding=float32,rounding=down", 0),
    ],
)
def test_a_bias_is_scaled_by_itself_or_fused(qref, x, bias, factor, arithmetic, wanted):
    model, x, zero, one = Onnx(), np.int8([[[x]]]), np.int8(0), np.float32(1)
    operands = [model.input("x", x), np.float32(factor), zero, np.int8([[[1]]]), one, zero, one, zero, np.int32([bias])]
    text = model.add("QLinearConv", operands, "y").text()
    assert qref.evaluate(text, {"x": x}, "y", "--arithmetic", arithmetic).item() == wanted


def test_a_file_or_a_table_that_reaches_nothing_gets_a_note(qref):
    text, inputs = sigmoid(np.int8, 0.1, 0.01)
    Path("model").write_text(text)
    table = {"function": "sigmoid", "input": {"type": "int8", "scale": 0.2}, "output": "int8", "entries": {"0": 1}}
    notes = qref("run", "model", *qref.inputs(inputs), *with_table(table)).stderr
    assert re.findall(r'"(.*)" has no effect', notes) == ["table=sigmoid:int8/0.2/0:int8"]
    Path("chip.json").write_text('{"version": 1, "add": "each", "bias": "fused"}')
    notes = qref("run", "model", *qref.inputs(inputs), "--arithmetic-file", "chip.json").stderr
    assert re.findall(r'"(.*)" has no effect', notes) == ["chip.json"]


def test_cases_hold_the_description_or_name_a_file_beside_them(qref):
    Path("chip.json").write_text(
        '{"version": 1, "rounding": "down", "exceptions": [{"operation": "Mul", "ties": "up"}]}'
    )
    qref("gen", qref.testdata / "rescale.tosa", "--arithmetic-file", "chip.json", "--out", "cases")
    Path("chip.json").rename("cases/random-1/chip.json")
    qref("test", "cases")
    file = Path("cases/random-1/case.json")
    case = json.loads(file.read_text())
    assert case["flags"] == ["--arithmetic", "rounding=down,ties=up@Mul?"]
    file.write_text(json.dumps({**case, "flags": ["--arithmetic-file", "chip.json"]}))
    qref("test", "cases")
    file.write_text(json.dumps({**case, "flags": []}))
    qref("test", "cases", status=1)
