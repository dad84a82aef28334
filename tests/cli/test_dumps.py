"""Dumps as qref writes them, and as devices do."""

import json
from pathlib import Path

import numpy as np
import pytest
from device import Network
from formats import Onnx

VALUES = np.array([[[1, -2, 3], [-128, 127, 16]]], np.int8)
HEX = "01 fe 03 80 7f 10"


@pytest.fixture
def identity(qref):
    """Arguments for a model whose output "a/y" is VALUES."""
    model = Onnx()
    Path("model").write_text(model.add("Identity", [model.input("x", VALUES)], "a/y").text("a/y"))
    Path("device").mkdir()
    return ["model", *qref.inputs(model.values)]


@pytest.mark.parametrize("format", ["nnapi", "tosa", "onnx"])
def test_dumps_change_no_output_and_hold_the_accumulators(qref, format):
    network = Network(format)
    expected = qref.inputs(network.run(), "--expect")
    qref("run", *network.arguments(qref), *expected)
    qref("run", *network.arguments(qref), *expected, "--dump", "dump")
    index = {entry["tensor"]: entry for entry in json.loads(Path("dump/index.json").read_text())["tensors"]}
    name = network.names[1]
    accumulator = index[f"{name}/sum.accumulator" if format == "tosa" else f"{name}.accumulator"]
    assert np.array_equal(np.load(Path("dump", accumulator["file"])), network.accumulators[1])
    unrounded = np.load(Path("dump", index[f"{name}.unrounded"]["file"]))
    assert np.allclose(unrounded, network.accumulators[1] * float(network.layers[1].weight_scale))
    if format == "nnapi":
        assert (index[name]["type"], index[name]["scales"], index[name]["zero_point"]) == ("int8", [1], -7)
        derived = [np.load(f"dump/{name}.{role}.npy").item() for role in ("multiplier", "shift")]
        assert tuple(derived) == network.layers[1].fixed_point()


@pytest.mark.parametrize("form", ["npy", "raw", "hex"])
def test_every_form_reads_back(qref, form):
    network = Network("onnx")
    qref("run", *network.arguments(qref), "--dump", "dump", "--dump-format", form)
    report = qref.json("diff", "model", "--device", "dump")
    assert (report["compared"], report["unmatched"], report["notes"]) == (12, [], [])


def test_raw_and_hex_are_what_a_testbench_reads(qref, identity):
    qref("run", *identity, "--dump", "raw", "--dump-format", "raw")
    qref("run", *identity, "--dump", "hex", "--dump-format", "hex")
    assert Path("raw/a%2Fy.bin").read_bytes() == bytes.fromhex(HEX)
    assert Path("hex/a%2Fy.hex").read_text().splitlines()[1:] == HEX.split()


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a_y.dat", VALUES.tobytes()),
        ("a/y.bin", VALUES.tobytes()),
        ("a%2Fy", HEX.encode()),
        ("a_y.txt", b"\xef\xbb\xbflayer output\r\n@0 0x01 FE // two\r\n/* x */ 3 8_0\r\n@4\t7f 10"),
        ("a_y.pb", b"\x08\x06\x10\x03\x4a\x06" + VALUES.tobytes()),  # dims, data_type and raw_data
    ],
)
def test_files_as_devices_write_them(qref, identity, file, content):
    Path("device", file).parent.mkdir(exist_ok=True)
    Path("device", file).write_bytes(content)
    assert qref.json("diff", *identity, "--device", "device")["compared"] == 1


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("a_y.hex", b"01\nxx\n03 80 7f 10", 'a_y.hex:2:1: "xx" has bits that the device never drove'),
        ("a_y.hex", b"fe01 8003 107f", "wider than the 8 bits"),
        ("a_y.hex", b"01 @5 fe", "jumps"),
        ("a_y.hex", b"01 fe 03", "it has 3 elements, expected the 6"),
        ("a_y.txt", b"1 2 3 80 17 10", "decimal or hex"),
        ("a_y.bin", bytes(5), "5 bytes, expected 6"),
        ("a_y.bin", b"", "empty"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(qref, identity, file, content, cause):
    Path("device", file).write_bytes(content)
    assert cause in qref("diff", *identity, "--device", "device", status=2).stderr


def test_a_name_that_fits_two_tensors_is_refused(qref):
    model = Onnx()
    model.add("Identity", [model.input("x", VALUES)], "a/y").add("Identity", ["a/y"], "a:y")
    Path("model").write_text(model.text("a:y"))
    Path("device").mkdir()
    np.save("device/a_y.npy", VALUES)
    assert '"a/y" or "a:y"' in qref("diff", "model", *qref.inputs(model.values), "--device", "device", status=2).stderr


def test_a_map_serves_both_ways(qref, identity):
    entry = {"file": "out.bin", "tensor": "a/y", "type": "int16", "axes": [0, 2, 1], "channel_multiple": 4}
    Path("map.json").write_text("// for the testbench\n" + json.dumps({"tensors": [entry]}))
    stored = np.pad(VALUES.transpose(0, 2, 1), [(0, 0), (0, 0), (0, 2)]).astype("<i2")
    qref("run", *identity, "--dump", "dump", "--map", "map.json")
    assert Path("dump/out.bin").read_bytes() == stored.tobytes()
    stored[..., 2:] = 99  # A device may leave anything in its padding.
    Path("device/out.bin").write_bytes(stored.tobytes())
    assert qref.json("diff", *identity, "--device", "device", "--map", "map.json")["compared"] == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"file": "../out.bin"}, "inside the dump's folder"),
        ({"axis": [0]}, '"axis" is no key'),
        ({"axes": [0, 0, 1]}, "expected each of its 3 once"),
        ({"type": "char"}, 'the type is "char"'),
        ({"tensor": "a/z"}, 'did you mean "a/y"'),
        ({"tensor": 7}, 'entry 0: "tensor" holds a JSON number, expected a JSON string'),
        ({"axes": [0, 1.5, 2]}, '"axes" holds 1.5, expected a whole number'),
        ({"channel_multiple": 1e19}, '"channel_multiple" holds 1e+19, expected a whole number'),
        ({"channel_axis": 2**64 - 1}, "expected a whole number"),
        ({"channel_multiple": 0}, "expected 1 to 65536"),
        ({"channel_multiple": 2, "channel_axis": 3}, "but it has 3 axes"),
    ],
)
def test_a_bad_map_writes_nothing(qref, identity, change, cause):
    Path("map.json").write_text(json.dumps({"tensors": [{"file": "out.bin", "tensor": "a/y", **change}]}))
    assert cause in qref("run", *identity, "--dump", "dump", "--map", "map.json", status=2).stderr
    assert not Path("dump").exists()


def test_a_name_stays_a_name(qref):
    model = Onnx()
    Path("model").write_text(model.add("Identity", [model.input("../x", VALUES)], "<script>").text("<script>"))
    qref("run", "model", *qref.inputs(model.values), "--dump", "dump")
    assert sorted(path.name for path in Path("dump").iterdir()) == ["%3Cscript%3E.npy", "..%2Fx.npy", "index.json"]
