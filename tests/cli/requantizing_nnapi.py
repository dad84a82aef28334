"""NNAPI's operators that accumulate or requantize, in the terms of requantizing_operators.py."""

import math

import numpy as np
from arithmetic_model import Way, accumulated, averaged, curved, f32, resized, saturated
from formats import Nnapi
from requantizing_operators import (
    A_ZERO,
    B_ZERO,
    REALS,
    SCALES,
    Y_ZERO,
    A,
    B,
    Operator,
    logistic,
    multiplied,
    products_for,
    quantizer,
    summed,
)


class NnapiOperators(Nnapi):
    TYPES = {**Nnapi.TYPES, "int16": "QUANT16_SYMM"}
    OWN = Way("double", "float32-product")

    def __init__(self, overflow):
        super().__init__()
        self.listed = []
        for product, scales in products_for(overflow):
            self.layers(product, scales)
        for scales in SCALES:
            self.elementwise(*scales)
            self.roi_align(scales[0], scales[2])
            self.lstm(scales, overflow)
            self.basic_lstm(scales[0] / 64, overflow)
        self.roi_align(0.5, f32(1.00001))  # Just below ties, where two roundings differ from one.
        self.normalizations()
        self.resize()
        self.curves_and_averages()
        self.unswitchable()

    def operator(self, kind, inputs, scale, expect, zero=Y_ZERO):
        self.operator_with(kind, inputs, expect, (np.int8, (), scale, zero))

    def operator_with(self, kind, inputs, expect, *outputs):
        self.listed.append(Operator(kind, len(self.operations), f"output{len(self.outputs)}", expect))
        self.add(kind, inputs, *(self.output(*output) for output in outputs))

    def false(self):
        return self.other_input(np.array(False), "type: BOOL")

    def other_input(self, value, declaration):
        self.values[f"input{len(self.inputs)}"] = value
        self.inputs.append(self.operand(f"{declaration} lifetime: SUBGRAPH_INPUT"))
        return self.inputs[-1]

    def layers(self, product, scales):
        (rows, depth), units = product.x.shape, len(product.w)
        expect = product.requantized(self.OWN, scales)

        def layer(kind, x, w, *parameters, has_bias=True):
            bias = [self.input(np.zeros(units, np.int32), f32(scales[0] * scales[1]))] if has_bias else []
            operands = self.input(x, scales[0], product.x_zero), self.input(w, scales[1], product.w_zero)
            self.operator(kind, [*operands, *bias, *parameters], scales[2], expect)

        pixels, filters = product.x.reshape(rows, 1, 1, depth), product.w.reshape(units, 1, 1, depth)
        valid_stride_1 = self.scalars(2, 1, 1)
        layer("CONV_2D", pixels, filters, *valid_stride_1, *self.scalars(0))
        layer("GROUPED_CONV_2D", pixels, filters, *valid_stride_1, *self.scalars(1, 0), self.false())
        layer("TRANSPOSE_CONV_2D", pixels, filters, *self.scalars(0, 0, 0, 0, 1, 1, 0), self.false())
        lines, taps = product.x.reshape(rows, 1, depth, 1), product.w.T.reshape(1, 1, depth, units)
        layer("DEPTHWISE_CONV_2D", lines, taps, *valid_stride_1, *self.scalars(units, 0))
        layer("FULLY_CONNECTED", product.x, product.w, *self.scalars(0))
        layer("BATCH_MATMUL", product.x, product.w.T, self.false(), self.false(), has_bias=False)

    def elementwise(self, *scales):
        both = [self.input(A, scales[0], A_ZERO), self.input(B, scales[1], B_ZERO)]
        fused = [*both, *self.scalars(0)]
        self.operator("ADD", fused, scales[2], summed(Way("double"), "headroom", scales))
        self.operator("SUB", fused, scales[2], summed(Way("double"), "headroom", scales, sign=-1))
        self.operator("MUL", fused, scales[2], multiplied(self.OWN, scales))
        self.operator("QUANTIZE", [self.input(REALS)], scales[2], quantizer(REALS.tolist(), scales[2], rule="away"))

        def prelu(asked, seen):
            below = multiplied(self.OWN, scales, may_be_real=False)(asked, seen)
            way = Way("double", "float32").switched(asked)
            above = way.results([a - A_ZERO for a in A.tolist()], way.factor(scales[0], 1, scales[2]), Y_ZERO)
            y = [(above if a >= A_ZERO else below)[""][k] for k, a in enumerate(A)]
            return {"": y, ".multiplier": below[".multiplier"], ".positive_multiplier": above[".multiplier"]}

        self.operator("PRELU", both, scales[2], prelu)

    def roi_align(self, scale, y_scale):
        """An image of one pixel, so that the one sample has one weight, of 255."""
        image = self.input(A.reshape(1, 1, 1, -1), scale, A_ZERO)
        eighths = "type: TENSOR_QUANT16_ASYMM dimensions { dimension: [1, 4] } scale: 0.125"
        box = self.other_input(np.array([[0, 0, 8, 8]], np.uint16), eighths)
        inputs = [image, box, self.input(np.zeros(1, np.int32)), *self.scalars(1, 1, 1.0, 1.0, 1, 3)]
        ratio = f32(f32(scale * f32(1 / 255)) / f32(y_scale))

        def expect(asked, _):
            way = Way("double", "float32").switched(asked)
            return way.results([3 * 255 * (a - A_ZERO) for a in A.tolist()], way.factor(ratio, 1, 3), Y_ZERO)

        self.operator("ROI_ALIGN", [*inputs, self.false()], y_scale, expect)

    def normalizations(self):
        def by_its_own_factor(values, zero, dtype=np.int8):
            def expect(asked, seen):
                if asked.get("softmax") in ("exact", "real", "onnxruntime") and zero == -128:
                    return {"": [min(round(256 / (k + 1)), 255) * (j <= k) - 128 for k in range(12) for j in range(12)]}
                way = Way("double").switched(asked).for_given(32)
                factors = zip(seen(".multiplier", ""), seen(".shift", ""), strict=True)
                rows = [(row, way.given(*factor)) for row, factor in zip(values, factors, strict=True)]
                results = [way.results(row, factor, zero, dtype) for row, factor in rows]
                return {name: [x for each in results for x in each[name]] for name in results[0]}

            return expect

        # A row's largest elements have the exponential 2^31 - 1, and those far below them 0.
        is_largest = np.arange(12) <= np.arange(12)[:, None]
        x = self.input(np.where(is_largest, 100, -100).astype(np.int8), 1.0)
        exponentials = (is_largest * (2**31 - 1)).tolist()
        self.operator("SOFTMAX", [x, *self.scalars(1.0)], 1 / 256, by_its_own_factor(exponentials, -128), zero=-128)
        rows = np.random.default_rng(3).integers(-128, 128, (8, 64))
        x, expect = (
            self.input((rows + 128).astype(np.uint8), 1.0, 128),
            by_its_own_factor((128 * rows).tolist(), 128, np.uint8),
        )
        self.operator_with("L2_NORMALIZATION", [x], expect, (np.uint8, (), 1 / 128, 128))

    def symmetric(self, value, scale):
        operand = self.input(value, scale)
        self.operands[operand] = self.operands[operand].replace("QUANT8_ASYMM_SIGNED", "QUANT8_SYMM")
        return operand

    def omitted(self, kind, count):
        return [self.operand(f"type: TENSOR_{kind} scale: 1 lifetime: NO_VALUE") for _ in range(count)]

    def lstm(self, scales, overflow):
        """One unit, with a projection and its clip. The four gates are alike."""
        x_scale, w_scale, h_scale = scales[0] / 128, scales[1] / 32, scales[2] / 128
        hidden_scale, hidden_zero, given_gate_scale, clip = 2 * x_scale, 7, 2**-11, 12 * h_scale
        x, h = (np.full((64, 2), -128, np.int8) if overflow else np.stack([A, B], 1)), B.reshape(64, 1)
        w, v, projection = [-128, -128] if overflow else [90, -77], 61, 64
        bias, projection_scale = 2**31 - 9 if overflow else 1001, w_scale
        inputs = [
            self.input(x, x_scale, A_ZERO),
            *[self.symmetric(np.array([w], np.int8), w_scale)] * 4,
            *[self.symmetric(np.array([[v]], np.int8), w_scale)] * 4,
            *self.omitted("QUANT16_SYMM", 3),
            *[self.input(np.array([bias], np.int32))] * 4,
            self.symmetric(np.array([[projection]], np.int8), projection_scale),
            self.input(np.array([128], np.int32)),
            self.input(h, h_scale, Y_ZERO),
            self.input(A.reshape(64, 1).astype(np.int16) * 99, 2**-11),
            *self.omitted("QUANT16_SYMM", 4),
            *self.scalars(0.0, clip, *[given_gate_scale] * 4, hidden_zero, hidden_scale),
        ]

        def expect(asked, seen):
            def on(quirk):
                return asked.get(quirk) == "on"

            way = Way("double", "float32").switched(asked)
            t = given_gate_scale if on("gate-scale-misread") else 2**-12
            from_x = [accumulated(asked, row, A_ZERO, w, 0, 0 if on("bias-ignored") else bias) for row in x.tolist()]
            if None in from_x:
                return None
            to_gate = way.factor(w_scale, x_scale, t)
            first = way.results(from_x, to_gate, 0, np.int16)
            from_h = [way.scale((each - Y_ZERO) * v, way.factor(w_scale, h_scale, t)) for each in B.tolist()]
            zero = hidden_zero * (
                -1 if on("hidden-zero-point-subtracted") or on("projected-zero-point-subtracted") else 1
            )
            sums = [(u - zero) * projection + 128 for u in seen(".hidden")]
            centre, unit = Y_ZERO, h_scale
            if on("projection-clip-scale") or on("projection-clip-around-zero"):
                centre, unit = 0, projection_scale if on("projection-clip-scale") else h_scale
            steps = math.floor(f32(f32(clip) / unit))
            last = way.results(sums, way.factor(projection_scale, hidden_scale, h_scale), Y_ZERO)
            return {
                "": [min(max(each, centre - steps), centre + steps) for each in last[""]],
                ".projection_multiplier": last[".multiplier"],
                ".cell_gate_input_accumulator": from_x,
                ".cell_gate_input_multiplier": first[".multiplier"],
                ".cell_gate_sum": [saturated(a + b, np.int16) for a, b in zip(first[""], from_h, strict=True)],
            }

        output = (np.int8, (), h_scale, Y_ZERO)
        self.operator_with("QUANTIZED_LSTM", inputs, expect, output, (np.int16, (), 2**-11), output)

    def basic_lstm(self, w_scale, overflow):
        x, h = (np.full((2, 64), 255) if overflow else np.stack([A, B]).astype(int) + 128).astype(np.uint8)
        w, bias = 255 if overflow else 131, 2**31 - 9 if overflow else 77
        inputs = [
            self.input(x.reshape(64, 1), 1 / 128, 128),
            *[self.input(np.array([[w]], np.uint8), w_scale, 100)] * 8,
            *[self.input(np.array([bias], np.int32), w_scale / 128)] * 4,
            self.input(np.zeros((64, 1), np.int16), 2**-11),
            self.input(h.reshape(64, 1), 1 / 128, 128),
        ]

        def expect(asked, _):
            way = Way("double").switched(asked)
            sums = [accumulated(asked, row, 128, [w, w], 100, bias) for row in np.stack([x, h], 1).tolist()]
            if None in sums:
                return None
            gate = way.results(sums, way.factor(w_scale / 128, 1, 2**-12), 0, np.int16)
            return {
                ".cell_gate_accumulator": sums,
                ".cell_gate_multiplier": gate[".multiplier"],
                ".cell_gate_sum": gate[""],
            }

        self.operator_with("QUANTIZED_16BIT_LSTM", inputs, expect, (np.int16, (), 2**-11), (np.uint8, (), 1 / 128, 128))

    def resize(self):
        image = A.reshape(8, 8)
        inputs = [self.input(image.reshape(1, 8, 8, 1), 0.1, Y_ZERO), *self.scalars(11, 13)]
        self.operator("RESIZE_BILINEAR", inputs, 0.1, lambda asked, _: {"": resized(asked, image.tolist(), 13, 11)})

    def curves_and_averages(self):
        scale = 1 / 16
        x, positive = (self.input(values.reshape(1, 8, 8, 1), scale, Y_ZERO) for values in (A, A + 30))

        def curve(kind, f, y_scale, y_zero, operand=x, values=A):
            def expect(asked, seen):
                is_gemmlowps = asked.get("curve") == "gemmlowp" and kind in ("LOGISTIC", "TANH")
                described = (
                    None if is_gemmlowps else curved(asked, f, values.tolist(), (scale, Y_ZERO), (f32(y_scale), y_zero))
                )
                return described or {"": seen("", "")}

            self.operator(kind, [operand], y_scale, expect, zero=y_zero)

        curve("LOGISTIC", logistic, 1 / 256, -128)
        curve("TANH", math.tanh, 1 / 128, 0)
        curve("HARD_SWISH", lambda v: v * min(max(v + 3, 0), 6) / 6, 0.01, Y_ZERO)
        curve("RSQRT", lambda v: v**-0.5, 0.03, Y_ZERO, positive, A + 30)

        def average(windows, way, division):
            encoding = (scale, Y_ZERO)
            return lambda asked, _: averaged(asked, windows.tolist(), (way, *encoding), encoding, "stored", division)

        squares, columns = A.reshape(4, 2, 4, 2).transpose(0, 2, 1, 3).reshape(16, 4), A.reshape(8, 8).T
        self.operator(
            "AVERAGE_POOL_2D",
            [x, *self.scalars(2, 2, 2, 2, 2, 0)],
            scale,
            average(squares, Way("double", "float32"), "away"),
        )
        along_rows = [self.input(np.array([1], np.int32)), *self.scalars(0)]
        self.operator("MEAN", [x, *along_rows], scale, average(columns, self.OWN, ("toward-zero",)))

    def unswitchable(self):
        x, other = self.input(A.reshape(1, 8, 8, 1), 0.1, Y_ZERO), self.input(B.reshape(1, 8, 8, 1), 0.07)
        for kind, more in [("MAXIMUM", [other]), ("MINIMUM", [other]), ("CONCATENATION", [other, *self.scalars(3)])]:
            self.operator(kind, [x, *more], 0.1, None)
