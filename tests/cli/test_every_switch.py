"""Every switch meets every requantizing operator of every format. It either changes the bits as arithmetic_model.py
says, or is reported as having no effect."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from arithmetic_model import parse
from requantizing_nnapi import NnapiOperators
from requantizing_onnx import OnnxOperators
from requantizing_tflite import TfliteOperators
from requantizing_tosa import TosaOperators
from requantizing_webnn import WebnnOperators

FORMATS = {
    "nnapi": NnapiOperators,
    "onnx": OnnxOperators,
    "onnx, run-time scales": lambda overflow: OnnxOperators(overflow, scales_vary=True),
    "tosa": TosaOperators,
    "webnn": WebnnOperators,
    "tflite": TfliteOperators,
}

# These pairs are held to the calculation too, but differ from the default only at ties, which the operator's own
# multipliers do not give here.
UNSEEN = {
    "AVG_POOL2D": "ties=down ties=away ties=toward-zero ties=even",
    "SOFTMAX": "ties=up ties=down ties=toward-zero ties=even rounding=single zero-point=before",
}

# These choose another formula for the same number, or act on rare ties, so they need not show in every operator. Each
# must show in some operator of the NNAPI model.
SUBTLE = {"first-bit", "first-rounding", "add", "multiply", "average", "division", "curve", "softmax"}

# These need a bias other than 0, and a tie under a factor of a half or more. test_descriptions.py gives them those.
TESTED_APART = {"bias", "short-shift"}

NUMBERS = {
    "multiplier": [6, 16],
    "first-bit": [26],
    "accumulator": [20],
    "headroom": [3],
    "one-shift": [8],
    "table-index": [8],
}


def allowed(qref, word):
    """What the command offers in place of a word that it does not know."""
    message = qref("inspect", qref.testdata / "tile.nnapi.textproto", "--arithmetic", word, status=2).stderr
    return message.partition("one of: ")[2].strip().split(", ")


def all_switches(qref):
    values = [value for name in allowed(qref, "?") for value in allowed(qref, f"{name}=?") if "=" in value]
    assert len(values) > 100
    values = [
        value.partition(" ")[0].replace("N", str(number))
        for value in values
        for number in (NUMBERS[value.partition("=")[0]] if "N" in value else [None])
    ]
    return [*values, "android-cpu"]


class Run:
    """A run of a format's model, with the switch aimed at each operator by an entry of its own."""

    def __init__(self, qref, model, switch):
        self.folder = Path(switch or "default")
        entries = ",".join(f"{switch}@{operator.index}" for operator in model.listed) if switch else ""
        done = qref("run", *model.arguments, "--arithmetic", entries, "--dump", self.folder)
        self.noted = {int(index) for index in re.findall(r'^note: .*@(\d+)" has no effect', done.stderr, re.M)}

    def read(self, name):
        return np.load(self.folder / f"{name}.npy").ravel().tolist()


def saved(qref, model, name):
    Path(name).write_bytes(model.bytes() if isinstance(model, TfliteOperators) else model.text().encode())
    model.arguments = [name, *qref.inputs(model.values)]
    return model


def cross(qref, model, switch, default):
    """Checks each operator's values. Gives for each type that was not reported whether it changed."""
    run, has_changed = Run(qref, model, switch), defaultdict(bool)
    for operator in model.listed:
        where = f"{switch} on operation {operator.index}, {operator.type}"
        if operator.expect is None:
            assert operator.index in run.noted, where
            assert default is None or run.read(operator.output) == default.read(operator.output), where
            continue

        def seen(suffix, under=switch, output=operator.output):
            return (run if under or default is None else default).read(output + suffix)

        expected, usual = operator.expect(parse(switch), seen), operator.expect({}, seen)
        for suffix, values in expected.items():
            assert seen(suffix) == values, f"{where}, output{suffix}"
        if operator.index in run.noted:
            assert expected == usual, where
        else:
            has_changed[operator.type] |= expected != usual
    return has_changed


@pytest.mark.parametrize("format", FORMATS)
def test_a_switch_changes_the_bits_as_calculated_or_is_reported(qref, format):
    switches, changes = all_switches(qref), {}
    model = saved(qref, FORMATS[format](False), "model")
    default = Run(qref, model, "")
    for switch in switches:
        if "accumulator" not in switch:
            changes[switch] = cross(qref, model, switch, default)
    model = saved(qref, FORMATS[format](True), "overflowing")
    for switch in switches:
        if "accumulator" in switch:
            changes[switch] = cross(qref, model, switch, None)
    types = {operator.type for operator in model.listed}
    unseen = {(kind, switch) for kind, listed in UNSEEN.items() if kind in types for switch in listed.split()}
    pairs = [(kind, switch, changed) for switch, kinds in changes.items() for kind, changed in kinds.items()]
    may_be_silent = SUBTLE | TESTED_APART
    silent = {
        (kind, switch) for kind, switch, changed in pairs if not changed and switch.split("=")[0] not in may_be_silent
    }
    assert sorted(silent - unseen) == sorted(unseen - silent) == []
    assert format != "nnapi" or {switch.split("=")[0] for _, switch, changed in pairs if changed} >= SUBTLE
