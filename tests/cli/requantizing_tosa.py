"""TOSA's operators that accumulate or requantize, in the terms of requantizing_operators.py."""

import numpy as np
from arithmetic_model import Way, averaged
from formats import Tosa
from requantizing_operators import A_ZERO, Y_ZERO, A, Operator, products_for


class TosaOperators(Tosa):
    def __init__(self, overflow):
        super().__init__()
        self.listed = []
        self.layers(products_for(overflow)[0][0])
        for multiplier, shift in [(2**30, 32), (1583594044, 33)]:
            self.rescale("single", multiplier, shift, scale32=True)
            self.rescale("double", multiplier, shift, scale32=True, double_round=True)
            self.rescale("single", multiplier >> 16, shift - 16)
        self.rescale("single", 2**14, 32, x=A.astype(np.int32) << 16, input_zp=0)
        self.average_pool(2)
        self.average_pool(3)

    def operator(self, kind, inputs, dtype, shape, expect, attribute_type, name="", **attribute):
        output = f"y{len(self.listed)}"
        names = [self.input(f"x{len(self.values)}", np.ascontiguousarray(value)) for value in inputs]
        self.listed.append(Operator(kind + name, len(self.operators), output, expect))
        self.add(kind, names, (output, dtype, shape), attribute_type, **attribute)

    def text(self):
        return super().text("y0")

    def layers(self, product):
        (rows, depth), units = product.x.shape, len(product.w)
        bias, image, expect = np.zeros(units, np.int32), [rows, 1, 1, units], product.unscaled()
        zeros = {"input_zp": product.x_zero, "weight_zp": product.w_zero}
        window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], **zeros}
        dense = [product.x.reshape(rows, 1, 1, depth), product.w.reshape(units, 1, 1, depth), bias]
        self.operator("CONV2D", dense, np.int32, image, expect, "Conv", **window)
        solid = {"pad": [0] * 6, "stride": [1] * 3, "dilation": [1] * 3, **zeros}
        self.operator(
            "CONV3D",
            [dense[0][:, None], dense[1][:, None], bias],
            np.int32,
            [rows, 1, 1, 1, units],
            expect,
            "Conv",
            **solid,
        )
        transposed = {"out_pad": [0] * 4, "stride": [1, 1], "output_shape": image, **zeros}
        self.operator("TRANSPOSE_CONV2D", dense, np.int32, image, expect, "TransposeConv", **transposed)
        lines = [product.x.reshape(rows, 1, depth, 1), product.w.T.reshape(1, depth, 1, units), bias]
        self.operator("DEPTHWISE_CONV2D", lines, np.int32, image, expect, "Conv", **window)
        self.operator(
            "FULLY_CONNECTED", [product.x, product.w, bias], np.int32, [rows, units], expect, "FullyConnected", **zeros
        )
        zeros = {"a_zp": product.x_zero, "b_zp": product.w_zero}
        self.operator(
            "MATMUL", [product.x[None], product.w.T[None]], np.int32, [1, rows, units], expect, "MatMul", **zeros
        )

    def rescale(self, scaling, multiplier, shift, x=A, input_zp=A_ZERO, **flags):
        def expect(asked, _):
            way = Way(scaling).switched(asked).for_given(32 if flags else 16)
            return way.results([a - input_zp for a in x.tolist()], way.given(multiplier, shift), Y_ZERO)

        attribute = {"multiplier": [multiplier], "shift": [shift], "input_zp": input_zp, "output_zp": Y_ZERO, **flags}
        self.operator("RESCALE", [x], np.int8, [64], expect, "Rescale", name=f" {list(flags)}", **attribute)

    def average_pool(self, count):
        x, k = A[: 20 * count].reshape(20, 1, count, 1), (count - 1).bit_length()

        def expect(asked, _):
            if "average" in asked:
                return averaged(asked, x.reshape(20, count).tolist(), (Way("single"), 1, A_ZERO), (1, Y_ZERO))
            way = Way("single").switched(asked).for_given(32)
            sums = (x.astype(int) - A_ZERO).sum(axis=2).ravel().tolist()
            return way.results(sums, way.given(((2**30 + 1) << k) // count, 30 + k), Y_ZERO)

        window = {"kernel": [1, count], "stride": [1, 1], "pad": [0] * 4, "accum_dtype": "INT32"}
        self.operator(
            "AVG_POOL2D", [x], np.int8, [20, 1, 1, 1], expect, "Pool", input_zp=A_ZERO, output_zp=Y_ZERO, **window
        )
