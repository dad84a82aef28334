"""qref test."""

import fcntl
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from formats import Onnx


def write_case(folder, off_by=0, kind="Neg", name="y", **keys):
    """y = -x, with the last of four expected values off by so much."""
    x = np.array([1, 2, 3, 4], np.int32)
    model = Onnx()
    folder = Path(folder)
    folder.mkdir(parents=True)
    (folder / "model").write_text(model.add(kind, [model.input("x", x)], name).text(name))
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", np.array([-1, -2, -3, -4 + off_by], np.int32))
    case = {"model": "model", "inputs": {"x": "x.npy"}, "outputs": {name: {"file": "y.npy"}}, **keys}
    (folder / "case.json").write_text(json.dumps(case))


def outcomes(report):
    return {Path(case["path"]).name: case["outcome"] for case in report["cases"]}


def device(script):
    Path("my device.py").write_text(script)
    return ["--device-command", shlex.join([sys.executable, "my device.py"])]


def test_every_outcome_is_reported_in_text_json_and_xml(qref):
    write_case("all/a")
    write_case("all/b<&\x01", off_by=1, name="<script>")
    write_case("all/c", version=3)
    write_case("all/d", kind="ImageDecoder")
    write_case("all/e", outputs={})
    printed = qref("test", "all", "--junit", "out/results.xml", "--jobs", 3, status=1).stdout
    assert "at [3]: -4, expected -3" in printed
    assert printed.endswith("1 passed, 1 failed, 1 error, 1 unsupported, 1 unchecked\n")

    report = qref.json("test", "all", status=1)
    assert list(outcomes(report).values()) == ["passed", "failed", "error", "unsupported", "unchecked"]
    assert (report["verdict"], report["cases"][1]["outputs"][0]["comparison"]["mismatches"]) == ("mismatch", 1)

    cases = ElementTree.parse("out/results.xml").findall("testsuite/testcase")
    assert [[mark.tag for mark in case] for case in cases] == [[], ["failure"], ["error"], ["error"], ["skipped"]]
    assert cases[1].get("name") == "b<&\\x01"
    assert cases[1][0].text.startswith("<script>: 1 of 4")

    qref("test", "all/a", "all/e")
    qref("test", "all/a", "all/c", status=2)
    qref("test", "all/a", "all/d", status=4)
    qref("test", "all/a", "all/d", "--skip-unsupported")


def write_tosa_test(qref, folder):
    folder = Path(folder)
    folder.mkdir()
    (folder / "model").write_bytes((qref.testdata / "rescale.tosa").read_bytes())
    np.save(folder / "x.npy", np.array([[5, 5, 1000, 200], [-5, -6, -1000, -200]], np.int32))
    np.save(folder / "y.npy", np.array([[0, -1, 41, 127], [-5, -5, -47, -128]], np.int8))
    files = {"ifm_name": ["x"], "ifm_file": ["x.npy"], "ofm_name": ["y"], "ofm_file": ["y.npy"]}
    (folder / "desc.json").write_text(json.dumps({"tosa_file": "model", **files}, indent=1))


@pytest.mark.parametrize("name", ["case/case.json", "tosa/desc.json"])
def test_a_description_as_an_editor_saves_it(qref, name):
    write_case("case")
    write_tosa_test(qref, "tosa")
    file = Path(name)
    clean = file.read_text()
    file.write_bytes(("\ufeff// from the nightly run\n" + clean + " /* end */").replace("\n", "\r\n").encode())
    assert qref("test", ".").stdout == "2 passed, 0 failed\n"
    assert qref("run", "tosa/desc.json").stdout.startswith("y: int8 [2, 4] = [[0, -1, 41, 127]")
    for content, cause in [(clean.encode("utf-16"), "UTF-16"), (clean[:-9].encode(), "truncated"), (b"", "empty")]:
        file.write_bytes(content)
        said = qref("test", ".", status=2).stdout
        assert name in said and cause in said


def test_run_writes_the_results_that_a_tosa_test_names(qref):
    write_tosa_test(qref, "tosa")
    qref("run", "tosa/desc.json", "--output-dir", "results")
    assert np.array_equal(np.load("results/y.npy"), np.load("tosa/y.npy"))
    for file in ["desc.json", "model", "x.npy"]:
        assert "would overwrite" in qref("run", "tosa/desc.json", "--output", f"y=tosa/{file}", status=2).stderr
    assert "is for a TOSA test" in qref("run", "tosa/model", "--output-dir", "results", status=2).stderr


def test_the_report_never_overwrites_a_file_of_a_case(qref):
    write_case("case")
    write_tosa_test(qref, "tosa")
    for file in Path().glob("*/*"):
        before = file.read_bytes()
        assert "would overwrite" in qref("test", ".", "--junit", file, status=2).stderr
        assert file.read_bytes() == before


def test_nothing_compared_is_no_pass(qref):
    write_case("unsupported", kind="ImageDecoder")
    write_case("unchecked", outputs={})
    Path("empty").mkdir()
    assert "holds no case" in qref("test", "empty", status=2).stderr
    assert "nothing was compared" in qref("test", "unchecked", "unsupported", "--skip-unsupported", status=2).stderr
    assert "is empty" in qref("test", "unchecked", "--shard", "2/2", status=2).stderr


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--steps 1", 0),
        ("--tolerance nnapi", 0),
        ("--tolerance nnapi --steps 0", 1),
        ("--tolerance onnx", 1),
        ("--ulp 1", 1),
        ("--atol 1", 0),
        ("--rtol 0.34", 0),
        ("--rtol 0.33", 1),
        ("--mismatch-share 0.25", 0),
        ("--steps 1 --bias 0.2", 1),
        ("--steps -1", 2),
        ("--atol nan", 2),
        ("--mismatch-share 2", 2),
        ("--shard 1", 2),
        ("--shard 0/2", 2),
        ("--jobs 0", 2),
        ("--device-command '\"unclosed'", 2),
        ("--device-command ''", 2),
    ],
)
def test_limits_and_bad_options(qref, options, status):
    write_case("case", off_by=1)
    qref("test", "case", *shlex.split(options), status=status)


def test_shards_cover_each_case_once(qref):
    for name in "abcde":
        write_case(f"all, 1/{name}")
    shards = ["".join(outcomes(qref.json("test", "all, 1", "--shard", f"{k}/3"))) for k in (1, 2, 3)]
    assert shards == ["ad", "be", "c"]


def test_generated_cases_catch_a_device_that_rounds_otherwise(qref):
    qref("gen", qref.testdata / "rescale.tosa", "--out", "cases")
    run = shlex.join([str(qref.path), "run"])
    qref("test", "cases")
    qref("test", "cases", "--device-command", run)
    qref("test", "cases", "--device-command", run + " --arithmetic rounding=down", status=1)


def test_a_device_gets_its_words_without_a_shell(qref):
    write_case("$(case) *", flags=["--kernels", "plain"], graph=0)
    options = device("import json, sys; json.dump(sys.argv[1:], open('words', 'w'))")
    options[1] += " $HOME '' \"it's\" >x"
    assert "its result: cannot be read" in qref("test", ".", *options, status=1).stdout
    *words, output = json.loads(Path("words").read_text())
    assert words[:4] == ["$HOME", "", "it's", ">x"]
    assert Path(words[4]).is_absolute() and Path(words[4]).samefile("$(case) */model")
    assert words[5:10] == ["--kernels", "plain", "--graph", "0", "--input"]
    assert not Path(output.removeprefix("y=")).parent.exists()


def test_a_device_gets_an_onnx_data_set_as_npy(qref):
    write_case("net")
    Path("net/case.json").unlink()
    Path("net/model").rename("net/model.onnx")
    Path("net/test_data_set_0").mkdir()
    for file, values in {"input_0.pb": [1, 2, 3, 4], "output_0.pb": [-1, -2, -3, -4]}.items():
        header = b"\x08\x04\x10\x06\x4a\x10"  # dims: 4, data_type: INT32, and 16 bytes of raw_data.
        Path("net/test_data_set_0", file).write_bytes(header + np.array(values, "<i4").tobytes())
    qref("test", "net")
    qref("test", "net", *device("import sys, numpy; numpy.save(sys.argv[5][2:], -numpy.load(sys.argv[3][2:]))"))


# Its child holds a lock on "held" for as long as it lives.
HANGING_DEVICE = """
import fcntl, os, time
if os.fork() == 0:
    held = open("held", "w")
    fcntl.flock(held, fcntl.LOCK_EX)
    open("started", "w").close()
time.sleep(600)
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def lock_is_free():
    with open("held", "w") as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_the_time_limit_ends_the_whole_group(qref):
    write_case("case")
    assert "did not end in 1 s" in qref("test", "case", *device(HANGING_DEVICE), "--time-limit", 1, status=1).stdout
    wait_for(lock_is_free)


def test_a_terminal_shows_progress_and_an_interrupt_ends_the_device(qref):
    write_case("case")
    screen, terminal = pty.openpty()
    with subprocess.Popen([qref.path, "test", "case", *device(HANGING_DEVICE)], stderr=terminal) as running:
        os.close(terminal)
        assert b"0/1 cases" in os.read(screen, 1000)
        wait_for(Path("started").exists)
        running.terminate()
    os.close(screen)
    assert running.returncode == -signal.SIGTERM
    wait_for(lock_is_free)


@pytest.mark.parametrize(
    "content",
    [None, "", "\0" * 64, "\n# nothing\n", "version https://git-lfs.github.com/spec/v1\n", "<!DOCTYPE html>\n"],
)
@pytest.mark.parametrize("expect", ["invalid", "ok"])
def test_a_case_with_no_model_is_an_error(qref, content, expect):
    write_case("case", expect=expect)
    Path("case/model").unlink()
    if content is not None:
        Path("case/model").write_text(content)
    assert "case/model" in qref("test", "case", status=2).stdout
    assert "case/model" in qref("test", "case", "--device-command", "sh -c 'exit 3'", status=2).stdout


def test_a_result_too_large_to_read_is_no_mismatch(qref):
    write_case("case")
    np.save("large.npy", np.zeros(1 << 20, np.int32))
    command = """sh -c 'cp large.npy "${4#y=}"'"""
    qref("test", "case", "--device-command", command, status=1)
    qref("test", "case", "--device-command", command, "--max-memory", 100_000, status=4)
