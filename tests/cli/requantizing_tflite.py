"""TFLite's operators that accumulate or requantize, in the terms of requantizing_operators.py."""

import numpy as np
from arithmetic_model import Way, accumulated, added, averaged, f32, fixed_point, resized, rounded
from requantizing_operators import (
    A_ZERO,
    B_ZERO,
    REALS,
    SCALES,
    Y_ZERO,
    A,
    B,
    Operator,
    multiplied,
    products_for,
    quantizer,
)
from tflite_file import Tflite

S = Way("double")
W = Way("single", cut="16-bit")
BINARY64 = Way("binary64", rule="away")
VALID_STRIDE_1 = (1, 1, 1)
RELU6 = 3


class TfliteOperators(Tflite):
    def __init__(self, overflow):
        super().__init__()
        self.listed = []
        for product, scales in products_for(overflow):
            self.layers(product, scales)
        for scales in SCALES:
            self.wide_layer(scales)
            self.elementwise(scales)
            self.reductions(scales[0], 2 * scales[2])
        self.images()

    def operator(self, kind, inputs, scale, expect, options=(), dtype=np.int8, zero=Y_ZERO):
        self.listed.append(Operator(kind, len(self.operators), f"y{len(self.outputs)}", expect))
        self.add(kind, inputs, dtype, scale, zero, options)

    def layers(self, product, scales):
        """They are uint8 where int8 weights cannot have a zero point. Both operands are then negated."""
        (rows, depth), units = product.x.shape, len(product.w)

        def layer(kind, own, x, w, dtype, options=(), shape=None):
            shift = 128 if dtype == np.uint8 else 0

            def stored(values):
                return (127 - np.array(values, int) if shift else np.array(values)).astype(dtype)

            def expect(asked, _):
                way, x_zero, w_zero = own.switched(asked), int(stored(product.x_zero)), int(stored(product.w_zero))
                pairs = [(p, q) for p in stored(product.x).tolist() for q in stored(product.w).tolist()]
                sums = [accumulated(asked, p, x_zero, q, w_zero, usual="wrap") for p, q in pairs]
                return {**way.results(sums, way.factor(*scales), Y_ZERO + shift, dtype), ".accumulator": sums}

            inputs = [
                self.input(stored(x), scales[0], stored(product.x_zero)),
                self.input(stored(w), scales[1], stored(product.w_zero)),
            ]
            inputs = [self.constant(np.int32(shape)), *reversed(inputs)] if shape else inputs
            self.operator(kind, inputs, scales[2], expect, options, dtype, Y_ZERO + shift)

        pixels, filters = product.x.reshape(rows, 1, 1, depth), product.w.reshape(units, 1, 1, depth)
        lines, taps = product.x.reshape(rows, 1, depth, 1), product.w.T.reshape(1, 1, depth, units)
        layer("CONV_2D", S, pixels, filters, np.uint8, VALID_STRIDE_1)
        layer("TRANSPOSE_CONV", S, pixels, filters, np.uint8, VALID_STRIDE_1, [rows, 1, 1, units])
        layer("DEPTHWISE_CONV_2D", S, lines, taps, np.uint8, VALID_STRIDE_1)
        layer("FULLY_CONNECTED", BINARY64, product.x, product.w, np.int8)
        layer("BATCH_MATMUL", S, product.x, product.w.T, np.int8)

    def wide_layer(self, scales):
        x, weight = A.astype(np.int16) * 1001, 3

        def expect(asked, _):
            way = W.switched(asked)
            return way.results([weight * each for each in x.tolist()], way.factor(*scales), 0, np.int16)

        inputs = [self.input(x.reshape(64, 1, 1, 1), scales[0]), self.constant(np.int8([[[[weight]]]]), scales[1])]
        self.operator("CONV_2D", inputs, scales[2], expect, VALID_STRIDE_1, np.int16, 0)

    def elementwise(self, scales):
        a_scale, b_scale, y_scale = scales
        both = [self.input(A, a_scale, A_ZERO), self.input(B, b_scale, B_ZERO)]
        terms = (A.tolist(), a_scale, A_ZERO), (B.tolist(), b_scale, B_ZERO), (y_scale, Y_ZERO)
        self.operator("ADD", both, y_scale, lambda asked, _: added(asked, S, "headroom", *terms))
        self.operator("SUB", both, y_scale, lambda asked, _: added(asked, S, "headroom", *terms, -1, scales_first=True))
        self.operator("MUL", both, y_scale, multiplied(S, scales))
        self.operator("QUANTIZE", [self.input(REALS)], y_scale, quantizer(REALS.tolist(), y_scale, rule="away"))

        def rescaled(asked, _):
            way = S.switched(asked)
            return way.results([a - A_ZERO for a in A.tolist()], way.factor(a_scale, 1, 2 * y_scale), Y_ZERO)

        self.operator("QUANTIZE", both[:1], 2 * y_scale, rescaled)

        def squared_difference(asked, _):
            way, t = S.switched(asked), 2 * a_scale
            to_a, to_b = way.factor(a_scale, 1, t), way.factor(b_scale, 1, t)
            pairs = zip(A.tolist(), B.tolist(), strict=True)
            squares = [(way.scale((a - A_ZERO) << 7, to_a) - way.scale((b - B_ZERO) << 7, to_b)) ** 2 for a, b in pairs]
            return {**way.results(squares, way.factor(t, t, 2**13 * y_scale), -128), ".accumulator": squares}

        self.operator("SQUARED_DIFFERENCE", both, y_scale / 2, squared_difference, zero=-128)

    def reductions(self, scale, y_scale):
        def reduction(kind, cells, n):
            x = A[: 64 // cells * cells].reshape(-1, cells)

            def expect(asked, _):
                if "average" in asked and kind == "MEAN":
                    return averaged(asked, x.tolist(), (S, scale, A_ZERO), (y_scale, Y_ZERO))
                way = S.switched(asked)
                in_float32 = way.derivation == "float32" or way.scaling == "float32"
                ratio = f32(scale / y_scale) if in_float32 else scale / y_scale
                if way.scaling in ("single", "double"):
                    m, shift = fixed_point(round(ratio * 256) / 256 if way.in_256ths else ratio)
                    k = min(n.bit_length() - 1, 62 - shift)
                    way = way.for_given(32)
                    factor = way.given((m << k) // n, shift + k)
                else:
                    factor = way.factor(ratio, f32(1 / n) if in_float32 else 1 / n, 1)
                return way.results((x.astype(int) - A_ZERO).sum(axis=1).tolist(), factor, Y_ZERO)

            self.operator(kind, [self.input(x, scale, A_ZERO), self.constant(np.int32([1]))], y_scale, expect)

        reduction("MEAN", 2, 2)
        reduction("MEAN", 3, 3)
        reduction("SUM", 2, 1)
        self.operator("DEQUANTIZE", [self.input(A, scale, A_ZERO)], 0, None, dtype=np.float32)

    def images(self):
        image = A.reshape(8, 8)
        x = self.input(image.reshape(1, 8, 8, 1), 4.0, Y_ZERO)

        def blended(asked, _):
            return {"": resized({"bilinear": "10-bit", **asked}, image.tolist(), 13, 11)}

        def clamped(asked, _):
            to_even = asked.get("bound-rounded-to-even") == "on"
            top = rounded(6 / 4 + Y_ZERO, "even") if to_even else rounded(6 / 4, "away") + Y_ZERO
            return {"": np.clip(A, Y_ZERO, top).tolist()}

        self.operator("RESIZE_BILINEAR", [x, self.constant(np.int32([13, 11]))], 4.0, blended)
        self.operator("MAX_POOL_2D", [x], 4.0, clamped, (*VALID_STRIDE_1, 1, 1, RELU6))
        windows = np.lib.stride_tricks.sliding_window_view(image, (2, 2)).reshape(-1, 4).tolist()

        def pooled(asked, _):
            return averaged(asked, windows, (S, 4.0, Y_ZERO), (4.0, Y_ZERO), "stored")

        self.operator("AVERAGE_POOL_2D", [x], 4.0, pooled, (*VALID_STRIDE_1, 2, 2))
