"""No command changes a stored case, leaves a temporary file, or lets a name steer the terminal."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from formats import Onnx

X = np.int32([1, 2, 3, 4])


def write_model(kind="Neg", file="model", name="y"):
    model = Onnx()
    Path(file).write_text(model.add(kind, [model.input("x", X)], name).text(name))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def stored(qref):
    """A case of each kind in all/, whose expected values are not what qref gives."""
    write_model()
    for folder in ["all/folder/golden", "all/onnx/test_data_set_0", "all/tosa"]:
        Path(folder).mkdir(parents=True)
    write_model(file="all/folder/model")
    write_model(file="all/onnx/model.onnx")
    case = {"model": "model", "outputs": {"y": {"file": "golden/y.npy"}}}
    Path("all/folder/case.json").write_text(json.dumps(case))
    Path("all/onnx/test_data_set_0/output_0.pb").write_bytes(b"\x08\x04\x10\x06\x4a\x10" + X.tobytes())
    files = {"ifm_name": ["x"], "ifm_file": ["x.npy"], "ofm_name": ["y"], "ofm_file": ["y.npy"]}
    Path("all/tosa/desc.json").write_text(json.dumps({"tosa_file": str(qref.testdata / "rescale.tosa"), **files}))
    np.save("all/tosa/x.npy", np.zeros((2, 4), np.int32))
    np.save("all/tosa/y.npy", X)
    np.save("all/folder/golden/y.npy", X)
    os.symlink("all/tosa/y.npy", "link.npy")
    Path("device").mkdir()
    np.save("device/y.npy", X)
    return contents("all")


@pytest.mark.parametrize(
    "command",
    [
        "run all/tosa/desc.json --output-dir all/tosa",
        "run model --random 1 --output y=all/folder/golden/y.npy",
        "run model --random 1 --output y=all/onnx/test_data_set_0/output_0.pb",
        "run model --random 1 --output y=link.npy",
        "run model --random 1 --dump all/folder/golden",
        "gen model --out all",
        "gen model --out all/folder",
        "diff model --random 1 --device device --extract all/folder",
        "diff model --random 1 --device device --extract all/tosa",
        "diff model --random 1 --device device --html all/tosa/y.npy",
        "test all/tosa --junit all/folder/golden/y.npy",
    ],
)
def test_a_stored_case_is_neither_changed_nor_mixed_with_others(qref, stored, command):
    assert "test case" in qref(*command.split(), status=2).stderr
    assert contents("all") == stored


def test_what_loses_nothing_may_be_written_again(qref, stored):
    for seed in [1, 2]:
        qref("run", "model", "--random", seed, "--output", "y=all/folder/mine.npy", "--dump", "all/folder/dump")
        qref("gen", "model", "--out", "cases")
    before = contents("cases")
    assert "would overwrite" in qref("gen", "model", "--out", "cases", "--seed", 2, status=2).stderr
    assert "mixed" in qref("gen", "model", "--out", "cases", "--count", 2, status=2).stderr
    assert contents("cases") == before


@pytest.mark.parametrize("kind", ["Max", "NoSuchOperator"])
def test_a_report_spares_the_external_data_of_a_model_that_only_a_device_loads(qref, kind):
    Path("case").mkdir()
    model = Onnx()
    location = 'data_location: EXTERNAL external_data { key: "location" value: "weights.xml" }'
    model.lines.append(f'initializer {{ name: "w" data_type: 6 dims: 4 {location} }}')
    Path("case/model").write_text(model.add(kind, ["w", "w"], "y").text())
    Path("case/weights.xml").write_bytes(X.tobytes())
    Path("case/case.json").write_text(json.dumps({"model": "model", "expect": "invalid"}))
    arguments = ["test", "case", "--device-command", f"{sys.executable} -c exit(3)", "--junit"]
    assert "would overwrite" in qref(*arguments, "case/weights.xml", status=2).stderr
    assert Path("case/weights.xml").read_bytes() == X.tobytes()
    Path("case/results.xml").write_text("of an earlier run")
    qref(*arguments, "case/results.xml")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGQUIT", "SIGUSR1", "SIGXCPU", "SIGALRM", "SIGRTMIN"])
def test_a_signal_ends_a_stalled_write_and_leaves_files_as_they_were(qref, name):
    number = getattr(signal, name)
    write_model()
    Path("old.npy").write_text("precious")
    os.mkfifo("pipe")  # Nobody reads it.
    outputs = ["--output", "y=old.npy", "--output", "y=new/y.npy", "--output", "x=pipe"]
    with subprocess.Popen(
        ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", qref.path, "run", "model", "--random", "1", *outputs],
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as command:
        while not list(Path().glob("new/.qref-*")) and command.poll() is None:
            time.sleep(0.01)
        command.send_signal(number)
        try:
            assert command.wait(60) == -number
        finally:
            command.kill()
    assert sorted(os.listdir()) == ["model", "old.npy", "pipe"]
    assert Path("old.npy").read_text() == "precious"


def test_no_name_steers_the_terminal(qref):
    name = "\x1b[2J\u009b31m\u202e\nforged é"
    shown = r"\x1b[2J\xc2\x9b31m\xe2\x80\xae\x0aforged é"
    write_model(name=name)
    Path(name).mkdir()
    np.save(Path(name, "_" * 2 + "2J__31m____forged___"), X)
    Path(name, name + " too.log").touch()
    Path(name, "case.json").write_text(json.dumps({"model": "../model", "expect": "invalid"}))
    talker = Path("talker.py")
    talker.write_text(f"print({name.replace(chr(10), '')!r}); exit(9)")
    for arguments, status in [
        (["run", "model", "--random", 1], 0),
        (["run", "model", "--random", 1, "--expect", f"{name}=[0,0,0,0]"], 1),
        (["run", "model", "--input", f"{name}=[1]"], 2),
        (["run", "model", "--threads", name], 2),
        (["run", "model", name], 2),
        (["inspect", "model"], 0),
        (["diff", "model", "--random", 1, "--device", name], 1),
        (["test", name, "--device-command", f"{sys.executable} talker.py"], 1),
        ([name], 2),
    ]:
        done = qref(*arguments, status=status)
        said = done.stdout + done.stderr
        assert shown in said and "\nforged" not in said and said.replace("\n", "").isprintable(), said
