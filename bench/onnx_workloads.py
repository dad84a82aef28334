"""The ONNX workloads. `size` multiplies the work, and a pairing is the types of activations and weights."""

import tempfile
from pathlib import Path
from typing import Any

import mobilenet
import numpy as np
import onnx
from onnx import helper, numpy_helper
from workload import Array, Workload, integers

Pairing = tuple[mobilenet.ByteType, mobilenet.ByteType]
PAIRINGS: list[Pairing] = [("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")]

# The input and the output of MobileNetV2's first depthwise convolution with a stride.
MOBILENET_LIVE_BYTES = (112 * 112 + 56 * 56) * 96


def _workload(
    nodes: list[onnx.NodeProto], inputs: dict[str, Array], weights: dict[str, Array], note: str = ""
) -> Workload:
    read = {name for node in nodes for name in node.input}
    outputs = [name for node in nodes for name in node.output if name not in read]
    graph = helper.make_graph(
        nodes,
        "bench",
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for k, v in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(tensor, name) for name, tensor in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return Workload(onnx.shape_inference.infer_shapes(model).SerializeToString(), inputs, outputs, note=note)


def _one_node(operator: str, x: Array, weights: dict[str, Array], note: str = "", **attributes: Any) -> Workload:
    return _workload([helper.make_node(operator, ["x", *weights], ["y"], **attributes)], {"x": x}, weights, note)


def _normal(random: np.random.Generator, deviation: float, *shape: int) -> Array:
    return random.normal(0, deviation, shape).astype(np.float32)


def tile(size: int) -> Workload:
    x = integers(np.random.default_rng(1), "uint8", 64 * size, 64, 16)
    return _one_node("Tile", x, {"repeats": np.array([4, 4, 4])})


def gelu(size: int) -> Workload:
    return _one_node("Gelu", _normal(np.random.default_rng(2), 2, size << 20), {})


def gelu_int8(size: int) -> Workload:
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "x_scale", "x_zero"], ["real"]),
        helper.make_node("Gelu", ["real"], ["curved"]),
        helper.make_node("QuantizeLinear", ["curved", "y_scale", "y_zero"], ["y"]),
    ]
    scales = {"x_scale": np.array(0.04, np.float32), "y_scale": np.array(0.021, np.float32)}
    zeros = {"x_zero": np.array(3, np.int8), "y_zero": np.array(-119, np.int8)}
    return _workload(nodes, {"x": integers(np.random.default_rng(3), "int8", size << 20)}, scales | zeros)


def rnn(size: int) -> Workload:
    random = np.random.default_rng(4)
    weights = {"w": _normal(random, 0.06, 1, 256, 256), "r": _normal(random, 0.04, 1, 256, 256)}
    weights["bias"] = _normal(random, 0.1, 1, 512)
    return _one_node("RNN", _normal(random, 1, 64 * size, 8, 256), weights, hidden_size=256)


def _qlinear(
    operator: str, pairing: Pairing, x_shape: tuple[int, ...], w_shape: tuple[int, ...], **attributes: Any
) -> Workload:
    random = np.random.default_rng(5)
    x_zero, w_zero = (np.array(128 if dtype == "uint8" else 0, dtype) for dtype in pairing)
    is_conv = operator == "QLinearConv"
    channels = w_shape[0] if is_conv else w_shape[1]
    depth = np.prod(w_shape) / channels
    operands = {
        "x_scale": np.array(0.02, np.float32),
        "x_zero": x_zero + np.array(5, pairing[0]),
        "w": integers(random, pairing[1], *w_shape),
        "w_scale": random.uniform(0.004, 0.008, channels).astype(np.float32),
        "w_zero": np.full(channels, w_zero),
        "y_scale": np.array(0.02 * depth**0.5, np.float32),  # Gives the outputs a deviation of about 30 steps.
        "y_zero": x_zero,
    }
    if is_conv:
        operands["bias"] = random.integers(-5000, 5000, channels, np.int32)
    return _one_node(operator, integers(random, pairing[0], *x_shape), operands, " x ".join(pairing), **attributes)


def matmul(size: int, pairing: Pairing) -> Workload:
    return _qlinear("QLinearMatMul", pairing, (512 * size, 512), (512, 512))


def conv(size: int, pairing: Pairing) -> Workload:
    return _qlinear("QLinearConv", pairing, (size, 64, 56, 56), (64, 64, 3, 3), pads=[1] * 4)


def depthwise(size: int, pairing: Pairing) -> Workload:
    return _qlinear("QLinearConv", pairing, (size, 32, 112, 112), (32, 1, 3, 3), pads=[1] * 4, group=32)


def mobilenet_v2(size: int, pairing: Pairing) -> Workload:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        mobilenet.write_quantized(path, "qlinear", activations=pairing[0])
        model = onnx.load(path)
    for tensor in model.graph.initializer:  # The tool writes per-channel weights and their zero points only as int8.
        if pairing[1] == "uint8" and tensor.data_type == onnx.TensorProto.INT8:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).view(np.uint8) ^ 128, tensor.name))
    del model.graph.value_info[:]
    for end in (model.graph.input[0], model.graph.output[0]):
        end.type.tensor_type.shape.dim[0].dim_value = size
    inputs = {mobilenet.INPUT: np.concatenate(mobilenet.images(6, size))}
    live = size * MOBILENET_LIVE_BYTES
    return Workload(model.SerializeToString(), inputs, [mobilenet.OUTPUT], live_bytes=live, note=" x ".join(pairing))


def lstm_products(batch: int, pairing: Pairing) -> Workload:
    """The three matrix products of the QUANTIZED_LSTM workload: input, recurrent and projection."""
    random = np.random.default_rng(7)
    shapes = [(512, 4096), (512, 4096), (1024, 512)]
    nodes = [helper.make_node("MatMulInteger", [f"x{k}", f"w{k}"], [f"y{k}"]) for k in range(3)]
    inputs = {f"x{k}": integers(random, pairing[0], batch, shape[0]) for k, shape in enumerate(shapes)}
    weights = {f"w{k}": integers(random, pairing[1], *shape) for k, shape in enumerate(shapes)}
    return _workload(nodes, inputs, weights, " x ".join(pairing))
