"""How options are read."""

import json
from pathlib import Path

import numpy as np
import pytest
from formats import Onnx


@pytest.fixture
def model(qref):
    """y = -x, for nine int8 elements."""
    model = Onnx()
    Path("model").write_text(model.add("Neg", [model.input("x", np.zeros(9, np.int8))], "y").text())
    return "model"


def test_a_leading_zero_is_not_octal(qref, model):
    printed = {seed: qref("run", model, "--random", seed).stdout for seed in ["010", "10", "008", "8"]}
    assert printed["010"] == printed["10"] != printed["008"] == printed["8"]
    assert qref.json("bench", model, "--random", 1, "--runs", "010", "--threads", "08", "--graph", "00")["runs"] == 10
    assert "random-9" in qref.json("gen", model, "--out", "cases", "--count", "010", "--seed", "09")["cases"]
    assert "seed 9;" in Path("cases/random-0/case.json").read_text()
    for size, shown in [("010", "10"), ("00 KiB", "0")]:
        assert f"limit of {shown} bytes" in qref("inspect", model, "--max-file-size", size, status=4).stderr

    Path("device").mkdir()
    np.save("device/x.npy", np.zeros(9, np.int8))
    np.save("device/y.npy", np.full(9, 9, np.int8))
    qref("diff", model, "--device", "device", "--steps", "010")
    qref("test", "cases", "--jobs", "08", "--ulp", "09", "--shard", "08/010")


@pytest.mark.parametrize("option", ["--random", "--threads", "--graph", "--max-memory", "--max-work"])
@pytest.mark.parametrize("word", ["-1", "1.5", "0x10", "1e3", "18446744073709551616", "8EiB", "2 cats"])
def test_what_is_no_whole_number_in_range_is_refused(qref, model, option, word):
    said = qref("run", model, f"{option}={word}", status=2).stderr
    assert option in said and f'"{word}"' in said


@pytest.mark.parametrize("size", ["2048", "2k", "2KB", "2KiB", "2 kib", "2048B"])
def test_a_size_takes_units(qref, size):
    Path("big").write_bytes(bytes(2049))
    assert "limit of 2048 bytes (--max-file-size" in qref("inspect", "big", "--max-file-size", size, status=4).stderr


def test_a_case_records_what_changes_results_and_may_hold_no_limit(qref, model):
    options = ["--webnn-layout", "nchw", "--arithmetic", "ties=up", "--arithmetic", "accumulator=wrap"]
    qref("gen", model, "--out", "cases", *options, "--threads", 2, "--max-rank", 5)
    file = Path("cases/random-0/case.json")
    case = json.loads(file.read_text())
    assert case["flags"] == ["--webnn-layout", "nchw", "--arithmetic", "ties=up,accumulator=wrap"]
    file.write_text(json.dumps({**case, "flags": ["--max-rank", "5"]}))
    assert "not a flag that a case can have" in qref("test", file, status=2).stdout


def test_a_long_list_of_inputs_is_abridged_but_shows_the_missing_one(qref):
    model = Onnx()
    names = [model.input(f"in{k}", np.zeros(1, np.int8)) for k in range(40)]
    Path("model").write_text(model.add("Max", names, "y").text())
    said = qref("run", "model", *(f"--input={name}=[1]" for name in names[:-1]), status=2).stderr
    assert "  in39: int8 [1]\n" in said and "and 28 more" in said
