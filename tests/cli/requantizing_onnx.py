"""ONNX's operators that accumulate or requantize, in the terms of requantizing_operators.py."""

import math
from dataclasses import replace

import numpy as np
from arithmetic_model import Way, averaged, curved, f32, quantized
from formats import Onnx
from gemmlowp import logistic as fixed_point_logistic
from requantizing_operators import (
    A_ZERO,
    B_ZERO,
    REALS,
    SCALES,
    Y_ZERO,
    A,
    B,
    Operator,
    Product,
    logistic,
    multiplied,
    products_for,
    quantizer,
    summed,
)


class OnnxOperators(Onnx):
    """`scales_vary` makes every scale an input of the model."""

    OWN = Way("float32", "float32")
    ZERO_FIRST = replace(OWN, zero="before")

    def __init__(self, overflow, scales_vary=False):
        super().__init__()
        self.listed, self.scales_vary = [], scales_vary
        for product, scales in products_for(overflow):
            self.layers(product, scales)
        for scales in SCALES:
            self.elementwise(scales)
            self.pools(scales[0], scales[2])
        for k in (1, 3, 255):
            self.curves(k)

    def operator(self, kind, inputs, expect, *more_outputs, fields="", **attributes):
        output = f"y{len(self.listed)}"
        self.listed.append(Operator(kind, len(self.listed), output, expect))
        domain, _, name = kind.rpartition(".")
        self.add(name, inputs, [output, *more_outputs], **attributes)
        self.lines[-1] = f'{self.lines[-1].removesuffix("}")} domain: "{domain}" {fields} }}'

    def text(self):
        return super().text("y0") + 'opset_import { domain: "com.microsoft" version: 1 }\n'

    def varying(self, value):
        return self.input(f"x{len(self.values)}", np.ascontiguousarray(value) if value.shape else value)

    def encoding(self, scale, zero):
        return [self.varying(np.float32(scale)) if self.scales_vary else np.float32(scale), np.int8(zero)]

    def layers(self, product, scales):
        x, w = self.varying(product.x), self.varying(product.w.T)
        pixels, filters = self.varying(product.x[..., None, None]), self.varying(product.w[..., None, None])
        of_x, of_w = self.encoding(scales[0], product.x_zero), self.encoding(scales[1], product.w_zero)
        of_y, expect = self.encoding(scales[2], Y_ZERO), product.requantized(self.OWN, scales)
        self.operator("QLinearConv", [pixels, *of_x, filters, *of_w, *of_y], expect)
        self.operator("QLinearMatMul", [x, *of_x, w, *of_w, *of_y], expect)
        self.operator("com.microsoft.QGemm", [x, *of_x, w, *of_w, "", *of_y], expect)
        self.operator("ConvInteger", [pixels, filters, of_x[1], of_w[1]], product.unscaled())
        self.operator("MatMulInteger", [x, w, of_x[1], of_w[1]], product.unscaled())

        wide = Product(product.x.astype(np.int32) - product.x_zero, product.w.astype(np.int32) - product.w_zero, 0, 0)
        matrices, wrapped = [self.varying(wide.x), self.varying(wide.w.T)], wide.unscaled("wrap")
        self.operator("MatMul", matrices, wrapped)
        self.operator("Gemm", matrices, wrapped)
        self.operator("Einsum", matrices, wrapped, fields='attribute { name: "equation" type: STRING s: "ij,jk->ik" }')

    def elementwise(self, scales):
        a, b = (
            [self.varying(A), *self.encoding(scales[0], A_ZERO)],
            [self.varying(B), *self.encoding(scales[1], B_ZERO)],
        )
        of_y, reals = self.encoding(scales[2], Y_ZERO), [f32((each - A_ZERO) * scales[0]) for each in A.tolist()]
        self.operator("com.microsoft.QLinearAdd", [*a, *b, *of_y], summed(self.ZERO_FIRST, "multiply-add", scales))
        self.operator("com.microsoft.QLinearMul", [*a, *b, *of_y], multiplied(self.ZERO_FIRST, scales))
        for kind in ("QuantizeLinear", "com.microsoft.QuantizeLinear"):
            self.operator(kind, [self.varying(REALS), *of_y], quantizer(REALS.tolist(), scales[2]))
        leaky = quantizer([f32(x * f32(0.01)) if x < 0 else x for x in reals], scales[2])

        def leaky_or_described(asked, seen):
            described = curved(
                asked, lambda x: x * f32(0.01) if x < 0 else x, A.tolist(), (scales[0], A_ZERO), (scales[2], Y_ZERO)
            )
            return described or leaky(asked, seen)

        self.operator("com.microsoft.QLinearLeakyRelu", [*a, *of_y], leaky_or_described)
        self.operator("com.microsoft.QLinearConcat", [*of_y, *a], quantizer(reals, scales[2], label="part0."), axis=0)
        is_true = self.operator_result("Equal", [a[0], a[0]])
        self.operator("com.microsoft.QLinearWhere", [is_true, *a, *b, *of_y], quantizer(reals, scales[2], label="x."))

        # From -5 to 250 steps.
        spread = np.append(REALS, np.float32([-5, 250])) * np.float32(scales[2])
        scale = f32(f32(float(spread.max()) - float(spread.min())) / 255)
        expect = quantizer(spread.tolist(), scale, zero=5, dtype=np.uint8)
        n = len(self.listed)
        self.operator("DynamicQuantizeLinear", [self.varying(spread)], expect, f"scale{n}", f"zero{n}")

    def operator_result(self, kind, inputs):
        self.operator(kind, inputs, None)
        return self.listed[-1].output

    def pools(self, scale, y_scale):
        operands = [*self.encoding(scale, A_ZERO), *self.encoding(y_scale, Y_ZERO)]
        pairs = (A.astype(int) - A_ZERO).reshape(32, 2).tolist()

        def described(own, asked):
            return averaged(asked, A.reshape(32, 2).tolist(), (own, scale, A_ZERO), (y_scale, Y_ZERO))

        def whole(asked, _):
            way = self.OWN.switched(asked)
            return described(self.OWN, asked) or way.results(
                [p + q for p, q in pairs], way.factor(scale, 1, 2 * y_scale), Y_ZERO
            )

        self.operator("com.microsoft.QLinearGlobalAveragePool", [self.varying(A.reshape(1, 32, 2)), *operands], whole)
        means = quantizer([f32(f32(p * scale) + f32(q * scale)) / 2 for p, q in pairs], y_scale, order="before")
        inputs = [self.varying(A.reshape(1, 1, 64)), *operands]
        self.operator(
            "com.microsoft.QLinearAveragePool",
            inputs,
            lambda asked, seen: described(self.ZERO_FIRST, asked) or means(asked, seen),
            kernel_shape=[2],
            strides=[2],
        )

    def curves(self, k):
        """The result has k steps from 0 to 1, so a half is a tie."""
        x = np.array([[0, 0], [0, 9], [-7, 2]], np.int8)
        operand, values = [self.varying(x), *self.encoding(0.25, 0)], x.ravel().tolist()

        def sigmoid(asked, seen):
            if asked.get("curve") == "gemmlowp":
                steps, way = fixed_point_logistic(4 * np.array(values, object), 8).tolist(), self.OWN.switched(asked)
                return {"": way.results(steps, way.factor(1 / 256, 1, f32(1 / k)), -127)[""]}
            usual = quantizer([f32(logistic(v / 4)) for v in values], f32(1 / k), zero=-127)
            return curved(asked, logistic, values, (0.25, 0), (f32(1 / k), -127)) or usual(asked, seen)

        self.operator("com.microsoft.QLinearSigmoid", [*operand, *self.encoding(1 / k, -127)], sigmoid)
        shift = f32(math.log(float(np.finfo(np.float32).max) / 2)) - 5
        rows = [[f32(math.exp((v - max(row)) / 4 + shift)) for v in row] for row in x.tolist()]
        softmax = quantizer([e * k / f32(sum(row)) for row in rows for e in row], 1, zero=-127, precision="binary64")
        inputs = [*operand, *self.encoding(1 / (k + 0.5), -127)]
        shares = [logistic((v - (sum(row) - v)) / 4) for row in x.tolist() for v in row]

        def described(asked, seen):
            method, y_scale = asked.get("softmax"), f32(1 / (k + 0.5))
            if method == "gemmlowp":  # Its shares are right to 1/256.
                way = self.OWN.switched(asked)
                return {
                    "": way.results([round(256 * share) for share in shares], way.factor(1 / 256, 1, y_scale), -127)[""]
                }
            if method in ("exact", "real"):
                return {
                    "": quantized(
                        asked, shares, y_scale, -127, precision="binary64" if method == "exact" else "float32"
                    )[""]
                }
            return softmax(asked, seen)

        self.operator("com.microsoft.QLinearSoftmax", inputs, described, opset=13)
