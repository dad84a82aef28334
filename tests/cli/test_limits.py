"""Refusals under a 1 GiB cap on the address space. bench/scaling.py times the refusals."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest
from hostile import DEPTH, hostile_models, onnx, onnx_input

MODELS = hostile_models()
ABS = onnx(onnx_input([2, 3]) + "node { op_type: 'Abs' input: 'x' output: 'y' }")
SANITIZED = "ASAN_OPTIONS" in os.environ  # AddressSanitizer reserves terabytes of address space.


def run_capped(qref, model, *options):
    def cap():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    Path("model").write_bytes(model)
    done = subprocess.run(
        [qref.path, "run", "model", "--random", "1", *options], capture_output=True, preexec_fn=cap, timeout=600
    )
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


@pytest.mark.skipif(SANITIZED, reason="needs the cap")
def test_no_room_for_the_threads_is_a_refusal(qref):
    # Each thread's stack takes 8 MiB of the address space.
    status, said = run_capped(qref, ABS, "--threads", "256")
    assert (status, "of the 256 threads that were asked for" in said) == (4, True)


@pytest.mark.parametrize(
    ("option", "limit"),
    [
        ("--max-file-size", "file_bytes"),
        ("--max-memory", "memory_bytes"),
        ("--max-work", "work"),
        ("--max-rank", "rank"),
        ("--max-nesting", "nesting"),
    ],
)
def test_a_refusal_names_the_limit_to_raise(qref, option, limit):
    Path("model").write_bytes(ABS)
    assert f"({option} sets it)" in qref("run", "model", "--random", 1, option, 1, status=4).stderr
    assert qref.json("run", "model", "--random", 1, option, 1, status=4)["limit"] == limit
    assert "0 or more" in qref("run", "model", option, -1, status=2).stderr
    qref("run", "model", "--random", 1, option, 1000)


def nested_branches(depth):
    """TOSA's blocks lie side by side, so each level of branches takes only one of the limit."""
    tensors = [{"name": name, "shape": [], "type": "BOOL"} for name in "xy"]
    blocks = []
    for k in range(depth + 1):
        branches = {"then_branch": f"b{k + 1}", "else_branch": f"b{k + 1}"}
        branch = {"op": "COND_IF", "attribute_type": "CondIfAttribute", "attribute": branches, "inputs": ["x", "x"]}
        operator = branch if k < depth else {"op": "LOGICAL_NOT", "inputs": ["x"]}
        body = {"operators": [{**operator, "outputs": ["y"]}], "tensors": tensors, "inputs": ["x"], "outputs": ["y"]}
        blocks.append({"name": f"b{k}" if k else "main", **body})
    version = {"_major": 0, "_minor": 80, "_patch": 0, "_draft": False}
    return json.dumps({"version": version, "regions": [{"name": "main", "blocks": blocks}]})


def test_the_deepest_nesting_that_can_be_allowed_fits_the_stack(qref):
    Path("model").write_text(nested_branches(999))
    assert qref("run", "model", "--input", "x=true", "--max-nesting", 1000).stdout == "y: bool [] = false\n"
    for option in ["--max-nesting", "--max-rank"]:
        assert "expected at most 1000" in qref("run", "model", option, 1001, status=2).stderr


def test_a_value_that_is_not_asked_for_takes_no_memory(qref):
    # x takes 4000 bytes and y 1000, but y.unrounded would take 8000.
    scale = "initializer { name: 's' data_type: 1 float_data: 1 }"
    node = "node { op_type: 'QuantizeLinear' input: ['x', 's'] output: 'y' }"
    Path("model").write_bytes(onnx(onnx_input([1000], element_type=1) + scale + node))
    options = ["--random", 1, "--max-memory", 7000]
    qref("run", "model", *options)
    assert "float64 [1000]" in qref("run", "model", *options, "--output", "y.unrounded=u.npy", status=4).stderr


def test_a_deeply_nested_map_file_is_refused(qref):
    Path("map.json").write_text('{"tensors": ' + "[" * DEPTH + "]" * DEPTH + ', "a": 1, "b": 2, "version": 1}')
    model = qref.testdata / "gelu.webnn.textproto"
    assert "entry 0" in qref("run", model, "--dump", "dump", "--map", "map.json", status=2).stderr
