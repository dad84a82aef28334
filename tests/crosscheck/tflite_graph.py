"""Writes .tflite files with LiteRT's own schema, so that nothing of qref's reader is taken on trust."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = Sequence[int]


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: Shape
    type: str
    scale: float  # The largest, if each channel has one.
    zero_point: int

    @property
    def name(self) -> str:
        return f"t{self.index}"

    @property
    def span(self) -> float:
        """The width of the real range that it can hold."""
        return self.scale * (1 << np.iinfo(self.type).bits)


def options(table: str, **fields: Any) -> Any:
    """options("Add", fusedActivationFunction=1) is an AddOptions."""
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        getattr(made, name)  # A misspelt field would otherwise be dropped in silence.
        setattr(made, name, value)
    return made


class AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The schema wants data on a multiple of 16 bytes, but its Python writer does not see to that."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(16, self.data.size)
        return super().Pack(builder)


class Graph:
    """One subgraph. Its inputs are those that `input` made, and its outputs those that are put in `outputs`."""

    def __init__(self) -> None:
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []
        self.start: Graph | None = None  # Subgraph 1, for CALL_ONCE.
        self._tensors: list[Any] = []
        self._data: dict[int, Array] = {}
        self._operators: list[tuple[str, Any]] = []

    def tensor(
        self,
        shape: Shape,
        type: str,
        scale: ArrayLike = (),
        zero_point: int = 0,
        *,
        axis: int = 0,
        is_variable: bool = False,
    ) -> Tensor:
        scales = np.atleast_1d(np.asarray(scale, np.float32))
        tensor = Tensor(len(self._tensors), shape, type, float(scales.max(initial=0)), zero_point)
        entry = schema.TensorT()
        entry.name = tensor.name
        entry.shape = list(shape)
        entry.type = getattr(schema.TensorType, type.upper())
        entry.isVariable = is_variable
        if scales.size > 0:
            entry.quantization = schema.QuantizationParametersT()
            entry.quantization.scale = scales.tolist()
            entry.quantization.zeroPoint = [zero_point] * scales.size
            entry.quantization.quantizedDimension = axis
        self._tensors.append(entry)
        return tensor

    def like(self, other: Tensor, shape: Shape) -> Tensor:
        return self.tensor(shape, other.type, other.scale, other.zero_point)

    def input(self, tensor: Tensor) -> Tensor:
        self.inputs.append(tensor)
        return tensor

    def constant(self, value: Array, scale: ArrayLike = (), zero_point: int = 0, *, axis: int = 0) -> Tensor:
        tensor = self.tensor(value.shape, value.dtype.name, scale, zero_point, axis=axis)
        self._data[tensor.index] = value
        return tensor

    def integers(self, *values: int) -> Tensor:
        return self.constant(np.array(values, np.int32))

    def add(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        output: Tensor,
        table: Any = None,
        intermediates: Sequence[Tensor] = (),
    ) -> Tensor:
        self.add_effect(name, inputs, table)
        operator = self._operators[-1][1]
        operator.outputs = [output.index]
        operator.intermediates = [tensor.index for tensor in intermediates]
        return output

    def add_effect(self, name: str, inputs: Sequence[Tensor | None], table: Any = None) -> None:
        """An operator with no output."""
        operator = schema.OperatorT()
        operator.inputs = [-1 if tensor is None else tensor.index for tensor in inputs]
        operator.outputs = []
        if table is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__.removesuffix("T"))
            operator.builtinOptions = table
        self._operators.append((name, operator))

    def serialize(self) -> bytes:
        model = schema.ModelT()
        model.version = 3
        model.buffers = [schema.BufferT()]
        model.operatorCodes = []
        model.subgraphs = [graph._write_into(model) for graph in (self, self.start) if graph is not None]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _write_into(self, model: Any) -> Any:
        for index, value in self._data.items():
            self._tensors[index].buffer = len(model.buffers)
            model.buffers.append(AlignedBuffer())
            model.buffers[-1].data = np.frombuffer(value.tobytes(), np.uint8)
        for name, operator in self._operators:
            code = schema.OperatorCodeT()
            code.builtinCode = getattr(schema.BuiltinOperator, name)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            operator.opcodeIndex = len(model.operatorCodes)
            model.operatorCodes.append(code)
        subgraph = schema.SubGraphT()
        subgraph.tensors = self._tensors
        subgraph.operators = [operator for _, operator in self._operators]
        subgraph.inputs = [tensor.index for tensor in self.inputs]
        subgraph.outputs = [tensor.index for tensor in self.outputs]
        return subgraph
