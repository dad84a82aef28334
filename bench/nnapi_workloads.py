"""The NNAPI workload."""

import struct

import numpy as np
from workload import Array, Workload, integers

_INPUTS, _UNITS, _OUTPUTS = 512, 1024, 512
_STATE_INPUTS = (0, 18, 19)  # The positions of the input and of the two previous states.


def quantized_lstm(batch: int) -> Workload:
    """One step of QUANTIZED_LSTM with layer norm and projection."""
    random = np.random.default_rng(12)
    operands: list[str] = []
    data: dict[int, Array] = {}

    def tensor(kind: str, scale: float, shape: tuple[int, ...], lifetime: str) -> None:
        extents = " ".join(f"dimension: {extent}" for extent in shape)
        operands.append(f"type: TENSOR_{kind} dimensions {{ {extents} }} scale: {scale} lifetime: {lifetime}")

    def given(kind: str, scale: float, values: Array) -> None:
        data[len(operands)] = values
        tensor(kind, scale, values.shape, "SUBGRAPH_INPUT")

    def scalar(kind: str, value: float) -> None:
        bits = struct.unpack("<I", struct.pack("<f", value))[0]
        operands.append(f"type: {kind} lifetime: CONSTANT_COPY data {{ scalar: {bits} }}")

    activation, cell = ("QUANT8_ASYMM_SIGNED", 2**-7), ("QUANT16_SYMM", 2**-11)
    given(*activation, integers(random, "int8", batch, _INPUTS))
    for depth in [_INPUTS] * 4 + [_OUTPUTS] * 4:
        given("QUANT8_SYMM", 0.0007, integers(random, "int8", _UNITS, depth))
    for _ in range(3):  # No peepholes.
        tensor("QUANT16_SYMM", 1, (0,), "NO_VALUE")
    for _ in range(4):
        given("INT32", 0, random.integers(-(2**22), 2**22, _UNITS, np.int32))
    given("QUANT8_SYMM", 0.0007, integers(random, "int8", _OUTPUTS, _UNITS))
    given("INT32", 0, random.integers(-5000, 5000, _OUTPUTS, np.int32))
    given(*activation, integers(random, "int8", batch, _OUTPUTS))
    given(*cell, random.integers(-4000, 4000, (batch, _UNITS), np.int16))
    for _ in range(4):
        given("QUANT16_SYMM", 2**-14, random.integers(8000, 24000, _UNITS, np.int16))
    for value in [0, 0, 0.0003, 0.0003, 0.0003, 0.0003]:  # No clips, and the gates' scales.
        scalar("FLOAT32", value)
    scalar("INT32", 0)
    scalar("FLOAT32", 0.007)
    count = len(operands)
    for kind, width in ((activation, _OUTPUTS), (cell, _UNITS), (activation, _OUTPUTS)):
        tensor(*kind, (batch, width), "SUBGRAPH_OUTPUT")

    def indexes(field: str, positions: list[int]) -> str:
        return f"{field} {{ index: {positions} }}"

    results = list(range(count, count + 3))
    model = f"""model {{ main {{
        operands {{ {" ".join(f"operand {{ {operand} }}" for operand in operands)} }}
        operations {{ operation {{
            type: QUANTIZED_LSTM {indexes("inputs", list(range(count)))} {indexes("outputs", results)}
        }} }}
        {indexes("input_indexes", list(data))} {indexes("output_indexes", results)}
    }} }}"""
    named = {f"input{k}": item for k, item in enumerate(data.items())}
    inputs = {name: values for name, (position, values) in named.items() if position in _STATE_INPUTS}
    constants = {name: values for name, (_, values) in named.items() if name not in inputs}
    return Workload(model.encode(), inputs, ["output0", "output1", "output2"], constants)
