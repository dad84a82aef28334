"""With onnxruntime as the device, diff must blame nothing in a float all-MiniLM-L6-v2, and find each 1% error in it.

This downloads 90 MB from Hugging Face. A trial puts the error into one element of one float32 tensor, of at least a
tenth of its row's largest, and diff must name the operation that gives that tensor.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from ort_harness import Array, Checks, run_ort_fully

TOKENS = [101, 1996, 4062, 1998, 1996, 4431, 21090, 1999, 1996, 2197, 2978, 102, 0, 0]


class Device:
    """A folder of dumps. A map names the files, since the tensors' names hold slashes."""

    def __init__(self, checks: Checks, model: str, folder: Path, tensors: dict[str, Array]) -> None:
        self.command = [str(checks.qref), "diff", model, "--device", str(folder), "--map", str(folder / "map.json")]
        self.paths = {name: folder / f"{k}.npy" for k, name in enumerate(tensors)}
        folder.mkdir()
        entries = [{"file": path.name, "tensor": name} for name, path in self.paths.items()]
        (folder / "map.json").write_text(json.dumps({"tensors": entries}))
        for name, value in tensors.items():
            np.save(self.paths[name], value)

    def diff(self) -> Any:
        return json.loads(subprocess.run([*self.command, "--json"], capture_output=True, check=False).stdout)

    def diff_with_error(self, name: str, right: Array, rng: np.random.Generator) -> Any:
        wrong = right.copy()
        size = np.abs(np.atleast_1d(right))
        is_large = (size >= size.max(axis=-1, keepdims=True) / 10) & (size > 0)
        position = rng.choice(np.flatnonzero(is_large))
        # The mask is the lowest float32, which has no room to grow.
        wrong.flat[position] *= 0.99 if size.flat[position] > 1e38 else rng.choice([0.99, 1.01])
        np.save(self.paths[name], wrong)
        report = self.diff()
        np.save(self.paths[name], right)
        return report


def main() -> int:
    checks = Checks(__doc__, trials=20)
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model = onnx.load(path)
    ids = np.array([TOKENS], np.int64)
    feeds = {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}
    output = model.graph.output[0].name
    fused = run_ort_fully(model, feeds, optimized=True)
    writers = {name: k for k, node in enumerate(model.graph.node) for name in node.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in writers if name != output)
    tensors = run_ort_fully(model, feeds)
    floats = [name for name, value in tensors.items() if value.dtype == np.float32 and value.any()]
    rng = np.random.default_rng(checks.seed)

    with tempfile.TemporaryDirectory() as scratch:
        ends = Device(checks, path, Path(scratch, "ends"), feeds | fused)
        device = Device(checks, path, Path(scratch, "all"), feeds | tensors)
        for name, each in ("the output alone", ends), ("every tensor", device):
            report = each.diff()
            print(f"{name}: {report.get('compared')} compared, drift {report.get('drift')}")
            checks.expect(name, report["verdict"] == "ok", json.dumps(report.get("first", report)))
        for trial in range(checks.trials):
            name = floats[rng.integers(len(floats))]
            first = device.diff_with_error(name, tensors[name], rng).get("first") or {}
            suspects = [each["index"] for each in first.get("suspects", [])]
            checks.expect(
                f"trial {trial}", suspects == [writers[name]], f"{name} is wrong, and diff suspects {suspects}"
            )
    return checks.finish()


if __name__ == "__main__":
    sys.exit(main())
