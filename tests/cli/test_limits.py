"""Refusals under a 1 GiB cap on the address space, and interrupts. bench/scaling.py times the refusals."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from hostile import DEPTH, hostile_models, onnx, onnx_input

MODELS = hostile_models()
SANITIZED = "ASAN_OPTIONS" in os.environ  # AddressSanitizer reserves terabytes of address space.


def run_capped(qref, model, *options):
    def cap():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    Path("model").write_bytes(model)
    done = subprocess.run([qref.path, "run", "model", "--random", "1", *options], capture_output=True, preexec_fn=cap)
    return done.returncode, done.stderr.decode()


@pytest.mark.parametrize("name", MODELS)
def test_a_hostile_model_is_refused(qref, name):
    model, phrase = MODELS[name]
    if SANITIZED and phrase == "out of memory":
        pytest.skip("needs the cap")
    status, said = run_capped(qref, model)
    assert status in (3, 4)
    assert phrase in said


@pytest.mark.skipif(SANITIZED, reason="needs the cap")
def test_no_room_for_a_working_copy_is_a_refusal(qref):
    # The tensors take 256 MiB, and the plain Abs needs 1 GiB more to widen one.
    model = onnx(
        onnx_input([1])
        + "initializer { name: 'n' data_type: 7 dims: 2 int64_data: [8192, 16384] }"
        + "node { op_type: 'Expand' input: ['x', 'n'] output: 'a' } node { op_type: 'Abs' input: 'a' output: 'y' }"
    )
    assert run_capped(qref, model, "--kernels", "plain") == (4, "qref: unsupported: out of memory\n")


def test_a_deeply_nested_map_file_is_refused(qref):
    Path("map.json").write_text('{"tensors": ' + "[" * DEPTH + "]" * DEPTH + ', "a": 1, "b": 2, "version": 1}')
    model = qref.testdata / "gelu.webnn.textproto"
    assert "entry 0" in qref("run", model, "--dump", "dump", "--map", "map.json", status=2).stderr


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_during_writing_leaves_no_partial_file(qref, interrupt):
    # The command waits at the pipe, with y.npy written but not yet in place.
    os.mkfifo("pipe")
    outputs = ["--output", "y=y.npy", "--output", "x=pipe"]
    with subprocess.Popen(
        [qref.path, "run", qref.testdata / "gelu.webnn.textproto", *outputs],
        preexec_fn=lambda: signal.signal(interrupt, signal.SIG_DFL),
    ) as command:
        while len(os.listdir()) < 2 and command.poll() is None:
            time.sleep(0.01)
        assert not Path("y.npy").exists()
        command.send_signal(interrupt)
        reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    os.close(reader)
    assert command.returncode == -interrupt
    assert sorted(os.listdir()) == ["pipe", "y.npy"]
    assert np.load("y.npy").shape == (2, 4)
