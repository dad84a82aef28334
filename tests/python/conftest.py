"""The tests take whichever qref can be imported, and the command that $QREF names, or build/qref."""

import os
import subprocess
import sys
from pathlib import Path

import onnx.parser
import pytest

import qref

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def testdata():
    return ROOT / "testdata"


@pytest.fixture
def command():
    path = Path(os.environ.get("QREF", ROOT / "build/qref")).resolve()

    def run(*arguments, status=0):
        done = subprocess.run([path, *map(str, arguments)], capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def onnx_bytes():
    """Takes a graph in ONNX's own notation."""
    header = '<ir_version: 13, opset_import: ["" : 25]> main '
    return lambda graph: onnx.parser.parse_model(header + graph).SerializeToString()


@pytest.fixture
def onnx_model(onnx_bytes):
    return lambda graph, **options: qref.load(onnx_bytes(graph), **options)


@pytest.fixture
def python():
    """Runs a script in a new interpreter, and gives what it printed."""

    def run(script, *arguments):
        words = [sys.executable, "-B", "-c", script, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
