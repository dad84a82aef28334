"""Assertions whose failures say where a device first goes wrong, and why. They suit pytest and unittest."""

from __future__ import annotations

import os
from typing import Any

from numpy.typing import ArrayLike

from ._arrays import Path, Values
from ._errors import UsageError
from ._model import Model
from ._options import Tolerance
from ._records import DiffReport
from ._verify import compare, diff

__all__ = ["assert_matches", "assert_tensor_matches"]

__unittest = True  # unittest leaves this module out of a traceback, as pytest does for __tracebackhide__.


def assert_matches(model: Model, inputs: Values | None, device: Values | Path, **options: Any) -> DiffReport:
    """Raises AssertionError, with the findings of `qref.diff` as its text, unless the device agrees with the model.

    The arguments are those of `qref.diff`, whose report is returned. A name in `device` that is no tensor of the model
    is a UsageError, so that a misspelling cannot leave a tensor unchecked.
    """
    __tracebackhide__ = True
    report = diff(model, inputs, device, **options)
    if not report.passed:
        raise AssertionError(report.summary)
    if report.unmatched and not isinstance(device, str | os.PathLike):
        raise UsageError(f"these are no tensors of the model, and were not compared: {', '.join(report.unmatched)}")
    return report


def assert_tensor_matches(actual: ArrayLike, expected: ArrayLike, tolerance: Tolerance | None = None) -> None:
    """Raises AssertionError, with the report of `qref.compare` as its text, unless the arrays match."""
    __tracebackhide__ = True
    comparison = compare(actual, expected, tolerance)
    if not comparison.passed:
        raise AssertionError(comparison.report)
