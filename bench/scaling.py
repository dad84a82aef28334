#!/usr/bin/env python3
"""Checks that time and memory are proportional to a model's size, and that hostile models are refused quickly.

Each model is loaded and run at its full size and at a tenth. It fails if a ratio is above 20, or if a refusal under a
1 GiB address-space cap takes more than ten seconds. Times are processor time. It needs only the standard library.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/cli"))
from hostile import hostile_models, varint  # noqa: E402

WORST_RATIO = 20
SLOWEST_REFUSAL_S = 10


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    status: int
    said: str


def run(qref: Path, pieces: Iterator[bytes], cap: int = resource.RLIM_INFINITY) -> Cost:
    """The model comes in pieces, because a child's peak memory starts at that of this process."""
    with tempfile.NamedTemporaryFile() as model:
        model.writelines(pieces)
        model.flush()
        with subprocess.Popen(
            [qref, "run", model.name, "--random", "1"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        ) as command:
            said = command.stderr.read() if command.stderr else ""
            _, status, usage = os.wait4(command.pid, 0)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), said)


def nnapi_chain(count: int) -> Iterator[bytes]:
    """Operand 0 is the activation, and each other is the sum of the one before and the input."""
    yield b"model { main { operands { operand { type: INT32 lifetime: CONSTANT_COPY data { scalar: 0 } }\n"
    tensor = "type: TENSOR_QUANT8_ASYMM dimensions { dimension: 4 } scale: 1"
    for k in range(count + 1):
        lifetime = "SUBGRAPH_INPUT" if k == 0 else "SUBGRAPH_OUTPUT" if k == count else "TEMPORARY_VARIABLE"
        yield f"operand {{ {tensor} lifetime: {lifetime} }}\n".encode()
    yield b"} operations {\n"
    for k in range(1, count + 1):
        yield f"operation {{ type: ADD inputs {{ index: [{k}, 1, 0] }} outputs {{ index: {k + 1} }} }}\n".encode()
    yield f"}} input_indexes {{ index: 1 }} output_indexes {{ index: {count + 1} }} }} }}".encode()


def tosa_chain(count: int) -> Iterator[bytes]:
    yield b'{"version": {"_major": 0, "_minor": 80, "_patch": 0, "_draft": false},'
    yield b'"regions": [{"name": "main", "blocks": [{"name": "main", "operators": ['
    for k in range(count):
        yield (", " * (k > 0) + json.dumps({"op": "ABS", "inputs": [f"t{k}"], "outputs": [f"t{k + 1}"]})).encode()
    yield b'], "tensors": ['
    for k in range(count + 1):
        yield (", " * (k > 0) + json.dumps({"name": f"t{k}", "shape": [4], "type": "INT32"})).encode()
    yield f'], "inputs": ["t0"], "outputs": ["t{count}"]}}]}}]}}'.encode()


def onnx_chain(count: int) -> Iterator[bytes]:
    yield b"ir_version: 10 opset_import { version: 21 } graph {\n"
    yield b"input { name: 't0' type { tensor_type { elem_type: 1 shape { dim { dim_value: 4 } } } } }\n"
    for k in range(count):
        yield f"node {{ op_type: 'Add' input: ['t{k}', 't0'] output: 't{k + 1}' }}\n".encode()
    yield f"output {{ name: 't{count}' }} }}".encode()


def field(number: int, value: int | str | bytes) -> bytes:
    """In protobuf's wire format."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def onnx_weights(megabytes: int) -> Iterator[bytes]:
    """Products of one row and int8 [1000, 1000] weights, summed. A message that is given many times is merged."""
    yield field(1, 10) + field(8, field(2, 21))
    shape = field(2, field(1, field(1, 1)) + field(1, field(1, 1000)))
    yield field(7, field(11, field(1, "x") + field(2, field(1, field(1, 3) + shape))))
    for k in range(megabytes):
        weights = field(1, 1000) * 2 + field(2, 3) + field(8, f"w{k}") + field(9, bytes(range(250)) * 4000)
        product = field(1, "x") + field(1, f"w{k}") + field(2, f"p{k}") + field(4, "MatMulInteger")
        total = field(1, f"s{k - 1}" if k else "p0") + field(1, f"p{k}") + field(2, f"s{k}") + field(4, "Add")
        yield field(7, field(5, weights) + field(1, product) + field(1, total))
    yield field(7, field(12, field(1, f"s{megabytes - 1}")))


FAMILIES: dict[str, tuple[Callable[[int], Iterator[bytes]], int]] = {
    "100,000 ADDs, NNAPI": (nnapi_chain, 100_000),
    "100,000 Adds, ONNX": (onnx_chain, 100_000),
    "100,000 ABSs, TOSA": (tosa_chain, 100_000),
    "500 MB of weights, ONNX": (onnx_weights, 500),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qref", type=Path, default=ROOT / "build/qref")
    qref = parser.parse_args().qref
    passed = True
    for name, (pieces, size) in FAMILIES.items():
        tenth, full = run(qref, pieces(size // 10)), run(qref, pieces(size))
        time, memory = full.seconds / tenth.seconds, full.mebibytes / tenth.mebibytes
        passed &= tenth.status == full.status == 0 and max(time, memory) <= WORST_RATIO
        print(f"{name:34}{full.seconds:6.2f} s ({time:4.1f}x) {full.mebibytes:6.0f} MiB ({memory:4.1f}x) {full.said}")
    for name, (model, phrase) in hostile_models().items():
        cost = run(qref, iter([model]), cap=1 << 30)
        passed &= cost.status in (3, 4) and phrase in cost.said and cost.seconds <= SLOWEST_REFUSAL_S
        print(f"{name:34}{cost.seconds:6.2f} s  {cost.said.strip()}")
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
