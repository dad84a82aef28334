"""The switches of --arithmetic, as docs/arithmetic.md defines them, in Python's exact integers and fractions."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

HALF = Fraction(1, 2)
FIXED_POINT = ("single", "double")
USUAL_TIES = {"single": "up", "double": "away", "float32": "even", "binary64": "even"}
DIRECTIONS = {"down": math.floor, "toward-zero": math.trunc}
ANDROID_CPU = [
    "gate-scale-misread",
    "bias-ignored",
    "peephole-stride",
    "hidden-zero-point-subtracted",
    "projection-clip-scale",
    "tiny-clip-ignored",
]


def f32(x):
    return float(np.float32(x))


def f32_of_exact(x):
    """A Fraction rounded once, to 24 bits."""
    unit = Fraction(2) ** (math.frexp(x)[1] - 24)
    return float(round(x / unit) * unit)


def rounded(x, rule):
    """`rule` is a tie rule, or one of DIRECTIONS in a tuple."""
    x = Fraction(x)
    if isinstance(rule, tuple):
        return DIRECTIONS[rule[0]](x)
    below = math.floor(x)
    if x - below != HALF:
        return round(x)
    goes_up = {"up": True, "down": False, "away": x > 0, "toward-zero": x < 0, "even": below % 2 == 1}
    return below + goes_up[rule]


def saturated(x, dtype):
    return min(max(x, int(np.iinfo(dtype).min)), int(np.iinfo(dtype).max))


def fixed_point(real):
    """(m, s) with real near m / 2^s, and |m| in [2^30, 2^31)."""
    fraction, exponent = math.frexp(real)
    m = rounded(Fraction(fraction) * 2**31, "away")
    return (m // 2, 30 - exponent) if abs(m) == 2**31 else (m, 31 - exponent)


def parse(switches):
    """What a list of switches asks for, by the names of Way's fields and of the quirks."""
    asked = {}
    for entry in filter(None, switches.split(",")):
        name, _, value = entry.partition("=")
        if name == "android-cpu":
            asked.update(dict.fromkeys(ANDROID_CPU, "on"))
        elif name == "rounding":
            asked.update({"rule": (value,)} if value in DIRECTIONS else {"scaling": value})
        elif entry == "multiplier=256ths":
            asked["in_256ths"] = True
        elif name == "multiplier":
            asked["cut" if "16-bit" in value else "derivation"] = value
        else:
            asked[{"ties": "rule", "zero-point": "zero"}.get(name, name)] = value
    return asked


@dataclass(frozen=True)
class Way:
    """How one site scales an integer."""

    scaling: str
    derivation: str = "binary64"
    zero: str = "after"
    rule: object = None
    cut: str = ""
    in_256ths: bool = False

    def switched(self, asked):
        is_directed = isinstance(asked.get("rule"), tuple)
        scaling = asked.get("scaling", "single" if is_directed and self.scaling == "double" else self.scaling)
        zero = "after" if scaling in FIXED_POINT else self.zero
        rule, cut = (self.rule, self.cut) if scaling == self.scaling else (None, "")
        way = replace(self, scaling=scaling, zero=zero, rule=rule or USUAL_TIES[scaling], cut=cut)
        return replace(
            way, **{name: asked[name] for name in ("derivation", "zero", "rule", "cut", "in_256ths") if name in asked}
        )

    def narrow(self, x):
        return f32(x) if self.scaling == "float32" else float(x)

    def factor(self, first, second, divisor):
        product = first * second if self.derivation == "binary64" else f32(first * second)
        real = f32(product / divisor) if self.derivation == "float32" else product / divisor
        real = round(real * 256) / 256 if self.in_256ths else real
        return self.given(*fixed_point(real)) if self.cut or self.scaling in FIXED_POINT else self.narrow(real)

    def given(self, m, shift):
        """A pair in fixed point, and otherwise a float."""
        if self.cut:
            m = min((m + (2**15 if self.cut == "16-bit" else 0)) >> 16, 2**15 - 1) << 16
        return (m, shift) if self.scaling in FIXED_POINT else self.narrow(m / 2**shift)

    def scale(self, v, factor, zero=0):
        """Not yet saturated."""
        if self.scaling not in FIXED_POINT:
            return self.finish(self.narrow(self.narrow(v) * factor), zero, self.narrow)
        m, shift = factor
        if self.scaling == "single":
            return self.finish(Fraction(v * m, 2**shift), zero)
        if shift <= 31:
            return rounded(Fraction(v * m, 2**shift), "up") + zero
        return self.finish(Fraction(rounded(Fraction(v * m, 2**31), "up"), 2 ** (shift - 31)), zero)

    def finish(self, steps, zero, narrow=Fraction):
        return rounded(narrow(steps + zero), self.rule) if self.zero == "before" else rounded(steps, self.rule) + zero

    def results(self, values, factor, zero, dtype=np.int8):
        """The output and the inner values of a requantization."""
        y = [saturated(self.scale(v, factor, zero), dtype) for v in values]
        if self.scaling in FIXED_POINT:
            return {"": y, ".multiplier": [factor[0]], ".shift": [factor[1]]}
        return {"": y, ".multiplier": [factor], ".unrounded": [self.narrow(self.narrow(v) * factor) for v in values]}


def quantized(asked, reals, scale, zero, dtype=np.int8, precision="float32", rule="even", order="after"):
    """The output and the unrounded values of a quantizer of floats."""
    precision = asked["scaling"] if asked.get("scaling") in ("float32", "binary64") else precision
    way = Way(precision, zero=asked.get("zero", order), rule=asked.get("rule", rule))
    steps = [way.narrow(way.narrow(x) / scale) for x in reals]
    if asked.get("reciprocal-scale") == "on":
        steps = [way.narrow(way.narrow(x) * way.narrow(1 / scale)) for x in reals]
    return {"": [saturated(way.finish(x, zero, way.narrow), dtype) for x in steps], ".unrounded": steps}


def accumulated(asked, x, x_zero, w, w_zero, bias=0, usual=None):
    """An int32 sum of products of two lists, or None if it is unpredictable."""
    kind = asked.get("accumulator", usual)
    total = 0
    for term in [*((a - x_zero) * (b - w_zero) for a, b in zip(x, w, strict=True)), bias]:
        total = min(max(total + term, -(2**31)), 2**31 - 1) if kind == "saturate" else total + term
    if kind == "int16-pairs":
        pairs = (x[k] * w[k] + x[k + 1] * w[k + 1] for k in range(0, len(x) - 1, 2))
        total += sum(min(max(pair, -32768), 32767) - pair for pair in pairs)
    wrapped = (total + 2**31) % 2**32 - 2**31
    return wrapped if kind or wrapped == total else None


def added(asked, own, scheme, a, b, y, sign=1, scales_first=False):
    """a and b are (values, scale, zero point), and y is (scale, zero point). With `scales_first`, b gets its sign after
    it is scaled."""
    way = own.switched(asked)
    scheme = asked.get("add", "headroom" if way.scaling in FIXED_POINT else scheme)
    (a, a_scale, a_zero), (b, b_scale, b_zero), (y_scale, y_zero) = a, b, y
    pairs = list(zip(a, b, strict=True))
    if scheme == "headroom":
        t = 2 * max(a_scale, b_scale)
        before, after = (1, sign) if scales_first else (sign, 1)
        to_a, to_b = way.factor(a_scale, 1, t), way.factor(before * b_scale, 1, t)
        sums = [way.scale((p - a_zero) << 20, to_a) + after * way.scale((q - b_zero) << 20, to_b) for p, q in pairs]
        return {**way.results(sums, way.factor(t, 1, 2**20 * y_scale), y_zero), ".accumulator": sums}
    if scheme == "one-shift":
        ratios = f32(a_scale / y_scale), f32(b_scale / y_scale)
        shift = 21 - math.frexp(max(ratios))[1]
        to_a, to_b = (round(ratio * 2**shift) for ratio in ratios)
        sums = [(p - a_zero) * to_a + sign * (q - b_zero) * to_b for p, q in pairs]
        way = replace(Way("single").switched(asked), cut="")
        return {**way.results(sums, way.given(1, shift), y_zero), ".accumulator": sums}

    def fma(p, q, r):
        exact = Fraction(p) * Fraction(q) + Fraction(r)
        return f32_of_exact(exact) if way.scaling == "float32" else float(exact)

    to_a, to_b = way.factor(a_scale, 1, y_scale), way.factor(b_scale, 1, y_scale)
    first, last = (y_zero, 0) if way.zero == "before" else (0, y_zero)
    offset = way.narrow(first - fma(to_a, a_zero, way.narrow(to_b * b_zero)))
    sums = [fma(p, to_a, fma(q, to_b, offset)) for p, q in pairs]
    return {"": [saturated(rounded(total, way.rule) + last, np.int8) for total in sums], ".unrounded": sums}


def resized(asked, image, height, width):
    """A bilinear resize of a list of rows, with neither aligned corners nor half-pixel centres."""
    blend = asked.get("bilinear", "float32")

    def neighbours(i, before, after):
        """Two indices into the image, each with its weight."""
        if blend == "10-bit":
            position = Fraction(i * ((1024 * before + after // 2) // after), 1024)
        else:
            position = f32(i * f32(before / after))
        first = math.floor(position)
        weight = Fraction(round(2048 * (position - first)), 2048) if blend == "11-bit" else position - first
        return (first, f32(1 - weight) if blend == "float32" else 1 - weight), (min(first + 1, before - 1), weight)

    def pixel(rows, columns):
        corners = [(image[r][c], row_weight, weight) for c, weight in columns for r, row_weight in rows]
        if blend != "float32":
            return rounded(sum(x * p * q for x, p, q in corners), "away" if blend == "10-bit" else "up")
        total = 0
        for x, p, q in corners:
            total = f32(total + f32(f32(x * p) * q))
        return math.trunc(f32(total + 0.5))

    return [
        pixel(neighbours(i, len(image), height), neighbours(j, len(image[0]), width))
        for i in range(height)
        for j in range(width)
    ]
