"""WebNN's operators that accumulate or requantize, in the terms of requantizing_operators.py."""

import numpy as np
from arithmetic_model import quantized
from formats import webnn
from requantizing_operators import REALS, Y_ZERO, Operator


class WebnnOperators:
    def __init__(self, _overflow):
        scale = np.repeat(np.float32([1, 0.0517]), 20)
        self.values = {"input": REALS, "scale": scale, "zero_point": np.full(40, Y_ZERO, np.int8)}

        def expect(asked, _):
            halves = [quantized(asked, REALS[k : k + 20].tolist(), float(scale[k]), Y_ZERO) for k in (0, 20)]
            return {name: halves[0][name] + halves[1][name] for name in halves[0]}

        self.listed = [Operator("quantize_linear", 0, "y", expect)]

    def text(self):
        return webnn("quantize_linear", self.values, np.int8, [40])
