"""Cases and dumps that a released qref wrote still open, whole. Never write the files in stored/ again.

Those of 0.1.0 come from the models in testdata/: the cases from `gen` and `diff --extract`, and each dump, named for
its model and form, from `run --dump`. Those of 0.2.0 add sequences, a chip's description and a dump of frames.
"""

import json
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "stored/0.1.0"
SECOND = STORED.with_name("0.2.0")


@pytest.mark.parametrize(("release", "count"), [(STORED, 5), (SECOND, 3)])
def test_the_cases_pass(qref, release, count):
    assert qref("test", release / "cases").stdout == f"{count} passed, 0 failed\n"


def test_a_description_means_what_it_did(qref):
    flags = json.loads((SECOND / "cases/described/case.json").read_text())["flags"]
    assert qref("describe", "--arithmetic-file", SECOND / "chip.json").stdout == qref("describe", *flags).stdout


def test_every_file_of_a_dump_of_frames_is_read_and_agrees(qref):
    folder = SECOND / "dumps/tflite-frames"
    report = qref.json("diff", SECOND / "cases/variables/wake_word.tflite", "--frames", folder, "--device", folder)
    assert (report["frames"], report["first"], report["unmatched"], report["notes"]) == (2, None, [], [])


@pytest.mark.parametrize(
    ("dump", "map_file"),
    [(name, index) for name in ["nnapi-hex", "onnx-npy", "tosa-raw", "webnn-hex"] for index in [None, "index.json"]]
    + [("tosa-mapped", None), ("tosa-mapped", "index.json"), ("tosa-mapped", "../../map.json")],
)
def test_every_file_of_a_dump_is_read_and_agrees(qref, dump, map_file):
    case = STORED / "cases" / dump.partition("-")[0]
    model = case / json.loads((case / "case.json").read_text())["model"]
    folder = STORED / "dumps" / dump
    report = qref.json("diff", model, "--device", folder, *(["--map", folder / map_file] if map_file else []))
    listed = {entry["tensor"] for entry in json.loads((folder / "index.json").read_text())["tensors"]}
    (graph,) = qref.json("inspect", model)["graphs"]
    read, written = ({name for each in graph["operations"] for name in each[side]} for side in ["inputs", "outputs"])
    compared = {tensor["name"] for operation in report["operations"] for tensor in operation["tensors"]}
    # Inputs and constants are not compared, but one that differs gets a note.
    assert (compared, report["unmatched"], report["notes"]) == (listed - (read - written), [], [])
