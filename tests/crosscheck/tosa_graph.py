"""A TOSA 1.0 graph as plain data that a case can build and then damage. Arm's serializer writes the files."""

import importlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

arm: Any = importlib.import_module("tosa_tools.tosa_serializer")  # It has no type annotations.

Array = NDArray[Any]
Shape = list[int]

FLOAT_TYPES: dict[str, Any] = {
    "FP32": np.float32,
    "FP16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "FP8E4M3": ml_dtypes.float8_e4m3fn,
    "FP8E5M2": ml_dtypes.float8_e5m2,
}
NUMPY_TYPES: dict[str, Any] = FLOAT_TYPES | {
    "BOOL": np.bool_,
    "INT4": np.int8,
    "INT8": np.int8,
    "INT16": np.int16,
    "INT32": np.int32,
    "INT48": np.int64,
    "SHAPE": np.int64,
}


def float_limits(dtype: str) -> Any:
    finfo: Any = ml_dtypes.finfo
    return finfo(FLOAT_TYPES[dtype])


def convert(values: Any, dtype: str) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(NUMPY_TYPES[dtype])


@dataclass
class Tensor:
    name: str
    dtype: str
    shape: Shape
    values: Array | None = None
    is_variable: bool = False


@dataclass
class Operator:
    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    attributes: list[Any]


@dataclass
class Block:
    name: str = "main"
    tensors: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)

    def tensor(self, dtype: str, shape: Shape, values: Any = None) -> Tensor:
        data = None if values is None else convert(values, dtype).reshape(shape)
        self.tensors.append(Tensor(f"{self.name}_{len(self.tensors)}", dtype, list(shape), data))
        return self.tensors[-1]

    def input(self, dtype: str, shape: Shape, values: Any = None) -> Tensor:
        self.inputs.append(self.tensor(dtype, shape, values))
        return self.inputs[-1]

    def constant(self, dtype: str, values: Any) -> Tensor:
        result = self.tensor(dtype, list(np.shape(values)), values)
        self.operators.append(Operator("CONST_SHAPE" if dtype == "SHAPE" else "CONST", [], [result], []))
        return result

    def add(self, name: str, inputs: list[Tensor], dtype: str, shape: Shape, *attributes: Any) -> Tensor:
        result = self.tensor(dtype, shape)
        self.operators.append(Operator(name, inputs, [result], list(attributes)))
        return result


def serialize(blocks: list[Block], minor_version: int) -> Any:
    """Each block gets a region of its name."""
    writer = arm.TosaSerializer("", targetMinor=minor_version, targetDraft=minor_version > 0)
    for block in blocks:
        if block.name != "main":
            writer.startRegion(block.name)
            writer.currRegion.addBasicBlock(block.name)
        target = writer.currRegion.currBasicBlock
        for tensor in block.tensors:
            data = None if any(tensor is given for given in block.inputs) else tensor.values
            if tensor.dtype == "SHAPE":
                target.addShape(tensor.name, tensor.shape[0], data)
            else:
                state = {"variable": True, "variable_name": tensor.name} if tensor.is_variable else {}
                target.addTensor(tensor.name, tensor.shape, getattr(arm.DType, tensor.dtype), data, **state)
        for operator in block.operators:
            code = getattr(arm.Op, operator.name)
            attribute = arm.TosaSerializerAttribute()
            attribute.setAttribute(code, *operator.attributes)
            target.addOperator(code, [t.name for t in operator.inputs], [t.name for t in operator.outputs], attribute)
        for tensor in block.inputs:
            target.addInput(tensor.name)
        for tensor in block.outputs:
            target.addOutput(tensor.name)
    return writer


def write_test(folder: Path, blocks: list[Block], minor_version: int, json_schema: Path | None) -> None:
    """Writes the model, its inputs and desc.json. With a schema the model is JSON, and otherwise binary."""
    writer = serialize(blocks, minor_version)
    model = "model.json" if json_schema else "model.tosa"
    if json_schema:
        writer.loadFileSchema(str(json_schema))
        writer.saveFileJson(str(folder / model))
    else:
        (folder / model).write_bytes(writer.serialize())
    main = blocks[0]
    for tensor in main.inputs:
        values = np.asarray(tensor.values)
        np.save(folder / f"{tensor.name}.npy", values.view(np.uint8) if tensor.dtype == "FP8E5M2" else values)
    description = {
        "tosa_file": model,
        "ifm_name": [tensor.name for tensor in main.inputs],
        "ifm_file": [f"{tensor.name}.npy" for tensor in main.inputs],
        "ofm_name": [tensor.name for tensor in main.outputs],
        "ofm_file": [f"{tensor.name}.npy" for tensor in main.outputs],
    }
    (folder / "desc.json").write_text(json.dumps(description))
