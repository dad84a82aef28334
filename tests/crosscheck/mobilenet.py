"""A MobileNetV2-shaped ONNX network with seeded weights, and its quantized forms."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization

INPUT = "image"
OUTPUT = "logits"

# Expansion, output channels, repeats and first stride of each run of inverted residual blocks.
BLOCKS = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]

Form = Literal["qlinear", "qdq"]
ByteType = Literal["uint8", "int8"]


class _Network:
    """Appends layers to a list of nodes. Each method gives the name of its result."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights = [numpy_helper.from_array(np.array(v, np.float32), k) for k, v in (("zero", 0), ("six", 6))]

    def node(self, operator: str, inputs: list[str], **attributes: int | list[int]) -> str:
        name = f"{operator.lower()}{len(self.nodes)}"
        node = helper.make_node(operator, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.nodes.append(node)
        return name

    def weight(self, shape: tuple[int, ...], deviation: float) -> str:
        name = f"weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(self.random.normal(0, deviation, shape).astype(np.float32), name))
        return name

    def conv(self, x: str, shape: tuple[int, int, int], stride: int = 1, groups: int = 1, relu6: bool = True) -> str:
        """`shape` is the output channels, the input channels of a group, and the kernel's side."""
        outputs, inputs, side = shape
        # He's deviation keeps the activations' size from layer to layer.
        weights = self.weight((outputs, inputs, side, side), ((2 if relu6 else 1) / (inputs * side * side)) ** 0.5)
        operands = [x, weights, self.weight((outputs,), 0.1)]
        y = self.node(
            "Conv", operands, kernel_shape=[side] * 2, strides=[stride] * 2, pads=[side // 2] * 4, group=groups
        )
        return self.node("Clip", [y, "zero", "six"]) if relu6 else y


def float_model(seed: int = 0, side: int = 224, classes: int = 1000) -> onnx.ModelProto:
    """From float32 [1, 3, side, side] to [1, classes]: 52 convolutions, 10 additions, a global pool and a Gemm."""
    net = _Network(seed)
    channels = 32
    x = net.conv(INPUT, (channels, 3, 3), stride=2)
    for expansion, outputs, repeats, first_stride in BLOCKS:
        for repeat in range(repeats):
            hidden = channels * expansion
            y = x if expansion == 1 else net.conv(x, (hidden, channels, 1))
            y = net.conv(y, (hidden, 1, 3), stride=1 if repeat else first_stride, groups=hidden)
            y = net.conv(y, (outputs, hidden, 1), relu6=False)
            x = net.node("Add", [x, y]) if repeat else y
            channels = outputs
    x = net.conv(x, (1280, channels, 1))
    x = net.node("Flatten", [net.node("GlobalAveragePool", [x])])
    net.node("Gemm", [x, net.weight((classes, 1280), 1280**-0.5), net.weight((classes,), 0.1)], transB=1)
    net.nodes[-1].output[0] = OUTPUT
    graph = helper.make_graph(
        net.nodes,
        "mobilenet_v2",
        [helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, [1, classes])],
        net.weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def images(seed: int, count: int, side: int = 224) -> list[NDArray[np.float32]]:
    random = np.random.default_rng(seed)
    return [random.normal(0, 1, (1, 3, side, side)).astype(np.float32) for _ in range(count)]


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: list[NDArray[np.float32]]) -> None:
        self.feeds: Iterator[dict[str, NDArray[np.float32]]] = iter([{INPUT: sample} for sample in samples])

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self.feeds, None)


def write_quantized(
    path: Path,
    form: Form,
    *,
    activations: ByteType = "uint8",
    weights: ByteType = "int8",
    per_channel: bool = True,
    seven_bit_weights: bool = False,
    seed: int = 0,
    side: int = 224,
) -> None:
    """Quantizes float_model() with onnxruntime's own tool, calibrated on four seeded images."""
    types = {"uint8": quantization.QuantType.QUInt8, "int8": quantization.QuantType.QInt8}
    logging.disable(logging.WARNING)  # The tool gives advice on every call.
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "float.onnx"
        onnx.save(float_model(seed, side), source)
        quantization.quantize_static(
            source,
            path,
            Calibration(images(seed, 4, side)),
            quant_format=quantization.QuantFormat.QDQ if form == "qdq" else quantization.QuantFormat.QOperator,
            activation_type=types[activations],
            weight_type=types[weights],
            per_channel=per_channel,
            reduce_range=seven_bit_weights,
        )
    logging.disable(logging.NOTSET)
