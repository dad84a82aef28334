"""Small models that ask for far more than a machine has, each with a phrase that its refusal must hold."""

import json

from hostile_tflite import hostile_tflite_models

DEPTH = 100_000
HUGE = [1 << 20, 1 << 20]


def onnx(graph: str) -> bytes:
    return f"ir_version: 10 opset_import {{ version: 21 }} graph {{ {graph} output {{ name: 'y' }} }}".encode()


def onnx_input(shape: list[int], element_type: int = 3) -> str:
    dims = " ".join(f"dim {{ dim_value: {extent} }}" for extent in shape)
    return f"input {{ name: 'x' type {{ tensor_type {{ elem_type: {element_type} shape {{ {dims} }} }} }} }}"


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested_binary_onnx() -> bytes:
    """A graph's node (field 1) has an attribute (5) that holds a graph (6), and so on."""
    heads, size = [], 0
    for field in [6, 5, 1] * DEPTH + [7]:
        heads.append(bytes([field << 3 | 2]) + varint(size))
        size += len(heads[-1])
    return b"\x08\x0a" + b"".join(reversed(heads))


def nnapi(operands: list[str], operation: str) -> bytes:
    listed = " ".join(f"operand {{ {each} }}" for each in operands)
    return f"""model {{ main {{ operands {{ {listed} }} operations {{ operation {{ {operation} }} }}
        input_indexes {{ index: 0 }} output_indexes {{ index: {len(operands) - 1} }} }} }}""".encode()


def nnapi_floats(shape: list[int], lifetime: str) -> str:
    return f"type: TENSOR_FLOAT32 dimensions {{ dimension: {shape} }} lifetime: SUBGRAPH_{lifetime}"


def tosa(operator: dict[str, object], x: list[int], y: list[int]) -> bytes:
    block = {
        "name": "main",
        "operators": [{**operator, "inputs": ["x"], "outputs": ["y"]}],
        "tensors": [{"name": "x", "shape": x, "type": "INT32"}, {"name": "y", "shape": y, "type": "INT32"}],
        "inputs": ["x"],
        "outputs": ["y"],
    }
    version = {"_major": 0, "_minor": 80, "_patch": 0, "_draft": False}
    return json.dumps({"version": version, "regions": [{"name": "main", "blocks": [block]}]}).encode()


def webnn(shape: list[int]) -> bytes:
    extents = " ".join(f"values {{ value: {extent} }}" for extent in shape)
    operands = " ".join(
        f"""values {{ value {{ new {{ m_kind: Operand_Kind_k{kind} m_name: '{kind}' m_descriptor {{ new {{
        m_data_type: MojoLPM_DataType_kFloat32 m_shape {{ {extents} }} }} }} }} }} }}"""
        for kind in ["Input", "Output"]
    )
    return f"""seed_for_input_data: 1 actions {{ device: MojoLPM_Device_kCpu create_graph {{ graph_info {{ new {{
        m_operands {{ {operands} }}
        m_input_operands {{ values {{ value {{ new {{ m_id: 0 }} }} }} }}
        m_output_operands {{ values {{ value {{ new {{ m_id: 1 }} }} }} }}
        m_operations {{ values {{ value {{ new {{ m_gelu {{ new {{
          m_input_operand_id {{ new {{ m_id: 0 }} }} m_output_operand_id {{ new {{ m_id: 1 }} }} }} }} }} }} }} }}
        }} }} }} }}""".encode()


def onnx_text(graph: str, functions: str = "") -> bytes:
    return f'<ir_version: 10, opset_import: ["" : 21, "local" : 1]> {graph} {functions}'.encode()


def onnx_function(name: str, body: str) -> str:
    return f'<domain: "local", opset_import: ["" : 21, "local" : 1]> {name} (a) => (b) {{ {body} }}'


def doubling_functions(count: int) -> bytes:
    """Each calls the one before it twice."""
    functions = [onnx_function(f"f{k + 1}", f"t = local.f{k}(a) b = local.f{k}(t)") for k in range(count)]
    main = f"main (float[1] x) => (float[1] y) {{ y = local.f{count}(x) }}"
    return onnx_text(main, onnx_function("f0", "b = Abs(a)") + "".join(functions))


def hostile_models() -> dict[str, tuple[bytes, str]]:
    memory = "past the memory limit"
    tile: dict[str, object] = {"op": "TILE", "attribute_type": "TileAttribute", "attribute": {"multiples": HUGE}}
    call = "main (float[1] x) => (float[1] y) { y = local.f(x) }"
    return {
        **hostile_tflite_models(),
        "a function that calls itself, ONNX": (onnx_text(call, onnx_function("f", "b = local.f(a)")), "itself"),
        "2^60 calls, ONNX": (doubling_functions(60), "functions expand to more than"),
        "nesting, ONNX's own syntax": (
            onnx_text("g () => (y) { y = If(c) <then_branch = " * DEPTH),
            "nest deeper than",
        ),
        "nesting, ONNX JSON": (
            b'{"irVersion": 10, "graph": ' + b'{"node": [{"attribute": [{"g": ' * DEPTH,
            "nested more deeply",
        ),
        "2^40 elements, ONNX": (onnx(onnx_input(HUGE) + "node { op_type: 'Abs' input: 'x' output: 'y' }"), memory),
        "2^40 elements, NNAPI": (
            nnapi(
                [nnapi_floats(HUGE, "INPUT"), nnapi_floats(HUGE, "OUTPUT")],
                "type: ABS inputs { index: 0 } outputs { index: 1 }",
            ),
            memory,
        ),
        "2^40 elements, TOSA": (tosa({"op": "ABS"}, HUGE, HUGE), memory),
        "2^40 elements, WebNN": (webnn(HUGE), memory),
        "a Tile of 2^40, ONNX": (
            onnx(
                onnx_input([1, 1])
                + f"initializer {{ name: 'n' data_type: 7 dims: 2 int64_data: {HUGE} }}"
                + "node { op_type: 'Tile' input: ['x', 'n'] output: 'y' }"
            ),
            memory,
        ),
        "a Tile of 2^40, TOSA": (tosa(tile, [1, 1], HUGE), memory),
        "nesting, ONNX text": (onnx("node { attribute { g { " * DEPTH + "} } }" * DEPTH), "nest deeper than"),
        "nesting, ONNX binary": (nested_binary_onnx(), "nest deeper than"),
        "nesting, TOSA JSON": (
            b'{"regions": ' + b"[" * DEPTH + b"]" * DEPTH + b", " + tosa(tile, [], [])[1:],
            "found [",
        ),
        "an endless loop": (
            onnx(
                onnx_input([1])
                + """node { op_type: 'Loop' input: ['', '', 'x'] output: 'y' attribute { name: 'body' type: GRAPH g {
                input { name: 'i' } input { name: 'go' } input { name: 'a' }
                node { op_type: 'Abs' input: 'a' output: 'b' } output { name: 'go' } output { name: 'b' } } } }"""
            ),
            "the loop may never end",
        ),
        "2^42 products": (
            onnx(
                onnx_input([1], element_type=1)
                + "initializer { name: 'n' data_type: 7 dims: 2 int64_data: [16384, 16384] }"
                + "node { op_type: 'Expand' input: ['x', 'n'] output: 'a' }"
                + "node { op_type: 'MatMul' input: ['a', 'a'] output: 'y' }"
            ),
            "past the work limit",
        ),
        "4 GiB, which is within the limits": (
            onnx(
                onnx_input([1])
                + "initializer { name: 'n' data_type: 7 dims: 2 int64_data: [65536, 65536] }"
                + "node { op_type: 'Expand' input: ['x', 'n'] output: 'y' }"
            ),
            "out of memory",
        ),
    }
