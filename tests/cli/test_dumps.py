"""Dumps as qref writes them, and as devices do."""

import json
import os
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
        ("a_y.txt", b"1 -2 3\n-128 127 16\n"),
        ("a_y.txt", b"[[[   1   -2    3]\n  [-128  127   16]]]"),
        ("a_y", b"1.000000000000000000e+00 -2.0 +3 -1.28e+02 127 016"),
        ("a_y.CSV", b'\xef\xbb\xbfRun 7\r\n\r\na,b,c\r\n"1","-2","3",\r\n,,,\r\n-128,127,16,\r\n'),
        ("a_y.csv", b"left,mid,right\r-,kg,-\r1,-2,3\r-128,127,16\r"),
        ("a_y.csv", b"sep=;\n1,0;-2;3\n-128;127;16,00\n"),
        ("a_y.txt", b"0x1 0xfe 0x3 0x80 0x7f 0x10"),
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
        ("a_y.txt", b"# ids\n10 20 30 40 50 60", "decimal or hex"),
        ("a_y.txt", b"\xef\xbb\xbfids\r\n01,02,03,04,05,10", "decimal or hex"),
        ("a_y.dat", b"1 2 3\n", "raw data or text"),
        ("a_y.mem", b"00000001 00000010 00000011 00000000 00000001 00000010", "look like bits"),
        ("a_y.csv", b"1,-2\n3,-128\n127,16\n", "may be the transpose of [1, 2, 3]"),
        ("a_y.csv", b"1,-2,,3\n-128,127,16\n", 'a_y.csv:1:7: "3" follows an empty cell'),
        ("a_y.csv", b"1,254,3\n128,127,16\n", '"254" is not a value of type int8'),
        ("a_y.csv", b"1,2.5,3\n8,127,16\n", '"2.5" is not a value of type int8'),
        ("a_y.csv", b"1;1.000;3\n8;127;16\n", "between its thousands"),
        ("a_y.csv", b",0,1,2\n0,1,-2,3\n1,-128,127,16\n", "a row or column of indices"),
        ("a_y.csv", b"a,b,c\nNA,-2,3\n-128,127,16\n", 'a_y.csv:2:1: "NA" is not a decimal number'),
        ("a_y.csv", b"1/* a */,-2,3// b\n-128,n/a,16\n", 'a_y.csv:2:6: "n/a" is not a decimal number'),
        ("a_y.csv", b"1,#NUM!,3\n-128,127,16\n", '"#NUM!" is not a decimal number'),
        ("a_y.txt", b"1st try\n01 02 03 04 05 10\n", "decimal or hex"),
        ("a_y.txt", b"10,20,,30,40,50,60", "decimal or hex"),
        ("a_y.dec", b"1\nx\n3\n4\n5\n6", "never drove"),
        ("a_y.txt", b"[1 -2 ... 127 16]", "left out"),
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
        ({"form": "octal"}, 'the form is "octal"'),
        ({"shape": [-1]}, "no extent below 0"),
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


def copy_model(value, dims=None):
    """Writes a model that copies x to y. `dims` is its declared shape, with a name for each open extent."""
    extents = (f'dim_param: "{n}"' if isinstance(n, str) else f"dim_value: {n}" for n in dims or value.shape)
    shape = " ".join(f"dim {{ {extent} }}" for extent in extents)
    number = {**Onnx.TYPES, "int16": 5}[value.dtype.name]
    model = Onnx()
    model.lines.append(f'input {{ name: "x" type {{ tensor_type {{ elem_type: {number} shape {{ {shape} }} }} }} }}')
    Path("model").write_text(model.add("Identity", ["x"], "y").text())
    Path("device").mkdir()
    np.save("device/y.npy", value)
    return ["diff", "model", "--device", "device"]


@pytest.mark.parametrize(
    ("file", "content", "values"),
    [
        ("x.txt", b"0.5\n1.5\n2.0\n0.0\n", np.float32([0.5, 1.5, 2, 0])),  # As long as the raw data.
        ("x.csv", b"0,5;-1,25e1;NaN;-Inf", np.float32([0.5, -12.5, np.nan, -np.inf])),
        ("x.txt", b"nan\n10\n20", np.float32([np.nan, 10, 20])),
        ("x.csv", b"x\n101\n2023\n", np.int32([101, 2023])),
        ("x.hex", b"101\n2023\n", np.int32([0x101, 0x2023])),
        ("x.txt", b"// 0x00000000\n0010\n0020\n", np.int16([16, 32])),
        ("x.txt", b"3 0 7", np.int32([3, 0, 7])),  # The same in either base.
        ("x.hex", b"0x3f 0x1234", np.int16([0x3F, 0x1234])),
    ],
)
def test_text_is_read_in_the_base_that_it_shows(qref, file, content, values):
    arguments = copy_model(values)
    Path("device", file).write_bytes(content)
    assert qref.json(*arguments)["compared"] == 1


@pytest.mark.parametrize("content", ["1234 0x3f 7abc", "0x12 0x3f 0X07", "00001234 0x00003f 00007abc"])
def test_an_undriven_second_digit_is_no_prefix(qref, content):
    arguments = copy_model(np.int16([0x1234, 0x3F, 0x7ABC]))
    Path("device/x.hex").write_text(content)
    assert "never drove" in qref(*arguments, status=2).stderr


@pytest.mark.parametrize(("form", "values"), [("decimal", [10, 25]), ("hex", [16, 37])])
def test_a_map_settles_the_form_both_ways(qref, form, values):
    arguments = copy_model(np.uint8(values))
    Path("device/in.txt").write_text("10\n25\n")
    Path("map.json").write_text(json.dumps({"tensors": [{"file": "in.txt", "tensor": "x", "form": form}]}))
    qref(*arguments, "--map", "map.json")
    qref("run", "model", "--input", f"x={values}", "--dump", "dump", "--map", "map.json")
    assert Path("dump/in.txt").read_text().endswith("10\n25\n")
    assert json.loads(Path("dump/index.json").read_text())["tensors"][0]["form"] == form


@pytest.mark.parametrize("form", ["raw", "hex", "npy"])
@pytest.mark.parametrize("dims", [["n", 2, 3], ["n", "h", 3]])
def test_a_dump_of_a_model_with_open_extents_reads_back(qref, form, dims):
    copy_model(VALUES, dims)
    qref("run", "model", "--input", "x=device/y.npy", "--dump", "dump", "--dump-format", form)
    qref("diff", "model", "--device", "dump", "--map", "dump/index.json")
    qref("diff", "model", "--device", "dump")
    Path("dump/index.json").unlink()
    if form == "raw" and "h" in dims:
        assert 'give its "shape" in a map' in qref("diff", "model", "--device", "dump", status=2).stderr
    else:
        qref("diff", "model", "--device", "dump")


def test_the_index_gives_a_flat_array_its_shape_but_does_not_overrule_another(qref):
    copy_model(VALUES, ["n", "h", 3])
    qref("run", "model", "--input", "x=device/y.npy", "--dump", "dump")
    for replacement in (VALUES.ravel(), np.concatenate([VALUES, VALUES])):
        for name in "xy":
            np.save(f"dump/{name}.npy", replacement)
        assert qref.json("diff", "model", "--device", "dump")["compared"] == 1


def test_an_open_batch_is_found_through_a_layout(qref):
    batch = np.concatenate([VALUES, VALUES // 2])
    arguments = copy_model(batch, ["n", 2, 3])
    Path("device/x.bin").write_bytes(np.pad(batch.transpose(0, 2, 1), [(0, 0), (0, 0), (0, 2)]).tobytes())
    entry = {"file": "x.bin", "tensor": "x", "axes": [0, 2, 1], "channel_multiple": 4}
    Path("map.json").write_text(json.dumps({"tensors": [entry]}))
    qref(*arguments, "--map", "map.json")


@pytest.mark.parametrize("dims", [None, ["n", 2, 3]])
@pytest.mark.parametrize("name", ["x", "y"])
def test_an_array_of_another_shape_is_refused_unless_it_is_flat(qref, name, dims):
    arguments = copy_model(VALUES, dims)
    np.save("device/x.npy", VALUES)
    np.save(f"device/{name}.npy", VALUES.reshape(1, 3, 2))
    assert f"{name}.npy: it has shape [1, 3, 2]" in qref(*arguments, status=2).stderr
    np.save(f"device/{name}.npy", VALUES.ravel())
    qref(*arguments)


def test_a_file_that_cannot_be_read_is_never_passed_over(qref, identity):
    np.save("device/x.npy", VALUES)
    arguments = ["diff", *identity, "--device", "device"]
    Path("map.json").write_text(json.dumps({"tensors": [{"file": "out.bin", "tensor": "a/y"}]}))
    assert (
        'out.bin: the map lists it for "a/y", but it is missing'
        in qref(*arguments, "--map", "map.json", status=2).stderr
    )
    os.symlink("nowhere", "device/a_y.npy")
    assert "a link that leads nowhere" in qref(*arguments, status=2).stderr
    os.unlink("device/a_y.npy")
    os.mkfifo("device/a_y.npy")
    assert "not an ordinary file" in qref(*arguments, status=2).stderr


def test_a_tensors_file_is_not_taken_for_an_input_with_a_similar_name(qref):
    model = Onnx()
    Path("model").write_text(model.add("Neg", [model.input("in.1", np.int32([1, 2]))], "in_1").text("in_1"))
    qref("run", "model", *qref.inputs(model.values), "--dump", "dump")
    qref("diff", "model", "--device", "dump")
    os.unlink("dump/in.1.npy")
    assert '"in.1"' in qref("diff", "model", "--device", "dump", status=2).stderr


def test_an_onnx_dumps_index_gives_the_scales_of_its_operators(qref):
    model = Onnx()
    x = model.input("x", np.zeros((1, 2, 1, 1), np.float32))
    w = model.input("w", np.ones((3, 2, 1, 1), np.int8))
    half, by_channel = np.float32(0.5), np.float32([0.25, 2, 4])
    model.add("QuantizeLinear", [x, half, np.uint8(7)], "q")
    scale = model.input("y_scale", np.float32(8))
    model.add("QLinearConv", ["q", half, np.uint8(7), w, by_channel, np.int8([0, 0, 0]), scale, np.uint8(9)], "y")
    model.add("QuantizeLinear", [x, np.float32([1, 2]), np.int8([3, 4])], "each", axis=-3)
    Path("model").write_text(model.text())
    qref("run", "model", *qref.inputs(model.values), "--dump", "dump")
    index = json.loads(Path("dump/index.json").read_text())["tensors"]
    assert {e["tensor"]: (e["scales"], e["zero_point"], e.get("scale_axis")) for e in index if "scales" in e} == {
        "q": ([0.5], 7, None),
        "w": ([0.25, 2, 4], 0, 0),
        "y": ([8], 9, None),
        "each": ([1, 2], [3, 4], 1),
    }
    qref("diff", "model", "--device", "dump", "--map", "dump/index.json")
