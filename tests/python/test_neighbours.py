"""qref in one process with other libraries that bring their own protobuf, FlatBuffers, Eigen and pybind11."""

import subprocess

import pytest

import qref

OTHERS = "import onnx, onnxruntime; from tosa_tools import tosa_reference_model, tosa_serializer"

# Each of them runs a model that qref runs too.
WORK = """
import pathlib, numpy as np, onnx.reference, google.protobuf.text_format
testdata = pathlib.Path(sys.argv[1])

proto = google.protobuf.text_format.Parse((testdata / "gelu_int8.onnx.textproto").read_text(), onnx.ModelProto())
onnx.checker.check_model(proto)
inputs = {"x": np.arange(-128, 128, dtype=np.int8)}
(theirs,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, inputs)
qref.testing.assert_matches(qref.load(proto.SerializeToString()), inputs, [theirs])

tosa = (testdata / "rescale.tosa").read_bytes()
inputs = [np.arange(-40, 40, 10, dtype=np.int32).reshape(2, 4)]
(theirs,), status = tosa_reference_model.run(tosa, inputs)
assert status == tosa_reference_model.GraphStatus.TOSA_VALID
qref.testing.assert_matches(qref.load(tosa), inputs, [theirs.view(np.int8)])

try:
    qref.load(tosa[:100])
except qref.InvalidError:
    print("all ran")
"""


@pytest.mark.parametrize("imports", [f"import qref; {OTHERS}", f"{OTHERS}; import qref"], ids=["before", "after"])
def test_either_import_order_works(imports, python, testdata):
    assert python(f"import sys; {imports}\n{WORK}", testdata).endswith("all ran\n")


def test_the_module_exports_only_its_entry_point():
    words = ["nm", "--dynamic", "--defined-only", "--just-symbols", qref._native.__file__]
    assert subprocess.check_output(words, text=True).split() == ["PyInit__native"]


def test_importing_qref_does_not_import_onnx(python):
    assert python("import qref, sys; print('onnx' in sys.modules)") == "False\n"
