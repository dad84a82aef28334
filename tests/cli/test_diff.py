"""qref diff, against devices whose faults are known."""

from pathlib import Path

import numpy as np
import pytest
from device import Network, save
from formats import Onnx

FAULTS = [
    ("nnapi", "single", "rounding=single"),
    ("nnapi", "floor", "rounding=down"),
    ("nnapi", "float32", "rounding=float32"),
    ("nnapi", "twice, both up", "ties=up"),
    ("nnapi", "16-bit multiplier", "multiplier=16-bit"),
    ("nnapi", "saturate", "accumulator=saturate"),
    ("nnapi", "wrap", "accumulator=wrap"),
    ("tosa", "single", "rounding=single"),
    ("tosa", "truncate", "rounding=toward-zero"),
    ("tosa", "single to even", "rounding=float32"),
    ("tosa", "16-bit multiplier", "multiplier=16-bit"),
    ("onnx", "twice", "rounding=double"),
    ("onnx", "float32, ties away", "ties=away"),
    ("onnx", "zero point first", "zero-point=before"),
    ("onnx", "pair sums", "accumulator=int16-pairs"),
    ("onnx", "floor", "rounding=down"),
]


def diff(qref, network, tensors, *options, status=1):
    save(tensors)
    return qref.json("diff", *network.arguments(qref), "--device", "device", *options, status=status)


def check_reproduces(qref, network, tensors, explanations):
    assert explanations
    for arithmetic in explanations:
        qref("run", *network.arguments(qref), "--arithmetic", arithmetic, *qref.inputs(tensors, "--expect"))


@pytest.mark.parametrize("format", ["nnapi", "tosa", "onnx"])
def test_a_sound_device_gives_no_finding(qref, format):
    network = Network(format)
    report = diff(qref, network, network.run(), status=0)
    assert (report["first"], report["compared"]) == (None, 3)


@pytest.mark.parametrize(("format", "fault", "switch"), FAULTS)
def test_a_fault_in_one_layer_is_named_and_reproduced(qref, format, fault, switch):
    network = Network(format, fault)
    tensors = network.run({1: fault})
    report = diff(qref, network, tensors)
    first = report["first"]
    assert (first["operation"], first["tensor"]) == (network.operations[1], network.names[1])
    assert f"{switch}@{network.operations[1]}" in first["explained_by"]
    check_reproduces(qref, network, tensors, first["explained_by"])
    last = report["operations"][-1]["tensors"][0]
    assert last["own"]["passed"]


@pytest.mark.parametrize(("format", "fault"), [("nnapi", "single"), ("tosa", "floor"), ("onnx", "twice")])
def test_the_final_output_alone_is_enough(qref, format, fault):
    network = Network(format, fault)
    tensors = {network.names[2]: network.run({1: fault})[network.names[2]].ravel()}
    first = diff(qref, network, tensors)["first"]
    assert (first["operation"], first["tensor"]) == (network.operations[1], network.names[2])
    check_reproduces(qref, network, network.run({1: fault}), first["explained_by"])


def test_inherited_error_stands_apart(qref):
    network = Network("nnapi")
    last = diff(qref, network, network.run({1: "floor"}))["operations"][2]["tensors"][0]
    differing = int((network.run({1: "floor"})["output0"] != network.run()["output0"]).sum())
    assert differing > 0
    assert [last[kind]["different"] for kind in ("own", "inherited", "total")] == [0, differing, differing]


def test_a_fault_in_every_layer_is_explained_for_all(qref):
    network = Network("nnapi")
    tensors = network.run(dict.fromkeys(range(3), "single"))
    first = diff(qref, network, tensors)["first"]
    assert first["operation"] == 0
    assert "rounding=single@CONV_2D" in first["explained_by"]
    check_reproduces(qref, network, tensors, first["explained_by"])


def test_two_different_faults_are_not_passed_off_as_one(qref):
    network = Network("nnapi")
    first = diff(qref, network, network.run({0: "floor", 2: "single"}))["first"]
    assert first["explained_by"] == []
    assert "rounding=down@0" in first["partly_explained_by"]


def test_an_npu_that_fuses_qdq_and_rounds_twice(qref):
    network = Network("onnx")
    network.text, _, _, network.operations = network.as_onnx(qdq=True)
    tensors = network.run(dict.fromkeys(range(3), "twice"))
    first = diff(qref, network, tensors)["first"]
    assert first["operation"] == 3
    assert "qdq=integer@Conv,rounding=double@Conv" in first["explained_by"]
    check_reproduces(qref, network, tensors, first["explained_by"])


def test_a_given_accumulator_is_judged_too(qref):
    network = Network("onnx", "pair sums")
    tensors = network.run({1: "pair sums"})
    first = diff(qref, network, {**tensors, "layer/1.accumulator": network.accumulators[1]})["first"]
    assert (first["tensor"], first["explained_by"]) == ("layer/1.accumulator", ["accumulator=int16-pairs@1"])


def test_a_dump_with_multipliers_of_another_kind_is_still_explained(qref):
    arguments = Network("onnx").arguments(qref)
    qref("run", *arguments, "--arithmetic", "rounding=double", "--dump", "device")
    report = qref.json("diff", *arguments, "--device", "device", status=1)
    assert "layer/1.multiplier" in report["unmatched"]
    assert any("rounding=double" in each for each in report["first"]["explained_by"])


def corrupt(x):
    noise = np.random.default_rng(1).random(x.shape) < 0.02
    return x ^ noise.astype(x.dtype)


@pytest.mark.parametrize(
    ("tamper", "pattern"),
    [
        (corrupt, None),
        (lambda x: np.minimum(x.astype(int) + 3, 127).astype(np.int8), "a constant offset of +3"),
        (lambda x: x ^ np.int8(-128), "swapped signedness"),
        (lambda x: x.transpose(0, 3, 1, 2).reshape(x.shape), "[0, 3, 1, 2]"),
    ],
)
def test_errors_that_are_no_rounding_get_no_switch(qref, tamper, pattern):
    network = Network("nnapi")
    first = diff(qref, network, network.run(tamper=tamper))["first"]
    assert (first["operation"], first["explained_by"], first["partly_explained_by"]) == (1, [], [])
    assert [pattern in each for each in first["patterns"]] == ([True] if pattern else [])


def test_the_text_gives_line_count_and_working(qref):
    network = Network("nnapi")
    right = network.run()[network.names[1]]
    tensors = network.run({1: "single"})
    wrong = np.argwhere(tensors[network.names[1]] != right)
    at = tuple(wrong[0])
    save(tensors)
    text = qref("diff", *network.arguments(qref), "--device", "device", status=1).stdout
    line = [k + 1 for k, each in enumerate(network.text.splitlines()) if "CONV_2D" in each][1]
    m, s = network.layers[1].fixed_point()
    assert text.startswith(f"model:{line}:1: operation 1 (CONV_2D) is the first at fault")
    assert f"{len(wrong)} of {right.size} elements differ" in text
    assert f".accumulator{[int(i) for i in at]} = {network.accumulators[1][at]}," in text
    assert f"{network.accumulators[1][at]} * {m} / 2^{s}" in text


def test_limits_can_let_a_device_pass(qref):
    network = Network("nnapi")
    tensors = network.run({1: "floor"})
    assert diff(qref, network, tensors, "--steps", 1, status=0)["first"] is None
    assert diff(qref, network, tensors, "--steps", 1, "--bias", 0.1)["first"]["operation"] == 1


def test_a_constant_is_no_suspect(qref):
    network = Network("tosa")
    report = diff(qref, network, {network.names[2]: corrupt(network.run()[network.names[2]])})
    assert {each["type"] for each in report["first"]["suspects"]} == {"CONV2D", "RESCALE"}
    assert "errors of their own" not in qref("diff", *network.arguments(qref), "--device", "device", status=1).stdout


@pytest.mark.parametrize(
    ("arithmetic", "working"),
    [
        # 5 * 0.7 is 3.49999994, whose nearest float32 is the tie itself.
        ("", "5 * 0.7 = 3.500000 in float32, rounded with ties to even, +1 as uint8 = 5"),
        ("zero-point=before", "= 3.500000 in float32, +1 = 4.500000, rounded with ties to even, as uint8 = 4"),
        ("rounding=single", "5 * 1503238528 / 2^31 = 3.4999999403953552, rounded with ties up, +1 as uint8 = 4"),
        (
            "rounding=single,ties=even,zero-point=before",
            "= 3.4999999403953552, +1, rounded with ties to even, as uint8 = 4",
        ),
    ],
)
def test_the_working_shows_what_is_really_rounded(qref, arithmetic, working):
    one, zero, model = np.array(1, np.float32), np.array(0, np.uint8), Onnx()
    x, w = model.input("x", np.array([[5]], np.uint8)), np.array([[1]], np.uint8)
    model.add("QLinearMatMul", [x, one, zero, w, np.array(0.7, np.float32), zero, one, np.array(1, np.uint8)], "y")
    Path("model").write_text(model.text())
    save({**model.values, "y": np.array([[9]], np.uint8)})
    assert working in qref("diff", "model", "--device", "device", "--arithmetic", arithmetic, status=1).stdout


def test_an_lstm_that_follows_android_is_explained(qref):
    model = qref.testdata / "quantized_lstm.nnapi.textproto"
    Path("device").mkdir()
    switch = "hidden-zero-point-subtracted=on"
    qref("run", model, "--arithmetic", f"{switch},peephole-stride=on", "--output", "output0=device/output0.npy")
    explanations = qref.json("diff", model, "--device", "device", status=1)["first"]["explained_by"]
    assert explanations
    for arithmetic in explanations:
        qref("run", model, "--arithmetic", arithmetic, "--expect", "output0=device/output0.npy")


def test_the_other_signedness_is_read_as_bits(qref):
    network = Network("nnapi")
    report = diff(qref, network, {name: value.view(np.uint8) for name, value in network.run().items()}, status=0)
    assert report["notes"][-1] == """the device's "output0" is uint8, whose bits were read as int8"""


def test_a_dump_that_contradicts_the_input_is_noted(qref):
    network = Network("nnapi")
    report = diff(qref, network, {**network.run(), "input0": corrupt(network.x)}, status=0)
    assert ["is not the value that was given" in note for note in report["notes"]] == [True]


def test_without_tensors_between_them_all_are_suspects(qref):
    network = Network("nnapi")
    save({"output0": corrupt(network.run()["output0"])})
    said = qref("diff", *network.arguments(qref), "--device", "device", status=1).stdout
    assert "no tensor between operations 0 (CONV_2D), 1 (CONV_2D), 2 (CONV_2D)" in said


@pytest.mark.parametrize(
    ("name", "cut", "cause"),
    [
        ("output0.npy", lambda npy, raw: npy[:-1], "truncated"),
        ("output0.bin", lambda npy, raw: raw[:700], "700 bytes, expected 800"),
        ("output0.hex", lambda npy, raw: raw.hex("\n")[:901].encode(), "301 elements, expected the 800"),
        ("output0.bin", lambda npy, raw: b"", "empty"),
    ],
)
def test_a_half_written_dump_is_named_with_its_cause(qref, name, cut, cause):
    network = Network("nnapi")
    y = network.run()["output0"]
    np.save("whole.npy", y)
    Path("device").mkdir()
    Path("device", name).write_bytes(cut(Path("whole.npy").read_bytes(), y.tobytes()))
    said = qref("diff", *network.arguments(qref), "--device", "device", status=2).stderr
    assert f"device/{name}: " in said and cause in said


def test_nothing_compared_is_no_pass(qref):
    network = Network("nnapi")
    save({"outptu0": network.run()["output0"], "input0": network.x})
    said = qref("diff", *network.arguments(qref), "--device", "device", status=2).stderr
    assert "nothing was compared" in said
    assert "outptu0.npy" in said
    assert diff(qref, network, network.run(), status=0)["unmatched"] == ["outptu0.npy"]
