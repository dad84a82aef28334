"""TFLite's part of hostile.py. A table's keys are the slots of its fields in the schema."""

from array import array

from flatbuffer import flatbuffer

MANY = 100_000
HUGE = [1 << 20, 1 << 20]
CODES = {"TILE": 69, "ABS": 101, "IF": 118, "WHILE": 119, "BATCH_MATMUL": 126, "BROADCAST_TO": 130}
FLOAT32, INT32, BOOL = 0, 2, 6
Table = dict[int, object]


def ints(*numbers: int) -> "array[int]":
    return array("i", numbers)


def tensor(shape: list[int], element_type: int = FLOAT32, buffer: int = 0) -> Table:
    return {0: ints(*shape), 1: element_type, 2: buffer}


def operator(kind: str, inputs: list[int], output: int) -> Table:
    return {0: list(CODES).index(kind), 1: ints(*inputs), 2: ints(output)}


def graph(tensors: list[Table], *operators: Table) -> Table:
    """Its input is the first tensor, and its output the last."""
    return {0: tensors, 1: ints(0), 2: ints(len(tensors) - 1), 3: list(operators)}


def model(*graphs: Table, constant: bytes = b"") -> bytes:
    """Buffer 1 holds the constant."""
    codes = [{3: code} for code in CODES.values()]
    return flatbuffer({0: 3, 1: codes, 2: list(graphs), 4: [{}, {0: constant}]})


def hostile_tflite_models() -> dict[str, tuple[bytes, str]]:
    memory = "past the memory limit"
    one, flag, pair = tensor([1, 1]), tensor([1], BOOL), tensor([2], INT32, 1)
    absolute = operator("ABS", [0], 1)
    no_entries = {0: 1, 2: 1, 3: {0: ints(0, 0)}, 4: 1, 5: {0: ints()}}
    sparse = {**tensor([1, 2**31 - 1], buffer=1), 6: {0: ints(0, 1), 2: [{1: 1}, no_entries]}}
    loop = {**operator("WHILE", [0], 1), 3: 93, 4: {0: 1, 1: 2}}
    branch = {**operator("IF", [0, 0], 1), 3: 92, 4: {0: 0, 1: 0}}
    true = tensor([1], BOOL, 1)
    square = [operator("BROADCAST_TO", [0, 1], 2), operator("BATCH_MATMUL", [2, 2], 3)]
    mebibyte = tensor([1 << 18], buffer=1)
    return {
        "2^40 elements, TFLite": (model(graph([tensor(HUGE)] * 2, absolute)), memory),
        "a Tile of 2^40, TFLite": (
            model(graph([one, pair, one], operator("TILE", [0, 1], 2)), constant=bytes(ints(*HUGE))),
            memory,
        ),
        "8 GiB of sparse zeros, TFLite": (
            model(graph([one, sparse, sparse, one], operator("ABS", [1], 3)), constant=bytes(4)),
            memory,
        ),
        "one MiB named 100,000 times, TFLite": (
            model(graph([one, *[mebibyte] * MANY, one], operator("ABS", [0], MANY + 1)), constant=bytes(1 << 20)),
            memory,
        ),
        "one graph named 10,000 times, TFLite": (
            model(*[graph([one] * 10_000, absolute)] * 10_000),
            "refers to its parts so often",
        ),
        "a graph that calls itself, TFLite": (model(graph([flag, flag], branch)), "itself"),
        "an endless loop, TFLite": (
            model(
                graph([one, one], loop),
                graph([one, true]),
                graph([one, one], absolute),
                constant=b"\1",
            ),
            "the loop may never end",
        ),
        "2^42 products, TFLite": (
            model(graph([one, pair, one, one], *square), constant=bytes(ints(16384, 16384))),
            "past the work limit",
        ),
    }
