"""What the formats share. Each requantizing_FORMAT.py is one model with every operator that accumulates or requantizes.

Each operator comes with a calculation, `expect(asked, seen)`, of its output and some of its inner values under the
switches `asked`. `seen(suffix)` reads a value that qref gave, for steps that follow one of gemmlowp's curves.
"""

import math
from dataclasses import dataclass

import numpy as np
from arithmetic_model import accumulated, added, f32, quantized

# The scales of two inputs and a result. Powers of two give many ties, and the others show each step of a derivation.
SCALES = [(0.5, 0.25, 1.0), (f32(0.0371), f32(0.0293), f32(0.0517)), (f32(0.2913), f32(0.1177), f32(0.7393))]
A_ZERO, B_ZERO, Y_ZERO = 3, -2, 5

RANDOM = np.random.default_rng(16)
A, B = RANDOM.integers(-24, 25, (2, 64)).astype(np.int8)
REALS = np.concatenate([np.arange(-10, 10) / 2, RANDOM.uniform(-5, 5, 20)]).astype(np.float32)


@dataclass
class Operator:
    type: str
    index: int
    output: str
    expect: object  # None if no switch reaches it.


@dataclass
class Product:
    """The operands of a layer: [rows, depth] and [units, depth]."""

    x: np.ndarray
    w: np.ndarray
    x_zero: int
    w_zero: int

    def sums(self, asked, usual=None):
        rows, units = self.x.tolist(), self.w.tolist()
        return [accumulated(asked, x, self.x_zero, w, self.w_zero, usual=usual) for x in rows for w in units]

    def requantized(self, own, scales):
        def expect(asked, _):
            way, sums = own.switched(asked), self.sums(asked)
            return None if None in sums else {**way.results(sums, way.factor(*scales), Y_ZERO), ".accumulator": sums}

        return expect

    def unscaled(self, usual=None):
        return lambda asked, _: {"": self.sums(asked, usual)}


SMALL = Product(A.reshape(32, 2), np.array([[1, -3], [-1, 2], [2, -2]], np.int8), A_ZERO, B_ZERO)
# 33,100 products of 255 by 255 leave int32, and two of -128 by -128 leave int16.
OVERFLOWING = Product(*np.full((2, 1, 33_100), -128, np.int8), 127, 127)


def products_for(overflow):
    return [(OVERFLOWING, SCALES[1])] if overflow else [(SMALL, scales) for scales in SCALES]


def multiplied(own, scales, may_be_real=True):
    def expect(asked, _):
        if asked.get("multiply") == "real" and may_be_real:
            reals = [
                f32(f32((a - A_ZERO) * scales[0]) * f32((b - B_ZERO) * scales[1]))
                for a, b in zip(A.tolist(), B.tolist(), strict=True)
            ]
            return quantized(asked, reals, scales[2], Y_ZERO)
        way = own.switched(asked)
        products = [(a - A_ZERO) * (b - B_ZERO) for a, b in zip(A.tolist(), B.tolist(), strict=True)]
        return way.results(products, way.factor(*scales), Y_ZERO)

    return expect


def logistic(x):
    return 1 / (1 + math.exp(-x))


def summed(own, scheme, scales, sign=1):
    operands = (A.tolist(), scales[0], A_ZERO), (B.tolist(), scales[1], B_ZERO), (scales[2], Y_ZERO)
    return lambda asked, _: added(asked, own, scheme, *operands, sign)


def quantizer(reals, scale, zero=Y_ZERO, label="", **own):
    def expect(asked, _):
        results = quantized(asked, reals, scale, zero, **own)
        return {"": results[""], f".{label}unrounded": results[".unrounded"]}

    return expect
