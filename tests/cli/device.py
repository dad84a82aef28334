"""A three-layer quantized network in three formats, and a device that runs it with arithmetic of its own.

Nothing here comes from qref: values are exact fractions, rounded by their definitions.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from formats import Nnapi, Onnx, Tosa

HALF = Fraction(1, 2)


def half_up(x):
    return math.floor(x + HALF)


def half_away(x):
    return half_up(x) if x >= 0 else -half_up(-x)


@dataclass
class Layer:
    weights: np.ndarray  # [O, H, W, I]
    bias: np.ndarray
    weight_scale: np.float32  # Every activation has scale 1, so this is the multiplier too.
    input_zero: int
    output_zero: int

    def fixed_point(self, bits=31):
        """m and s, where the multiplier is m / 2^s and m has this many bits."""
        fraction, exponent = math.frexp(self.weight_scale)
        return half_up(Fraction(fraction) * 2**bits), bits - exponent

    def exact(self, acc):
        return acc * Fraction(float(self.weight_scale))

    def twice(self, acc, second=half_away, bits=31):
        m, s = self.fixed_point(bits)
        return second(Fraction(half_up(Fraction(acc * m, 2**bits)), 2 ** (s - bits)))

    def float32(self, acc):
        return Fraction(float(np.float32(acc) * self.weight_scale))


# From a layer and an accumulator to a number of steps. Python's round() sends ties to even.
ROUNDINGS = {
    "twice": lambda layer, acc: layer.twice(acc),
    "float32": lambda layer, acc: round(layer.float32(acc)),
    "single": lambda layer, acc: half_up(layer.exact(acc)),
    "single to even": lambda layer, acc: round(layer.exact(acc)),
    "floor": lambda layer, acc: math.floor(layer.exact(acc)),
    "truncate": lambda layer, acc: math.trunc(layer.exact(acc)),
    "twice, both up": lambda layer, acc: layer.twice(acc, second=half_up),
    "16-bit multiplier": lambda layer, acc: layer.twice(acc, bits=15),
    "float32, ties away": lambda layer, acc: half_away(layer.float32(acc)),
    "zero point first": lambda layer, acc: round(layer.float32(acc) + layer.output_zero) - layer.output_zero,
}


def accumulate(layer, x, fault):
    """The sums of a convolution with no padding, [1, H, W, O]."""
    size = layer.weights.shape[1]
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int64), (size, size), axis=(1, 2))
    terms = windows.transpose(0, 1, 2, 4, 5, 3).reshape(*windows.shape[:3], 1, -1)
    weights = layer.weights.reshape(len(layer.weights), -1).astype(np.int64)
    products = terms * weights
    if fault == "pair sums":
        products = np.clip(products[..., 0::2] + products[..., 1::2], -32768, 32767)
    total = products.sum(axis=-1) - layer.input_zero * weights.sum(axis=-1) + layer.bias
    if fault == "wrap":
        return total.astype(np.int32).astype(np.int64)
    return np.clip(total, -(2**31), 2**31 - 1) if fault == "saturate" else total


class Network:
    """`fault` picks data for the middle layer on which that fault can show."""

    def __init__(self, format, fault=None):
        random = np.random.default_rng(5)
        self.format, size = format, 12
        self.dtype = np.uint8 if format == "onnx" else np.int8
        zeros = [z + (128 if format == "onnx" else 0) for z in (-3, 5, -7, 2)]
        self.x = random.integers(0, 256, (1, size, size, 4)).astype(self.dtype)
        self.layers = []
        for k, (kernel, channels, scale) in enumerate([(3, 4, 0.0417), (1, 8, 0.2113), (1, 8, 0.1931)]):
            reach, bias = 3, random.integers(-200, 200, 8)
            if k == 1 and fault in ("single to even", "float32, ties away", "zero point first"):
                scale = 0.125
            if k == 1 and fault == "16-bit multiplier":
                scale = 0.125 + 2**-19
            if k == 1 and fault == "pair sums":
                reach, scale = 127, 0.0031
            if k == 1 and fault in ("wrap", "saturate"):
                bias, scale = np.full(8, 2**31 - 50), 2.1e-8
            weights = random.integers(-reach, reach + 1, (8, kernel, kernel, channels)).astype(np.int8)
            self.layers.append(Layer(weights, bias.astype(np.int32), np.float32(scale), zeros[k], zeros[k + 1]))
        self.shape = (1, size - 2, size - 2, 8)
        self.accumulators = []
        # The model's text, its inputs, and for each layer its output's name and the operation that rounds it.
        self.text, self.inputs, self.names, self.operations = getattr(self, f"as_{format}")()

    def as_nnapi(self):
        model = Nnapi()
        x = model.input(self.x, 1, self.layers[0].input_zero)
        names = []
        for layer in self.layers:
            parameters = [model.input(layer.weights, layer.weight_scale), model.input(layer.bias, layer.weight_scale)]
            last = layer is self.layers[-1]
            y = (model.output if last else model.tensor)(np.int8, self.shape, 1, layer.output_zero)
            model.add("CONV_2D", [x, *parameters, *model.scalars(2, 1, 1, 0)], y)
            names.append("output0" if last else f"operand{y}")
            x = y
        return model.text(), model.values, names, [0, 1, 2]

    def as_tosa(self):
        model = Tosa()
        x = model.input("x", self.x)
        self.names, operations = ["layer/0", "layer/1", "y"], []
        for name, layer in zip(self.names, self.layers, strict=True):
            window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "input_zp": layer.input_zero}
            model.add("CONV2D", [x, layer.weights, layer.bias], (f"{name}/sum", np.int32, self.shape), "Conv", **window)
            m, s = layer.fixed_point()
            scaling = {"multiplier": [m], "shift": [s], "scale32": True, "double_round": True}
            model.add(
                "RESCALE",
                [f"{name}/sum"],
                (name, np.int8, self.shape),
                "Rescale",
                output_zp=layer.output_zero,
                **scaling,
            )
            operations.append(len(model.operators) - 1)
            x = name
        return model.text(), model.values, self.names, operations

    def as_onnx(self, qdq=False):
        model = Onnx()
        x = model.input("x", self.in_layout(self.x))
        names = ["layer/0", "layer/1", "y"]
        one = np.float32(1)
        for name, layer in zip(names, self.layers, strict=True):
            data = [x, one, np.uint8(layer.input_zero)]
            weights = [layer.weights.transpose(0, 3, 1, 2), layer.weight_scale, np.int8(0)]
            encoding = [one, np.uint8(layer.output_zero)]
            if qdq:
                parts = {"x": data, "w": weights, "b": [layer.bias, layer.weight_scale]}
                for role, operands in parts.items():
                    model.add("DequantizeLinear", operands, f"{name}/{role}")
                model.add("Conv", [f"{name}/{role}" for role in parts], f"{name}/real")
                model.add("QuantizeLinear", [f"{name}/real", *encoding], name)
            else:
                model.add("QLinearConv", [*data, *weights, *encoding, layer.bias], name)
            x = name
        return model.text(), model.values, names, [3, 8, 13] if qdq else [0, 1, 2]

    def in_layout(self, image):
        return np.ascontiguousarray(image.transpose(0, 3, 1, 2)) if self.format == "onnx" else image

    def run(self, faults=None, tamper=None):
        """Each layer's output by name. `faults` maps a layer to its fault; `tamper` changes the middle one's output."""
        x, outputs, self.accumulators = self.x, {}, []
        for k, layer in enumerate(self.layers):
            fault = (faults or {}).get(k)
            rounding = ROUNDINGS.get(fault, ROUNDINGS["float32" if self.format == "onnx" else "twice"])
            sums = accumulate(layer, x, fault)
            self.accumulators.append(self.in_layout(sums.astype(np.int32)))
            values, places = np.unique(sums, return_inverse=True)
            steps = np.array([rounding(layer, int(acc)) for acc in values])[places].reshape(sums.shape)
            limits = np.iinfo(self.dtype)
            x = np.clip(steps + layer.output_zero, limits.min, limits.max).astype(self.dtype)
            x = tamper(x) if tamper and k == 1 else x
            outputs[self.names[k]] = self.in_layout(x)
        return outputs

    def arguments(self, qref):
        Path("model").write_text(self.text)
        return ["model", *qref.inputs(self.inputs)]


def save(tensors, folder="device"):
    """As a device's tools would, with odd characters turned to underscores."""
    Path(folder).mkdir(exist_ok=True)
    for name, value in tensors.items():
        np.save(Path(folder, name.replace("/", "_") + ".npy"), value)
