"""A quantized MobileNetV2-shaped network must give onnxruntime's output in every element.

It runs as QLinear operators, and as a QDQ graph with `--arithmetic qdq=integer` against onnxruntime's optimized run.
onnx_disagreements.py shows why those are the two comparisons, and why onnxruntime gets uint8 weights here.
"""

import sys
import tempfile
from pathlib import Path

import mobilenet
import numpy as np
import onnx
from onnx import numpy_helper
from ort_harness import Checks, run_ort

# Activations, weights, and whether each output channel has a scale.
VARIANTS: list[tuple[mobilenet.ByteType, mobilenet.ByteType, bool]] = [
    ("uint8", "int8", True),
    ("uint8", "uint8", False),
    ("int8", "int8", True),
]
FORMS: list[mobilenet.Form] = ["qlinear", "qdq"]


def with_uint8_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Adds 128 to each int8 weight and to its zero point, which changes no product."""
    shifted = onnx.ModelProto()
    shifted.CopyFrom(model)
    for tensor in shifted.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            values = numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(values, np.uint8), tensor.name))
    return shifted


def main() -> int:
    checks = Checks(__doc__)
    for activations, weights, per_channel in VARIANTS:
        for form in FORMS:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.onnx")
                mobilenet.write_quantized(
                    path, form, activations=activations, weights=weights, per_channel=per_channel, seed=checks.seed
                )
                model = onnx.load(path)
            reference = with_uint8_weights(model) if activations == "uint8" else model
            flags = ["--arithmetic", "qdq=integer"] if form == "qdq" else []
            for k, image in enumerate(mobilenet.images(checks.seed + 1, 2)):
                name = f"{form}, {activations} activations, {weights} weights, image {k}"
                feeds = {mobilenet.INPUT: image}
                wanted = run_ort(reference, feeds, optimized=form == "qdq")
                checks.expect(name, len(np.unique(wanted)) > 100, "the output hardly varies, so it would show little")
                checks.expect_equal(name, checks.run_qref(model, feeds, *flags), wanted)
    return checks.finish()


if __name__ == "__main__":
    sys.exit(main())
