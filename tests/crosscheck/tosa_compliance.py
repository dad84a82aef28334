#!/usr/bin/env python3
"""Cross-checks the verdicts of `qref test` against Arm's tosa_verify, on tests from Arm's generator.

The device is Arm's reference model, with its results changed in each of several ways. tosa_verify judges them against
the model's --precise_mode, and qref against its own unrounded results. Every verdict must be the same.
"""

import argparse
import collections
import importlib
import json
import random
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tosa_check import ARM_PROGRAMS, run
from tosa_graph import FLOAT_TYPES, Array, convert

# They have no type annotations.
build_tests: Any = importlib.import_module("tosa_tools.generator.tosa_verif_build_tests")

# How many tests of each operator to take. Those with a mode of their own, or many variants of one, have more.
SUMS = dict.fromkeys(["conv2d", "matmul", "avg_pool2d", "reduce_sum", "depthwise_conv2d", "transpose_conv2d"], 10)
SUMS |= dict.fromkeys(["conv3d", "fft2d", "rfft2d"], 4)
OTHERS = (
    dict.fromkeys(["cast", "rescale"], 16)
    | {"resize": 8}
    | dict.fromkeys(["exp", "log", "tanh", "sigmoid", "sin", "cos", "pow", "reduce_product", "add", "mul"], 6)
    | dict.fromkeys(["sub", "erf", "rsqrt", "reciprocal", "ceil", "floor", "clamp", "maximum", "max_pool2d"], 3)
    | dict.fromkeys(["argmax", "reduce_max", "negate", "pad", "greater", "cond_if", "table"], 3)
)
EXTENSIONS = ["bf16", "controlflow", "doubleround", "fft", "fp8e4m3", "fp8e5m2", "inexactround", "int16", "int4"]
NEEDED_MODES = {"EXACT", "ULP", "ABS_ERROR", "PRECOMPUTED", "REDUCE_PRODUCT", "MAX_RELATIVE", "DOT_PRODUCT"}
NEEDED_MODES |= {"RESCALE_INEXACT", "FP_SPECIAL"}

# It is given the arguments of `qref run`, and copies the results that lie ready beside the model.
DEVICE = """folder=${0%/*}/device
while [ $# -gt 0 ]; do
  if [ "$1" = --output ]; then cp "$folder/${2%%=*}.npy" "${2#*=}"; fi
  shift
done"""


def make_generator(folder: Path, version: str, seed: int, extents: str) -> Any:
    library = ARM_PROGRAMS.parent / "tosa_reference_model/libtosa_reference_generate_lib.so"
    words = ["-o", str(folder), "--seed", str(seed), "--tensor-dim-range", extents, "--max-resize-output-dim", "40"]
    arguments = build_tests.parseArgs([*words, "--generate-lib-path", str(library)])
    return build_tests.TosaTestGen(arguments, build_tests._get_tosa_version(version))


def generate(folder: Path, version: str, seed: int) -> None:
    """Writes a seeded choice of each operator's tests, spread over their types and kinds of data."""
    small = make_generator(folder, version, seed, "1,8")
    large = make_generator(folder, version, seed, "6,20")  # A DOT_PRODUCT test needs 1,000 results.
    allowed = {f"tosa-ext-{name}" for name in EXTENSIONS}
    chooser = random.Random(seed)
    for operator, count in (SUMS | OTHERS).items():
        generator = large if operator in SUMS else small
        names = [name for name in generator.TOSA_OP_LIST if generator.getOperatorNameStr(name) == operator]
        shape = [[8, 16, 16]] if "fft" in operator else [None]
        kinds = collections.defaultdict(list)
        for test in generator.genOpTestList(
            chooser.choice(names), shapeFilter=shape, rankFilter=[3, 4, 5], testType="positive"
        ):
            facts = test.argsDict
            if set(facts.get("extensions_required", ())) <= allowed:
                kinds[str([test.dtypeList, repr(facts.get("dg_type")), facts.get("rounding_mode")])].append(test)
        order = chooser.sample(sorted(kinds), len(kinds))
        order.sort(key=lambda kind: "DOT_PRODUCT" not in kind)  # Those come first, as their rule is the richest.
        for k in range(count):
            generator.serializeTest(chooser.choice(kinds[order[k % len(order)]]))


@dataclass
class Output:
    folder: Path
    name: str
    file: str
    rule: dict[str, Any]

    @property
    def is_float(self) -> bool:
        return self.rule["data_type"] in FLOAT_TYPES

    def arm_result(self) -> Array:
        """Floats are given as bit patterns."""
        stored = np.load(self.folder / "rounded" / self.file)
        return np.asarray(stored.view(f"u{stored.itemsize}") if self.is_float else stored)

    def arm_accepts(self, result: Array) -> bool:
        """Makes this the device's result, and asks tosa_verify about it."""
        path = self.folder / "device" / f"{self.name}.npy"
        data_type = self.rule["data_type"]
        np.save(path, result.view(FLOAT_TYPES[data_type]) if self.is_float and data_type != "FP8E5M2" else result)
        options = [f"--ofm_name={self.name}", f"--imp_result_file={path}", f"--ref_result_file=precise/{self.file}"]
        if (self.folder / "precise" / f"bounds_{self.file}").exists():
            options.append(f"--bnd_result_file=precise/bounds_{self.file}")
        done = run([ARM_PROGRAMS / "tosa_verify", "--test_desc=desc.json", *options], self.folder)
        assert done.returncode in (0, 2), done.stdout + done.stderr  # Anything else is no verdict.
        return done.returncode == 0

    def values(self, bits: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(bits.view(FLOAT_TYPES[self.rule["data_type"]]).astype(np.float64))

    def moved(self, result: Array, steps: int) -> Array:
        """Away from zero by so many units in the last place, or by so many steps, as far as the type allows."""
        if result.dtype == np.bool_:
            return np.asarray(result ^ bool(steps))
        if not self.is_float:
            limits = np.iinfo(result.dtype)
            return np.asarray(np.clip(result.astype(np.int64) + steps, limits.min, limits.max).astype(result.dtype))
        sign = 1 << (8 * result.itemsize - 1)
        bits = result.astype(np.int64)
        new = np.asarray((bits & sign) | np.clip((bits & (sign - 1)) + steps, 0, sign - 1)).astype(result.dtype)
        return np.where(np.isfinite(self.values(result)), new, result)


def run_arm(folder: Path) -> list[Output]:
    """Runs the model as the device and as the reference. A test that it cannot run has no outputs."""
    for name in ("device", "rounded", "precise"):
        (folder / name).mkdir()
    for name in ("rounded", "precise"):
        options = ["--test_desc=desc.json", f"--output_dir={name}", f"--precise_mode={int(name == 'precise')}"]
        command = [ARM_PROGRAMS / "tosa_reference_model", f"--operator_fbs={ARM_PROGRAMS / 'tosa.fbs'}", *options]
        if run(command, folder).returncode != 0:
            return []
    test = json.loads((folder / "desc.json").read_text())
    rules = test["meta"]["compliance"]["tensors"]
    return [
        Output(folder, name, file, rules[name]) for name, file in zip(test["ofm_name"], test["ofm_file"], strict=True)
    ]


Change = Callable[[Output, Array], Array]


def all_floats(steps: int) -> Change:
    return lambda output, result: output.moved(result, steps) if output.is_float else result


def with_one_element(output: Output, result: Array, new: Array) -> Array:
    changed = result.copy()
    position = random.Random(output.folder.name).randrange(result.size)
    changed.flat[position] = new.flat[position]
    return changed


def one_nan(output: Output, result: Array) -> Array:
    if not output.is_float:
        return result
    nan = convert(np.full(result.shape, np.nan), output.rule["data_type"]).view(result.dtype)
    return with_one_element(output, result, nan)


def zero_signs(output: Output, result: Array) -> Array:
    if not output.is_float:
        return result
    return np.where(output.values(result) == 0, result ^ result.dtype.type(1 << (8 * result.itemsize - 1)), result)


def at_edge(direction: int, beyond: int) -> Change:
    """Moves one element as far as tosa_verify allows, and then `beyond` more steps. This tests the bound itself."""

    def change(output: Output, result: Array) -> Array:
        def moved(steps: int) -> Array:
            return with_one_element(output, result, output.moved(result, direction * steps))

        key = (output.folder, output.name, direction)
        if key not in edges:
            good, bad = 0, 1
            while bad < 1 << 20 and output.arm_accepts(moved(bad)):
                good, bad = bad, bad * 8
            while bad - good > 1 and good < 1 << 18:
                middle = (good + bad) // 2
                good, bad = (middle, bad) if output.arm_accepts(moved(middle)) else (good, middle)
            edges[key] = good
        return moved(edges[key] + beyond)

    return change


edges: dict[tuple[Path, str, int], int] = {}
CHANGES: dict[str, Change] = {
    "unchanged": lambda _, result: result,
    "2-ulp": all_floats(2),
    "1-ulp": all_floats(1),
    "1-ulp-down": all_floats(-1),
    "one-element": lambda output, result: with_one_element(output, result, output.moved(result, 1)),
    "nan": one_nan,
    "zero-signs": zero_signs,
    "at-upper-edge": at_edge(1, 0),
    "past-upper-edge": at_edge(1, 1),
    "at-lower-edge": at_edge(-1, 0),
    "past-lower-edge": at_edge(-1, 1),
}


def count_disagreements(qref: Path, tests: dict[Path, list[Output]], change: str) -> int:
    accepted = {
        folder: all([output.arm_accepts(CHANGES[change](output, output.arm_result())) for output in outputs])  # noqa: C419
        for folder, outputs in tests.items()
    }
    device = shlex.join(["sh", "-c", DEVICE])
    command: list[Path | str] = [qref, "test", *tests, "--json", "--jobs", "2", "--device-command", device]
    cases = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)["cases"]
    assert len(cases) == len(tests)
    disagreements = 0
    for case in cases:
        folder = Path(case["path"]).parent
        wanted = "passed" if accepted[folder] else "failed"
        if case["outcome"] != wanted:
            disagreements += 1
            print(f"  {folder.name}: {case['outcome']}, but for tosa_verify it {wanted}: {case.get('message', '')}")
    passes = sum(accepted.values())
    print(f"{change}: tosa_verify passes {passes} and fails {len(tests) - passes}; {disagreements} verdicts differ")
    return disagreements


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qref", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tosa-version", default="1.0", help="whose bounds the generator writes")
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=list(CHANGES))
    parser.add_argument("--keep", type=Path, help="a new folder to leave the tests in")
    arguments = parser.parse_args()
    qref = arguments.qref.resolve()

    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        generate(root, arguments.tosa_version, arguments.seed)
        made = {path.parent: run_arm(path.parent) for path in sorted(root.rglob("desc.json"))}
        tests = {folder: outputs for folder, outputs in made.items() if outputs}
        print(f"{len(tests)} tests, without {len(made) - len(tests)} that Arm's model cannot run")
        if arguments.tosa_version != "1.0":
            tests = {
                folder: tests[folder] for folder in tests if run([qref, "inspect", "test.tosa"], folder).returncode == 0
            }
            print(f"{len(tests)} of them load in qref, which has only 1.0's operators and types")
        modes = collections.Counter(outputs[0].rule["mode"] for outputs in tests.values())
        print(dict(modes), dict(collections.Counter(outputs[0].rule["data_type"] for outputs in tests.values())))
        assert len(tests) >= 150 and set(modes) >= NEEDED_MODES
        return 1 if sum(count_disagreements(qref, tests, change) for change in arguments.changes) else 0


if __name__ == "__main__":
    sys.exit(main())
