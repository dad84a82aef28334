"""Element types, layouts, and who owns which memory."""

import gc
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest

import qref

# ONNX's name, the array's type, a bit pattern, and the value that the type's definition gives it.
NARROW = [
    ("bfloat16", ml_dtypes.bfloat16, 0xBFC0, -1.5),  # 1 01111111 1000000
    ("float8e4m3fn", ml_dtypes.float8_e4m3fn, 0xBC, -1.5),  # 1 0111 100, bias 7
    ("float8e4m3fnuz", ml_dtypes.float8_e4m3fnuz, 0xBC, -0.75),  # bias 8
    ("float8e5m2", ml_dtypes.float8_e5m2, 0xBE, -1.5),  # 1 01111 10, bias 15
    ("float8e5m2fnuz", ml_dtypes.float8_e5m2fnuz, 0xBE, -0.75),  # bias 16
    ("float8e8m0", ml_dtypes.float8_e8m0fnu, 0x81, 4),  # bias 127
    ("float4e2m1", ml_dtypes.float4_e2m1fn, 0xB, -1.5),  # 1 01 1, bias 1
    ("int4", ml_dtypes.int4, 0xD, -3),
    ("uint4", ml_dtypes.uint4, 0xD, 13),
    ("int2", ml_dtypes.int2, 0x2, -2),
    ("uint2", ml_dtypes.uint2, 0x2, 2),
]


def patterns(dtype, bits):
    return np.array([bits], f"u{np.dtype(dtype).itemsize}")


@pytest.fixture
def to_float(onnx_model):
    return lambda name: onnx_model(f"({name}[1] x) => (float[1] y) {{ y = Cast<to = 1>(x) }}")


@pytest.fixture
def negate(onnx_model):
    return onnx_model("(int32[M, N] x) => (int32[M, N] y) { y = Neg(x) }")


@pytest.mark.parametrize("name, dtype, bits, value", NARROW)
def test_narrow_types_come_and_go_as_ml_dtypes(name, dtype, bits, value, to_float, onnx_model):
    model = to_float(name)
    assert model.inputs[0].dtype == dtype
    assert model.run([patterns(dtype, bits).view(dtype)])["y"] == value
    assert model.run([patterns(dtype, bits)], raw_bits=True)["y"] == value
    assert model.run([patterns(dtype, bits).view(f"V{np.dtype(dtype).itemsize}")], raw_bits=True)["y"] == value

    back = onnx_model(f"(float[1] x, {name}[1] like) => ({name}[1] y) {{ y = CastLike(x, like) }}")
    y = back.run([[value], [value]])["y"]
    assert (y.dtype, y.tobytes()) == (dtype, patterns(dtype, bits).tobytes())


@pytest.mark.parametrize("given", [np.uint16, np.int16, "V2"])
def test_raw_bits_are_refused_unless_asked_for(given, to_float):
    with pytest.raises(qref.UsageError, match="raw_bits=True"):
        to_float("bfloat16").run([np.array([0x3F80], np.uint16).view(given)])


def test_a_pattern_must_fit_its_type(to_float):
    with pytest.raises(qref.UsageError, match="cannot hold"):
        to_float("int4").run([np.array([0xD], np.uint8)])
    for name in "int4", "float4e2m1":
        with pytest.raises(qref.UsageError, match=name):
            to_float(name).run([np.array([0x1D], np.uint8)], raw_bits=True)


def test_an_array_is_converted_only_exactly_but_a_list_is_rounded(to_float):
    assert to_float("bfloat16").run([np.array([1.5])])["y"] == 1.5
    with pytest.raises(qref.UsageError, match="cannot hold exactly"):
        to_float("float").run([np.array([0.1])])
    assert to_float("float").run([[0.1]])["y"] == np.float32(0.1)
    assert to_float("float").run([[-np.inf]])["y"] == -np.inf
    assert np.isnan(to_float("float").run([[np.nan]])["y"])
    assert to_float("bool").run([[True]])["y"] == 1


@pytest.mark.parametrize(
    "name",
    ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float", "double"],
)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_plain_types_keep_their_bits(name, shape, onnx_model):
    declared = name + (str(list(shape)) if shape else "")
    model = onnx_model(f"({declared} x) => ({declared} y) {{ y = Identity(x) }}")
    x = np.random.default_rng(1).integers(-100, 100, shape).astype({"float": "float32"}.get(name, name))
    y = model.run([x[()]])["y"]  # With no axes, this is a NumPy scalar.
    assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, shape, x.tobytes())


GRID = np.arange(12, dtype=np.int32).reshape(3, 4)


@pytest.mark.parametrize(
    "x",
    [
        GRID.T,
        GRID[::-1, ::2],
        GRID.astype(GRID.dtype.newbyteorder()),
        np.broadcast_to(GRID[0], (3, 4)),
        np.frombuffer(b"\0" + GRID.tobytes(), np.int32, offset=1).reshape(3, 4),
        memoryview(GRID),
    ],
    ids=["transposed", "strided", "swapped", "broadcast", "unaligned", "buffer"],
)
def test_any_layout_is_read_by_value(x, negate):
    assert negate.run([x])["y"].tolist() == (-np.asarray(x)).tolist()


def test_neither_input_nor_output_is_copied(negate):
    x = np.ones((1024, 1024), np.int32)
    tracemalloc.start()  # It sees NumPy's allocations, and not the library's.
    results = negate.run([x], intermediates="x")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8
    assert np.shares_memory(results["x"], x)


def test_an_input_lives_as_long_as_it_is_bound(negate):
    interpreter = qref.Interpreter(negate)
    x = GRID.copy()
    watcher = weakref.ref(x)
    interpreter.run([x])
    del x
    assert watcher() is not None
    interpreter.run([GRID])
    assert watcher() is None


def test_outputs_outlive_all_else_and_cannot_change(onnx_model):
    graph = "(int32[3, 4] x) => (int32[3, 4] y, int32[3, 4] same, int32 c) <int32 c = {7}> {"
    interpreter = qref.Interpreter(onnx_model(graph + "y = Neg(x) same = Identity(x) }"))
    x = GRID.copy()
    results = interpreter.run([x])
    x[:] = 0
    interpreter.run([x])
    del interpreter
    gc.collect()
    assert [array.tolist() for array in results.values()] == [(-GRID).tolist(), GRID.tolist(), 7]
    for array in results.values():
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True
