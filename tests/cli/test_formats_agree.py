"""One computation, stated in each format that can express it, gives the same bits wherever their arithmetic agrees."""

import numpy as np
from device import Network
from formats import Nnapi, Onnx, Tosa, webnn

RANDOM = np.random.default_rng(3)
IMAGE = RANDOM.standard_normal((1, 5, 6, 3)).astype(np.float32)
NCHW = np.ascontiguousarray(IMAGE.transpose(0, 3, 1, 2))


def size2d(extent):
    return {"height": extent, "width": extent}


def in_nnapi(qref, kind, tensors, *scalars):
    model = Nnapi()
    inputs = [model.input(value) for value in tensors]
    model.add(kind, inputs + model.scalars(*scalars), model.output(tensors[0].dtype))
    return qref.evaluate(model.text(), model.values, "output0")


def in_onnx(qref, kind, x, *constants, **attributes):
    model = Onnx()
    return qref.evaluate(model.add(kind, [model.input("x", x), *constants], "y", **attributes).text(), {"x": x}, "y")


def in_tosa(qref, kind, tensors, shape, *attribute_type, **attribute):
    model = Tosa()
    names = [model.input(f"x{k}", value) for k, value in enumerate(tensors)]
    model.add(kind, names, ("y", tensors[0].dtype, shape), *attribute_type, **attribute)
    return qref.evaluate(model.text(), model.values, "y")


def in_webnn(qref, member, inputs, shape, dtype=np.float32, **fields):
    return qref.evaluate(webnn(member, inputs, dtype, shape, **fields), inputs, "y")


def check_same_bits(expected, *results):
    """`expected` is NumPy's, in binary64."""
    assert np.allclose(results[0], expected, rtol=1e-6, atol=0)
    assert len({(result.dtype, result.shape, np.ascontiguousarray(result).tobytes()) for result in results}) == 1


def test_convolution(qref):
    w = RANDOM.standard_normal((4, 3, 3, 3)).astype(np.float32)
    bias = RANDOM.standard_normal(4).astype(np.float32)
    padded = np.pad(IMAGE.astype(float), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    shape, one = (1, 5, 6, 4), size2d(1)
    geometry = {"padding": {"beginning": one, "ending": one}, "strides": one, "dilations": one, "groups": 1}
    check_same_bits(
        np.einsum("nyxchw,ohwc->nyxo", windows, w) + bias,
        in_nnapi(qref, "CONV_2D", [IMAGE, w, bias], 1, 1, 1, 0),
        in_onnx(qref, "Conv", NCHW, w.transpose(0, 3, 1, 2), bias, pads=[1] * 4).transpose(0, 2, 3, 1),
        in_tosa(qref, "CONV2D", [IMAGE, w, bias], shape, "Conv", pad=[1] * 4, stride=[1, 1], dilation=[1, 1]),
        in_webnn(qref, "conv2d", {"input": IMAGE, "filter": w, "bias": bias}, shape, **geometry),
    )


def test_average_pool(qref):
    shape, one = (1, 3, 4, 3), size2d(1)
    window = {"kernel": [3, 3], "stride": [1, 1], "pad": [0] * 4, "accum_dtype": "FP32"}
    check_same_bits(
        np.lib.stride_tricks.sliding_window_view(IMAGE.astype(float), (3, 3), axis=(1, 2)).mean(axis=(4, 5)),
        in_nnapi(qref, "AVERAGE_POOL_2D", [IMAGE], 2, 1, 1, 3, 3, 0),
        in_onnx(qref, "AveragePool", NCHW, kernel_shape=[3, 3]).transpose(0, 2, 3, 1),
        in_tosa(qref, "AVG_POOL2D", [IMAGE], shape, "Pool", **window),
        in_webnn(qref, "pool2d", {"input": IMAGE}, shape, window_dimensions=size2d(3), strides=one, dilations=one),
    )


def test_matrix_product(qref):
    a, b = IMAGE[0], RANDOM.standard_normal((5, 3, 7)).astype(np.float32)
    check_same_bits(
        a.astype(float) @ b,
        in_onnx(qref, "MatMul", a, b),
        in_tosa(qref, "MATMUL", [a, b], (5, 6, 7), "MatMul"),
        in_webnn(qref, "matmul", {"a": a, "b": b}, (5, 6, 7)),
    )


def test_sigmoid(qref):
    check_same_bits(
        1 / (1 + np.exp(-IMAGE.astype(float))),
        in_nnapi(qref, "LOGISTIC", [IMAGE]),
        in_onnx(qref, "Sigmoid", IMAGE),
        in_tosa(qref, "SIGMOID", [IMAGE], IMAGE.shape),
        in_webnn(qref, "sigmoid", {"input": IMAGE}, IMAGE.shape),
    )


def test_softmax(qref):
    powers = np.exp(IMAGE.astype(float))
    check_same_bits(
        powers / powers.sum(axis=3, keepdims=True),
        in_nnapi(qref, "SOFTMAX", [IMAGE], 1.0),
        in_onnx(qref, "Softmax", IMAGE),
        in_webnn(qref, "softmax", {"input": IMAGE}, IMAGE.shape, axis=3),
    )


def test_tile(qref):
    multiples, shape = [2, 1, 3, 2], (2, 5, 18, 6)
    check_same_bits(
        np.tile(IMAGE, multiples),
        in_nnapi(qref, "TILE", [IMAGE, np.array(multiples, np.int32)]),
        in_onnx(qref, "Tile", IMAGE, np.array(multiples, np.int64)),
        in_tosa(qref, "TILE", [IMAGE], shape, "Tile", multiples=multiples),
        in_webnn(qref, "tile", {"input": IMAGE}, shape, repetitions=multiples),
    )


def test_quantizer(qref):
    x, scale, zero = np.arange(-9, 9, dtype=np.float32) / 4, np.array([0.5], np.float32), np.array([3], np.int8)
    check_same_bits(
        np.rint(x * 2) + 3,
        in_onnx(qref, "QuantizeLinear", x, scale, zero),
        in_webnn(qref, "quantize_linear", {"input": x, "scale": scale, "zero_point": zero}, x.shape, np.int8),
    )


def test_quantized_network(qref):
    """NNAPI and TOSA both round twice, and ONNX does when told to. Its tensors are the uint8 forms of theirs."""
    nnapi, tosa, onnx = Network("nnapi"), Network("tosa"), Network("onnx")
    unsigned = {"x": onnx.in_layout((nnapi.x.astype(int) + 128).astype(np.uint8))}
    in_unsigned = qref.evaluate(onnx.text, unsigned, "y", "--arithmetic", "rounding=double")
    check_same_bits(
        nnapi.run()["output0"],
        qref.evaluate(nnapi.text, nnapi.inputs, "output0"),
        qref.evaluate(tosa.text, tosa.inputs, "y"),
        (in_unsigned.astype(int) - 128).astype(np.int8).transpose(0, 2, 3, 1),
    )
