"""Follows the manual's steps for `qref diff` with LiteRT's default interpreter as the device."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tflite_models import Maker

ROOT = Path(__file__).resolve().parents[2]


def dump_and_diff(qref: Path, model: Path, folder: Path) -> Any:
    subprocess.run([sys.executable, "-Wignore", ROOT / "examples/litert_dump/dump.py", model, folder], check=True)
    options: list[str | Path] = ["--json", "--device", folder, "--map", folder / "map.json"]
    return json.loads(subprocess.run([qref, "diff", model, *options], stdout=subprocess.PIPE, check=False).stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qref", required=True, type=Path, help="the qref command")
    qref = parser.parse_args().qref.resolve()

    maker = Maker(np.random.default_rng(0), "int8")
    maker.outputs = [maker.network()]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "network.tflite").write_bytes(maker.serialize())
        network = dump_and_diff(qref, Path(scratch, "network.tflite"), Path(scratch, "network"))
        wake_word = dump_and_diff(qref, ROOT / "testdata/wake_word.tflite", Path(scratch, "wake_word"))

    explanations = network["first"]["explained_by"] if network["first"] else []
    checks = {
        "all 7 results in wake_word.tflite agree": (wake_word["compared"], wake_word["first"]) == (7, None),
        "the preset xnnpack explains a network": any(each.partition("@")[0] == "xnnpack" for each in explanations),
    }
    for claim, holds in checks.items():
        print(f"{'passed' if holds else 'FAILED'}: {claim}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
