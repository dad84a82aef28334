"""Small .tflite files."""

import numpy as np
from flatbuffer import flatbuffer

TENSOR_TYPES = {"float32": 0, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7, "int8": 9}

# Each operator's number, and that of its table of options.
OPERATORS = {
    "ADD": (0, 11),
    "AVERAGE_POOL_2D": (1, 5),
    "CONV_2D": (3, 1),
    "DEPTHWISE_CONV_2D": (4, 2),
    "DEQUANTIZE": (6, 0),
    "FULLY_CONNECTED": (9, 8),
    "MAX_POOL_2D": (17, 5),
    "MUL": (18, 21),
    "RESIZE_BILINEAR": (23, 15),
    "MEAN": (40, 27),
    "SUB": (41, 28),
    "TRANSPOSE_CONV": (67, 49),
    "SUM": (74, 27),
    "SQUARED_DIFFERENCE": (99, 0),
    "QUANTIZE": (114, 0),
    "BATCH_MATMUL": (126, 101),
}


class Tflite:
    def __init__(self):
        self.tensors, self.buffers, self.operators = [], [{}], []
        self.inputs, self.outputs, self.values = [], [], {}

    def tensor(self, name, dtype, shape, scale, zero, buffer=0):
        fields = {0: np.int32(list(shape)), 1: TENSOR_TYPES[np.dtype(dtype).name], 2: buffer, 3: name.encode()}
        self.tensors.append({**fields, 4: {2: np.float32([scale]), 3: np.int64([zero])}} if scale else fields)
        return len(self.tensors) - 1

    def input(self, value, scale=0, zero=0):
        name = f"x{len(self.inputs)}"
        self.values[name] = np.ascontiguousarray(value)
        self.inputs.append(self.tensor(name, value.dtype, value.shape, scale, zero))
        return self.inputs[-1]

    def constant(self, value, scale=0, zero=0):
        self.buffers.append({0: value.tobytes()})
        return self.tensor("", value.dtype, value.shape, scale, zero, len(self.buffers) - 1)

    def add(self, kind, inputs, dtype, scale=0, zero=0, options=()):
        """`options` are the first fields of its table. The result is the model's next output, y0, y1 and so on."""
        self.outputs.append(self.tensor(f"y{len(self.outputs)}", dtype, [], scale, zero))
        operator = {0: list(OPERATORS).index(kind), 1: np.int32(inputs), 2: np.int32(self.outputs[-1:])}
        self.operators.append({**operator, 3: OPERATORS[kind][1], 4: dict(enumerate(options))} if options else operator)
        return self.outputs[-1]

    def bytes(self):
        graph = {0: self.tensors, 1: np.int32(self.inputs), 2: np.int32(self.outputs), 3: self.operators}
        return flatbuffer({0: 3, 1: [{3: code} for code, _ in OPERATORS.values()], 2: [graph], 4: self.buffers})
