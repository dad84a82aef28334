"""Seeded quantized .tflite models, with scales that keep most results inside their type."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_graph import Array, Graph, Shape, Tensor, options

Activation = schema.ActivationFunctionType
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID


def random_values(random: np.random.Generator, shape: Shape, type: str) -> Array:
    if type == "float32":
        return random.uniform(-4, 4, shape).astype(np.float32)
    limits = np.iinfo(type)
    return random.integers(limits.min, limits.max, shape, endpoint=True).astype(type)


class Maker(Graph):
    """Adds operators on values of one type, and draws all that is free about them."""

    def __init__(self, random: np.random.Generator, type: str) -> None:
        super().__init__()
        self.random = random
        self.type = type

    def between(self, least: int, most: int) -> int:
        return int(self.random.integers(least, most, endpoint=True))

    def around(self, value: float) -> float:
        return value * self.random.uniform(0.7, 1.4)

    def activation(self) -> int:
        return int(self.random.choice([Activation.NONE, Activation.NONE, Activation.RELU, Activation.RELU6]))

    def value(self, shape: Shape, span: float, type: str | None = None) -> Tensor:
        """A tensor whose real range is about `span` wide, and lies around 0."""
        type = type or self.type
        zero_point = {"int8": self.between(-40, 40), "uint8": self.between(88, 168), "int16": 0}[type]
        return self.tensor(shape, type, self.around(span) / (1 << np.iinfo(type).bits), zero_point)

    def image(self, span: float = 8) -> Tensor:
        return self.input(self.value([1, self.between(7, 12), self.between(7, 12), self.between(3, 19)], span))

    def rows(self, span: float = 8) -> Tensor:
        return self.input(self.value([self.between(16, 32), self.between(9, 40)], span))

    # Layers

    def weights_and_bias(self, x: Tensor, shape: Shape, axis: int, terms: int, per_channel: bool) -> list[Tensor]:
        """Sums of `terms` products with these weights spread about half as far as x."""
        channels = shape[axis]
        scales = self.random.uniform(0.7, 1.4, channels if per_channel else 1) / (146 * math.sqrt(terms))
        scales = scales.astype(np.float32)
        if self.type == "uint8":
            weights = self.constant(random_values(self.random, shape, "uint8"), scales, self.between(120, 136))
        else:
            weights = self.constant(self.random.integers(-127, 128, shape).astype(np.int8), scales, axis=axis)
        reach = int(x.span / 8 / (x.scale * weights.scale))
        bias = self.random.integers(-reach, reach, channels).astype("int64" if self.type == "int16" else "int32")
        return [weights, self.constant(bias, scales.astype(np.float64) * x.scale)]

    def window(self, x: Tensor, size: Shape, dilations: Shape = (1, 1)) -> tuple[list[int], dict[str, Any]]:
        """The result's batch, height and width, and the options that give them."""
        strides = [self.between(1, 2), self.between(1, 2)]
        reaches = [(cells - 1) * dilation for cells, dilation in zip(size, dilations, strict=True)]
        fits = all(reach < extent for reach, extent in zip(reaches, x.shape[1:3], strict=True))
        padding = VALID if fits and self.between(0, 1) else SAME
        extents = [math.ceil((x.shape[1 + k] - (reaches[k] if padding == VALID else 0)) / strides[k]) for k in (0, 1)]
        return [1, *extents], {"padding": padding, "strideH": strides[0], "strideW": strides[1]}

    def convolution(self, x: Tensor, per_channel: bool, *, depthwise: bool = False) -> Tensor:
        size = [self.between(1, 3), self.between(2, 3)]
        dilations = [self.between(1, 2), self.between(1, 2)]
        shape, fields = self.window(x, size, dilations)
        fields.update(dilationHFactor=dilations[0], dilationWFactor=dilations[1])
        fields.update(fusedActivationFunction=self.activation())
        if depthwise:
            multiplier = self.between(1, 2)
            channels = x.shape[3] * multiplier
            operands = self.weights_and_bias(x, [1, *size, channels], 3, math.prod(size), per_channel)
            name, table = "DEPTHWISE_CONV_2D", options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
        else:
            channels = self.between(8, 20)
            filters = [channels, *size, x.shape[3]]
            operands = self.weights_and_bias(x, filters, 0, math.prod(filters[1:]), per_channel)
            name, table = "CONV_2D", options("Conv2D", **fields)
        return self.add(name, [x, *operands], self.value([*shape, channels], x.span), table)

    def transposed_convolution(self, x: Tensor, per_channel: bool) -> Tensor:
        stride, channels = self.between(1, 2), self.between(3, 9)
        shape = [1, x.shape[1] * stride, x.shape[2] * stride, channels]
        weights, bias = self.weights_and_bias(x, [channels, 3, 3, x.shape[3]], 0, 9 * x.shape[3], per_channel)
        table = options("TransposeConv", padding=SAME, strideH=stride, strideW=stride)
        return self.add("TRANSPOSE_CONV", [self.integers(*shape), weights, x, bias], self.value(shape, x.span), table)

    def fully_connected(self, x: Tensor, per_channel: bool) -> Tensor:
        units = self.between(16, 40)
        operands = self.weights_and_bias(x, [units, x.shape[1]], 0, x.shape[1], per_channel)
        table = options("FullyConnected", fusedActivationFunction=self.activation())
        return self.add("FULLY_CONNECTED", [x, *operands], self.value([x.shape[0], units], x.span), table)

    def matrix_product(self) -> Tensor:
        inner = self.between(5, 20)
        a, b = self.input(self.value([2, 12, inner], 4)), self.input(self.value([2, inner, 11], 4))
        return self.add("BATCH_MATMUL", [a, b], self.value([2, 12, 11], 8 * math.sqrt(inner)), options("BatchMatMul"))

    # Operators on elements

    def binary(self, name: str) -> Tensor:
        a = self.image()
        b = self.input(self.value(a.shape if self.between(0, 1) else a.shape[3:], 4))
        table = options(name.title(), fusedActivationFunction=self.activation())
        return self.add(name, [a, b], self.value(a.shape, 12), table)

    def unary(self, name: str, span: float, table: Any = None) -> Tensor:
        x = self.rows()
        return self.add(name, [x], self.value(x.shape, span), table)

    def leaky_relu(self) -> Tensor:
        return self.unary("LEAKY_RELU", 8, options("LeakyRelu", alpha=self.random.uniform(0.05, 0.5)))

    def prelu(self) -> Tensor:
        x = self.image()
        type = "uint8" if self.type == "uint8" else "int8"
        slopes = random_values(self.random, x.shape[3:], type)
        alpha = self.constant(slopes, self.around(1 / 256), 128 if type == "uint8" else 0)
        return self.add("PRELU", [x, alpha], self.value(x.shape, 8))

    def fraction(self, shape: Shape, *, signed: bool = False) -> Tensor:
        """The encoding that LiteRT demands of results in [0, 1], or if signed in [-1, 1]."""
        if self.type == "int16":
            return self.tensor(shape, self.type, 2**-15)
        lowest = int(np.iinfo(self.type).min)
        return self.tensor(shape, self.type, 1 / 128 if signed else 1 / 256, lowest + 128 if signed else lowest)

    def sigmoid(self, name: str) -> Tensor:
        x = self.rows(12)
        return self.add(name, [x], self.fraction(x.shape, signed=name == "TANH"))

    def softmax(self, x: Tensor) -> Tensor:
        return self.add("SOFTMAX", [x], self.fraction(x.shape), options("Softmax", beta=self.around(1)))

    def log_softmax(self) -> Tensor:
        x = self.rows()
        result = self.tensor(x.shape, self.type, 1 / 16, int(np.iinfo(self.type).max))
        return self.add("LOG_SOFTMAX", [x], result, options("LogSoftmax"))

    def quantize(self) -> Tensor:
        x = self.input(self.tensor([20, 33], "float32"))
        return self.add("QUANTIZE", [x], self.value(x.shape, 8))

    def dequantize(self) -> Tensor:
        x = self.rows()
        return self.add("DEQUANTIZE", [x], self.tensor(x.shape, "float32"))

    # Operators on images

    def pool(self, name: str, x: Tensor) -> Tensor:
        size = [self.between(2, 3), self.between(2, 3)]
        shape, fields = self.window(x, size)
        table = options("Pool2D", filterHeight=size[0], filterWidth=size[1], **fields)
        return self.add(name, [x], self.like(x, [*shape, x.shape[3]]), table)

    def resize(self, name: str, table: str) -> Tensor:
        x = self.image()
        size = [self.between(5, 20), self.between(5, 20)]
        mode = self.between(0, 2)
        made = options(table, alignCorners=mode == 1, halfPixelCenters=mode == 2)
        return self.add(name, [x, self.integers(*size)], self.like(x, [1, *size, x.shape[3]]), made)

    def mean(self) -> Tensor:
        x = self.input(self.value([4, self.between(2, 5), self.between(2, 5), 40], 8))
        table = options("Reducer", keepDims=True)
        return self.add("MEAN", [x, self.integers(1, 2)], self.value([4, 1, 1, 40], 5), table)

    def flatten(self, x: Tensor) -> Tensor:
        shape = [1, math.prod(x.shape)]
        return self.add("RESHAPE", [x, self.integers(*shape)], self.like(x, shape))

    def network(self) -> Tensor:
        """A residual classifier, as far as its logits."""
        per_channel = self.type != "uint8"
        x = self.convolution(self.input(self.value([1, 24, 24, 3], 8)), per_channel)
        x = self.convolution(x, per_channel, depthwise=True)
        gate = self.add("LOGISTIC", [x], self.fraction(x.shape))
        gated = self.add("MUL", [x, gate], self.value(x.shape, x.span), options("Mul"))
        x = self.add("ADD", [x, gated], self.value(x.shape, x.span), options("Add"))
        return self.fully_connected(self.flatten(self.pool("MAX_POOL_2D", x)), per_channel=False)

    # Operators with state

    def symmetric(self, shape: Shape, type: str, reach: int, scale: float) -> Tensor:
        return self.constant(self.random.integers(-reach, reach + 1, shape).astype(type), scale)

    def svdf(self, x: Tensor) -> Tensor:
        batch, size = x.shape
        rank, units, memory = self.between(1, 2), self.between(8, 20), self.between(3, 10)
        filters = rank * units
        features = self.symmetric([filters, size], "int8", 127, self.around(1 / 146 / math.sqrt(size)))
        times = self.symmetric([filters, memory], "int16", 2000, self.around(1 / 1200 / math.sqrt(rank * memory)))
        state = self.tensor([batch, filters * memory], "int16", self.around(x.span / 65536), is_variable=True)
        bias = self.symmetric([units], "int32", 1 << 22, state.scale * times.scale)
        table = options("SVDF", rank=rank, fusedActivationFunction=Activation.RELU)
        return self.add("SVDF", [x, features, times, bias, state], self.value([batch, units], x.span), table)

    def lstm(self) -> Tensor:
        """As Keras exports it: with no CIFG, peephole, layer norm or projection."""
        batch, steps, size, units = self.between(1, 3), self.between(2, 6), self.between(3, 20), self.between(4, 20)
        time_major = bool(self.between(0, 1))
        leading = [steps, batch] if time_major else [batch, steps]
        x = self.input(self.value([*leading, size], 8))
        y = self.value([*leading, units], 2)
        from_input = [self.symmetric([units, size], "int8", 127, self.around(0.01 / math.sqrt(size))) for _ in "ifgo"]
        from_state = [self.symmetric([units, units], "int8", 127, self.around(0.02 / math.sqrt(units))) for _ in "ifgo"]
        biases = [self.symmetric([units], "int32", 5000, x.scale * weights.scale) for weights in from_input]
        hidden = self.tensor([batch, units], "int8", y.scale, y.zero_point, is_variable=True)
        cell = self.tensor([batch, units], "int16", 2.0 ** self.between(-13, -10), is_variable=True)
        absent: Sequence[None] = [None] * 4
        inputs = [x, *from_input, *from_state, *absent[:3], *biases, *absent[:2], hidden, cell, *absent]
        intermediates = [*(self.tensor([0], "int16", 2**-12) for _ in "ifgo"), self.like(y, [0])]
        table = options(
            "UnidirectionalSequenceLSTM",
            fusedActivationFunction=Activation.TANH,
            cellClip=float(self.random.choice([0, 1.5, 10])),
            timeMajor=time_major,
        )
        return self.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, table, intermediates)

    def wake_word(self) -> Tensor:
        """Keeps the last frames in a resource variable, and follows them with a convolution and SVDF."""
        frame = self.input(self.value([1, 1, 1, 16], 8))
        kept = [1, 3, 1, 16]

        def handle(graph: Graph) -> Tensor:
            table = options("VarHandle", container="", sharedName="history")
            return graph.add("VAR_HANDLE", [], graph.tensor([], "resource"), table)

        self.start = Graph()
        first = self.start.constant(random_values(self.random, kept, self.type), frame.scale, frame.zero_point)
        self.start.add_effect("ASSIGN_VARIABLE", [handle(self.start), first])
        self.add_effect("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=1))
        history = handle(self)
        earlier = self.add("READ_VARIABLE", [history], self.like(frame, kept))
        table = options("Concatenation", axis=1)
        window = self.add("CONCATENATION", [earlier, frame], self.like(frame, [1, 4, 1, 16]), table)
        latest = self.add("SLICE", [window, self.integers(0, 1, 0, 0), self.integers(*kept)], self.like(frame, kept))
        self.add_effect("ASSIGN_VARIABLE", [history, latest])
        features = self.flatten(self.convolution(window, per_channel=True))
        return self.fully_connected(self.svdf(features), per_channel=False)
