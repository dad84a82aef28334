"""QLinearSigmoid must be within one step of onnxruntime, which fills its table from an approximation of the curve.

This tries all 256 inputs under each of many seeded scales and zero points, and prints how many results differ.
"""

import sys

import numpy as np
from onnx import helper
from ort_harness import Array, Checks, make_model, run_ort

TABLES = 2000


def main() -> int:
    checks = Checks(__doc__)
    random = np.random.default_rng(checks.seed)
    feeds = {"x": np.arange(256, dtype=np.uint8)}
    constants: dict[str, Array] = {"y_zero": np.array(0, np.uint8)}
    nodes = []
    for k in range(TABLES):
        constants[f"x_scale{k}"] = np.array(random.uniform(0.01, 0.2), np.float32)
        constants[f"x_zero{k}"] = np.array(random.integers(256), np.uint8)
        constants[f"y_scale{k}"] = np.array(random.uniform(1 / 256, 1 / 128), np.float32)
        operands = ["x", f"x_scale{k}", f"x_zero{k}", f"y_scale{k}", "y_zero"]
        nodes.append(helper.make_node("QLinearSigmoid", operands, [f"y{k}"], domain="com.microsoft"))
    nodes.append(helper.make_node("Concat", [f"y{k}" for k in range(TABLES)], ["y"], axis=0))
    model = make_model(nodes, feeds, constants, np.uint8)
    steps = abs(checks.run_qref(model, feeds).astype(int) - run_ort(model, feeds)).reshape(TABLES, -1)
    print(f"{np.count_nonzero(steps)} entries differ, in {np.count_nonzero(steps.any(axis=1))} of {TABLES} tables")
    checks.expect("QLinearSigmoid", steps.max() <= 1, f"an entry is {steps.max()} steps off")
    return checks.finish()


if __name__ == "__main__":
    sys.exit(main())
