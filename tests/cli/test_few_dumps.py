"""qref diff on a first dump: only the scores, or files in a form that their names do not tell."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from device import ROUNDINGS, Layer, save
from requantizing_tflite import VALID_STRIDE_1
from tflite_file import Tflite


class Classifier:
    """Eight convolutions of one pixel, of which the last gives `classes` scores."""

    def __init__(self, seed, classes):
        random = np.random.default_rng(seed)
        model = Tflite()
        self.x = random.integers(-100, 100, (1, 1, 1, 24), np.int8)
        tensor = model.input(self.x, 1)
        self.layers = []
        for units in [24] * 7 + [classes]:
            weights = random.integers(-4, 5, (units, 1, 1, 24), np.int8)
            layer = Layer(
                weights, random.integers(-50, 50, units, np.int32), np.float32(random.uniform(0.04, 0.07)), 0, 0
            )
            constants = [model.constant(each, layer.weight_scale) for each in (layer.weights, layer.bias)]
            tensor = model.add("CONV_2D", [tensor, *constants], np.int8, 1, 0, VALID_STRIDE_1)
            self.layers.append(layer)
        Path("model").write_bytes(model.bytes())

    def scores(self, roundings):
        x = self.x.ravel().astype(np.int64)
        for layer, rounding in zip(self.layers, roundings, strict=True):
            sums = layer.weights.reshape(-1, len(x)) @ x + layer.bias
            x = np.clip([ROUNDINGS[rounding](layer, int(acc)) for acc in sums], -128, 127)
        return x.astype(np.int8)

    def diff(self, qref, roundings):
        save({"x0": self.x, "y7": self.scores(roundings)})
        return qref.json("diff", "model", "--device", "device", status=[0, 1])


def test_a_whole_chips_rounding_is_never_blamed_on_one_layer_from_a_few_scores(qref):
    reports = [Classifier(seed, classes=4).diff(qref, ["twice, both up"] * 8) for seed in range(12)]
    wrong = [report for report in reports if report["first"]]
    assert len(wrong) >= 6
    for report in wrong:
        first = report["first"]
        assert (len(first["suspects"]), first["diagnoses"]) == (8, [])
        assert "ties=up" in first["explained_by"] and "@" not in first["explained_by"][0]
        assert any("coincidence" in note for note in report["notes"])
    # The danger is real: one layer's switch does fit some of them.
    assert any("@" in each for report in wrong for each in report["first"]["explained_by"])


def test_many_scores_single_out_the_layer(qref):
    report = Classifier(1, classes=200).diff(qref, ["twice"] * 3 + ["floor"] + ["twice"] * 4)
    first = report["first"]
    assert (first["operation"], first["explained_by"], report["notes"]) == (3, ["rounding=down@3"], [])
    assert first["working"] == []  # It would be that of operation 7.


FLOAT_SCORES = """<ir_version: 10, opset_import: ["" : 21]>
g (uint8[1, 2, 3, 3] q, float[6, 2, 3, 3] w) => (float[1, 6, 1, 1] y) <float s = {0.5}, uint8 z = {3}> {
  x = DequantizeLinear(q, s, z)  c = Conv<pads = [1, 1, 1, 1]>(x, w)  y = GlobalAveragePool(c)
}"""


def test_a_few_floats_are_no_coincidence(qref):
    random = np.random.default_rng(1)
    q, w = random.integers(100, 200, (1, 2, 3, 3), np.uint8), random.uniform(0, 1, (6, 2, 3, 3)).astype(np.float32)
    padded_with_0 = (np.pad(q, [(0, 0), (0, 0), (1, 1), (1, 1)]) - 3.0) * 0.5
    windows = np.lib.stride_tricks.sliding_window_view(padded_with_0, (3, 3), axis=(2, 3))
    y = np.einsum("nchwij,ocij->no", windows, w) / 9
    Path("model").write_text(FLOAT_SCORES)
    save({"q": q, "w": w, "y": y.astype(np.float32).reshape(1, 6, 1, 1)})
    first = qref.json("diff", "model", "--device", "device", status=1)["first"]
    assert (first["operation"], first["diagnoses"][0]["kind"]) == (1, "padding")


@pytest.fixture
def cnn(qref):
    """The manual's network, and the tensors of a sound device."""
    model = qref.testdata / "small_cnn/model.tflite"
    qref("run", model, "--input", qref.testdata / "small_cnn/dumps", "--dump", "sound")
    names = ["image", "conv1/Relu", "conv2/BiasAdd", "conv3/Relu"]
    Path("device").mkdir()
    return model, {name: np.load(f"sound/{name.replace('/', '%2F')}.npy") for name in names}


def write_raw(tensors, change):
    for name, value in tensors.items():
        change(value).tofile(f"device/{name.replace('/', '_')}.bin")


def channels_first(value):
    return value.transpose(0, 3, 1, 2)


@pytest.mark.parametrize("change", [channels_first, lambda value: value ^ np.int8(-128)])
def test_files_that_are_all_in_another_form_get_a_hint(qref, cnn, change):
    model, tensors = cnn
    write_raw(tensors, change)
    assert "check the files" in qref("diff", model, "--device", "device", status=1).stdout


def test_a_later_fault_gets_no_such_hint(qref, cnn):
    model, tensors = cnn
    noise = np.random.default_rng(1).integers(-128, 128, tensors["conv2/BiasAdd"].shape, np.int8)
    write_raw(tensors | {"conv2/BiasAdd": noise}, np.asarray)
    assert qref.json("diff", model, "--device", "device", status=1)["notes"] == []
    Path("device/conv1_Relu.bin").unlink()
    assert qref.json("diff", model, "--device", "device", status=1)["notes"] == []


def test_the_folders_index_gives_the_layout_of_the_files_that_are_there(qref, cnn):
    model, tensors = cnn
    write_raw(tensors, channels_first)
    entries = [{"file": f"{name.replace('/', '_')}.bin", "tensor": name, "axes": [0, 3, 1, 2]} for name in tensors]
    Path("device/index.json").write_text(json.dumps({"version": 1, "tensors": entries}))
    Path("device/conv2_BiasAdd.bin").unlink()
    report = qref.json("diff", model, "--device", "device")
    assert (report["compared"], report["unmatched"]) == (2, [])


@pytest.mark.parametrize(
    "index", ['{"run": 17}', '{"kind": "tensors"}', '{"stats": {"tensors": []}}', '{"tensors": 12}', '["tensors"]', "?"]
)
def test_an_index_that_is_no_map_is_listed_as_unread(qref, cnn, index):
    model, tensors = cnn
    write_raw(tensors, np.asarray)
    Path("device/index.json").write_text(index)
    assert qref.json("diff", model, "--device", "device")["unmatched"] == ["index.json"]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ('{"file": "image.bin", "tensor": "image", "note": "nchw"}', '"note"'),
        ('{"file": "image.bin" "tensor": "image"}', "line 1"),
        ('{"file": "conv3_Relu.bin", "tensor": "conv3/Rleu"}', "for conv3_Relu.bin"),
    ],
)
def test_an_index_with_a_mistake_is_refused(qref, cnn, entry, said):
    model, tensors = cnn
    write_raw(tensors, np.asarray)
    Path("device/index.json").write_text(f'{{"tensors": [{entry}]}}')
    error = qref("diff", model, "--device", "device", status=2).stderr
    assert "index.json" in error and said in error


def test_an_index_may_list_the_tensors_of_a_larger_model(qref, cnn):
    model, tensors = cnn
    tensors["conv9/Relu"] = tensors["image"]
    write_raw(tensors, np.asarray)
    entries = [{"file": f"{name.replace('/', '_')}.bin", "tensor": name} for name in tensors]
    Path("device/index.json").write_text(json.dumps({"tensors": entries}))
    report = qref.json("diff", model, "--device", "device")
    assert (report["compared"], report["unmatched"]) == (3, ["conv9_Relu.bin"])


@pytest.mark.parametrize("stem", ["conv3_Relu", "conv3%2FRelu"])
def test_an_entry_that_repeats_its_files_name_leaves_no_wrong_tensor_unread(qref, cnn, stem):
    model, tensors = cnn
    (tensors.pop("conv3/Relu") ^ np.int8(1)).tofile(f"device/{stem}.bin")
    write_raw(tensors, np.asarray)
    Path("device/index.json").write_text(json.dumps({"tensors": [{"file": f"{stem}.bin", "tensor": stem}]}))
    assert qref.json("diff", model, "--device", "device", status=1)["unmatched"] == []


def test_a_file_that_the_index_gives_to_one_tensor_is_not_read_as_another(qref):
    header = '<ir_version: 10, opset_import: ["" : 21]> g (int8[2] x) => (int8[2] y)'
    Path("large").write_text(header + '{ "t.1" = Neg(x) t_1 = Abs("t.1") y = Neg(t_1) }')
    Path("small").write_text(header + '{ "t.1" = Neg(x) y = Identity("t.1") }')
    qref("run", "large", "--input", "x=[3,4]", "--dump", "dump")
    report = qref.json("diff", "small", "--device", "dump")
    assert (report["compared"], report["unmatched"]) == (2, ["t_1.npy"])
    Path("dump/t.1.npy").unlink()
    report = qref.json("diff", "small", "--device", "dump")
    assert (report["compared"], report["unmatched"]) == (1, ["t_1.npy"])
    Path("dump/t_1.npy").unlink()
    Path("dump/t_1.bin").write_bytes(bytes([3, 4]))
    report = qref.json("diff", "small", "--device", "dump")
    assert (report["compared"], report["unmatched"]) == (1, ["t_1.bin"])


def test_the_index_gives_the_type_of_a_raw_file(qref, cnn):
    model, tensors = cnn
    write_raw(tensors, np.asarray)
    tensors["image"].astype(np.int16).tofile("device/image.bin")
    Path("device/index.json").write_text('{"tensors": [{"file": "image.bin", "tensor": "image", "type": "int16"}]}')
    assert qref.json("diff", model, "--device", "device")["compared"] == 3


def test_numbered_files_are_named_when_the_input_is_missed(qref, cnn):
    model, tensors = cnn
    write_raw(tensors, np.asarray)
    shutil.move("device/image.bin", "device/0.bin")
    said = qref("diff", model, "--device", "device", status=2).stderr
    assert said.endswith("a map file must say so: 0.bin\n")


def test_inspect_lists_tflites_tensors_by_their_index(qref):
    Classifier(0, classes=4)
    names = [tensor["name"] for tensor in qref.json("inspect", "model")["graphs"][0]["tensors"]]
    assert names[:7] == ["x0", "tensor1", "tensor2", "y0", "tensor4", "tensor5", "y1"]
