"""python dump.py MODEL FOLDER: runs LiteRT's default interpreter on random inputs, and dumps it for `qref diff`."""

import json
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

model, folder = Path(sys.argv[1]).read_bytes(), Path(sys.argv[2])

# Without this option LiteRT uses a tensor's memory again, and what it then gives for that tensor is another's.
interpreter = Interpreter(model_content=model, experimental_preserve_all_tensors=True)
interpreter.allocate_tensors()
random = np.random.default_rng(0)
for tensor in interpreter.get_input_details():
    interpreter.set_tensor(tensor["index"], random.integers(-128, 128, tensor["shape"]).astype(tensor["dtype"]))
interpreter.invoke()

# The file's own list of tensors is used, as the interpreter's also has its kernels' scratch space.
file = schema.ModelT.InitFromPackedBuf(model, 0)
graph = file.subgraphs[0]
names = [(tensor.name or b"").decode() for tensor in graph.tensors]

# XNNPACK unpacks float16 and sparse weights into memory of its own, and leaves their tensors unwritten.
constants = {index for index, tensor in enumerate(graph.tensors) if file.buffers[tensor.buffer].data is not None}
results = []
for operator in graph.operators:
    outputs = [] if operator.outputs is None else list(operator.outputs)
    if operator.inputs is not None and len(operator.inputs) == 1 and operator.inputs[0] in constants:
        constants.update(outputs)
    else:
        results += outputs

# A name may be too long for a file, so a map says which tensor each file holds.
folder.mkdir(parents=True)
entries = []
for index in [*graph.inputs, *results]:
    if graph.tensors[index].type != schema.TensorType.RESOURCE:
        np.save(folder / f"{index}.npy", interpreter.get_tensor(index))
        is_named = names[index] and names.count(names[index]) == 1
        entries.append({"file": f"{index}.npy", "tensor": names[index] if is_named else f"tensor{index}"})
(folder / "map.json").write_text(json.dumps({"version": 1, "tensors": entries}))
