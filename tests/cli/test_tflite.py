"""The commands, on the example TFLite model. The expected scores are those of LiteRT 2.4.1's reference kernels."""

import json
from pathlib import Path

import numpy as np
import pytest

FRAME = "[-128,-91,-54,-17,20,57,94,-125]"
SCORES = [[-118, 116, -126]]


@pytest.fixture
def model(qref):
    return qref.testdata / "wake_word.tflite"


def test_a_signature_s_names_serve_as_the_tensors_do(qref, model):
    qref("run", model, "--input", f"features={FRAME}", "--output", "words=y.npy", "--expect", f"scores={SCORES}")
    assert np.load("y.npy").tolist() == SCORES
    twice = qref("run", model, "--input", f"features={FRAME}", "--input", f"frame={FRAME}", status=2)
    assert '"frame" is given twice' in twice.stderr
    assert qref.json("inspect", model)["graphs"][0]["aliases"] == [
        {"name": "features", "tensor": "frame", "is_input": True},
        {"name": "words", "tensor": "scores", "is_input": False},
    ]


def test_inspect_gives_scales_and_multipliers(qref, model):
    printed = qref("inspect", model).stdout
    assert "frame: int8 [1, 1, 1, 8], scale 0.1, zero point -5" in printed
    # The first channel's ratio lies between 2^-9 and 2^-8, so its multiplier has a shift of 31 + 8.
    input_scale, weight_scale, output_scale = (float(np.float32(scale)) for scale in (0.1, 0.0031, 0.11))
    assert f"conv.multiplier = [{round(input_scale * weight_scale / output_scale * 2**39)}, " in printed


@pytest.mark.parametrize("form", ["npy", "raw"])
def test_a_dump_agrees_with_its_model(qref, model, form):
    qref("run", model, "--input", f"frame={FRAME}", "--dump", "device", "--dump-format", form)
    report = qref.json("diff", model, "--device", "device")
    assert report["first"] is None and report["compared"] >= 7


def test_diff_takes_a_device_s_output_by_its_signature_s_name(qref, model):
    Path("device").mkdir()
    np.save("device/words.npy", np.int8(SCORES))
    assert qref.json("diff", model, "--device", "device", "--input", f"features={FRAME}")["compared"] == 1


def test_the_layer_at_fault_becomes_a_case(qref, model):
    qref("run", model, "--input", f"frame={FRAME}", "--dump", "device")
    right = np.load("device/conv.npy")
    np.save("device/conv.npy", right ^ np.int8(8))
    qref("diff", model, "--device", "device", "--extract", "alone", status=1)
    case = json.loads(Path("alone/case.json").read_text())
    assert (case["model"], case["ops"], list(case["inputs"])) == ("model.tflite", ["CONV_2D"], ["window"])
    assert np.array_equal(np.load(Path("alone", case["outputs"]["conv"]["file"])), right)
    qref("test", "alone")


def test_generated_cases_each_start_from_the_first_state(qref, model):
    qref("gen", model, "--count", 3, "--out", "cases")
    assert len(list(Path("cases").glob("*/case.json"))) >= 3
    qref("test", "cases")
