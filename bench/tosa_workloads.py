"""The TOSA 1.0 workloads, written with Arm's serializer. `size` multiplies the work."""

import math
from typing import Any

import mobilenet
import numpy as np
from onnx_workloads import MOBILENET_LIVE_BYTES
from tosa_tools import tosa_serializer as ts
from workload import Array, Workload, integers

_TYPES = {"int8": ts.DType.INT8, "int32": ts.DType.INT32}
_ZERO = -3  # The zero point of every int8 activation.


class _Graph:
    """Appends operators to a graph with one input. Each method gives its result, which has a name and a shape."""

    def __init__(self, data: Array) -> None:
        self.random = np.random.default_rng(8)
        self.data = data
        self.writer = ts.TosaSerializer(targetMajor=1, targetMinor=0, targetPatch=0, targetDraft=False)
        self.block = self.writer.currRegion.currBasicBlock
        self.input = self.block.addTensor("x", list(data.shape), _TYPES[data.dtype.name])
        self.block.addInput("x")

    def constant(self, values: Any, dtype: str) -> Any:
        array = np.atleast_1d(np.array(values, dtype))
        return self.writer.addConst(array.shape, _TYPES[dtype], array)

    def add(self, operator: str, inputs: list[Any], shape: list[int], dtype: str, *attributes: Any) -> Any:
        """`operator` is spelled as in the name of its attributes."""
        result = self.writer.addIntermediate(shape, _TYPES[dtype])
        attribute = ts.TosaSerializerAttribute()
        getattr(attribute, f"{operator}Attribute")(*attributes)
        code = next(op for name, op in ts.Op.__members__.items() if name.replace("_", "") == operator.upper())
        self.writer.addOperator(code, [tensor.name for tensor in inputs], [result.name], attribute)
        return result

    def rescale(self, x: Any, factors: Any, dtype: str) -> Any:
        fractions, exponents = np.frexp(factors)
        from_bytes = x.dtype == ts.DType.INT8
        operands = [
            x,
            self.constant(fractions * 2**31, "int32"),
            self.constant(31 - exponents, "int8"),
            self.constant(_ZERO, "int8") if from_bytes else self.constant(0, "int32"),
            self.constant(_ZERO if dtype == "int8" else 0, dtype),
        ]
        per_channel = np.ndim(factors) > 0
        return self.add(
            "Rescale", operands, x.shape, dtype, True, ts.RoundingMode.DOUBLE_ROUND, per_channel, False, False
        )

    def conv(self, x: Any, outputs: int, side: int, stride: int = 1, depthwise: bool = False, relu: bool = True) -> Any:
        batch, height, _, inputs = x.shape
        shape = (side, side, inputs, 1) if depthwise else (outputs, side, side, inputs)
        operands = [
            x,
            self.constant(self.random.integers(-127, 128, shape), "int8"),
            self.constant(self.random.integers(-2000, 2000, outputs), "int32"),
            self.constant(_ZERO, "int8"),
            self.constant(0, "int8"),
        ]
        pads = [side // 2 if stride == 1 else 0, side // 2] * 2
        result = [batch, height // stride, height // stride, outputs]
        operator = "DepthwiseConv2d" if depthwise else "Conv2d"
        sums = self.add(operator, operands, result, "int32", pads, [stride] * 2, [1, 1], False, ts.DType.INT32)
        # The weights' deviation is 73, so this keeps the activations' size from layer to layer.
        factor = math.sqrt((2 if relu else 1) * outputs / math.prod(shape)) / 73
        y = self.rescale(sums, factor * self.random.uniform(0.9, 1.1, outputs), "int8")
        if not relu:
            return y
        return self.add("Clamp", [y], result, "int8", [_ZERO % 256], [120], ts.NanPropagationMode.PROPAGATE)

    def residual(self, a: Any, b: Any) -> Any:
        terms = [self.rescale(a, 0.5 * 2**20, "int32"), self.rescale(b, 0.43 * 2**20, "int32")]
        return self.rescale(self.add("Add", terms, a.shape, "int32"), 1.4 * 2**-20, "int8")

    def workload(self, y: Any, live_bytes: int = 0) -> Workload:
        self.writer.addOutputTensor(y)
        return Workload(bytes(self.writer.serialize()), {"x": self.data}, [y.name], live_bytes=live_bytes)


def rescale(size: int) -> Workload:
    graph = _Graph(np.random.default_rng(9).integers(-(2**20), 2**20, size << 20, np.int32))
    return graph.workload(graph.rescale(graph.input, 1.37e-4, "int8"))


def leaky_relu(size: int) -> Workload:
    """As converters write it: the greater of two rescalings, rescaled."""
    graph = _Graph(integers(np.random.default_rng(10), "int8", 1024 * size, 1024))
    slopes = [graph.rescale(graph.input, factor, "int32") for factor in (1.55, 0.44)]
    greater = graph.add("Maximum", slopes, graph.input.shape, "int32", ts.NanPropagationMode.PROPAGATE)
    return graph.workload(graph.rescale(greater, 1.0, "int8"))


def mobilenet_v2(size: int) -> Workload:
    graph = _Graph(integers(np.random.default_rng(11), "int8", size, 224, 224, 3))
    x = graph.conv(graph.input, 32, 3, stride=2)
    for expansion, outputs, repeats, first_stride in mobilenet.BLOCKS:
        for repeat in range(repeats):
            hidden = x.shape[-1] * expansion
            y = x if expansion == 1 else graph.conv(x, hidden, 1)
            y = graph.conv(y, hidden, 3, stride=1 if repeat else first_stride, depthwise=True)
            y = graph.conv(y, outputs, 1, relu=False)
            x = graph.residual(x, y) if repeat else y
    operands = [graph.conv(x, 1280, 1), graph.constant(_ZERO, "int8"), graph.constant(_ZERO, "int8")]
    x = graph.add("AvgPool2d", operands, [size, 1, 1, 1280], "int8", [7, 7], [1, 1], [0] * 4, ts.DType.INT32)
    return graph.workload(graph.conv(x, 1000, 1, relu=False), size * MOBILENET_LIVE_BYTES)
