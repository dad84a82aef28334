"""NNAPI's QUANTIZED_LSTM in Python's integers, sharing no code with qref or gemmlowp.

Running it prints the values that tests/loaders/nnapi/quantized_lstm_test.cc expects of the cell in
testdata/quantized_lstm.nnapi.textproto, with parts omitted and with each switch of android-cpu.
"""

import math
import struct

Vector = list[int]
GATES = ("input", "forget", "cell", "output")
BATCH, INPUTS, UNITS, OUTPUTS = 2, 5, 8, 3


def f32(x: float) -> float:
    return float(struct.unpack("f", struct.pack("f", x))[0])


def saturate(x: int, bits: int) -> int:
    return max(-(1 << bits - 1), min((1 << bits - 1) - 1, x))


def high(a: int, b: int, bits: int = 16) -> int:
    """The fixed-point product, with halves up."""
    return saturate((a * b + (1 << bits - 2)) >> bits - 1, bits)


def shifted(x: int, n: int) -> int:
    """x / 2^n, with halves away from zero."""
    magnitude = (abs(x) + (1 << n) // 2) >> n
    return -magnitude if x < 0 else magnitude


def truncated(a: int, b: int) -> int:
    return -(-a // b) if a < 0 else a // b


def multiplier(real: float) -> tuple[int, int]:
    fraction, exponent = math.frexp(real)
    return math.floor(fraction * 2**31 + 0.5), exponent


def scale(x: int, m: int, e: int) -> int:
    return shifted(high(x << max(e, 0), m, 32), max(-e, 0))


def constant(value: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(value, 15 - integer_bits))


def exp(a: int, k: int) -> int:
    """Of a <= 0 with k integer bits: a polynomial on the last quarter, times a constant for each bit above that."""
    if a == 0:
        return 32767
    f = 15 - k
    r = a % (1 << f - 2) - (1 << f - 2)
    t = (r << k) + (1 << 12)
    t2 = high(t, t)
    p = shifted(high(shifted(high(t2, t2), 2) + high(t2, t), constant(1 / 3)) + t2, 1)
    c = constant(math.exp(-1 / 8))
    y = saturate(c + high(c, t + p), 16)
    for j in range(-2, min(k, 5)):
        if (r - a) >> f + j & 1:
            y = high(y, constant(math.exp(-(2.0**j))))
    return y


def newton(y: int) -> int:
    """2 / (1 + y), with 2 integer bits."""
    d = (y + (1 << 15)) >> 1
    n = constant(48 / 17, 2) + high(d, constant(-32 / 17, 2))
    for _ in range(3):
        n += saturate(high(n, (1 << 13) - high(d, n)) << 2, 16)
    return n


def sigmoid(a: int) -> int:
    p = saturate(newton(exp(-abs(a), 3)) << 1, 16)
    return p if a > 0 else 32767 - p if a < 0 else 1 << 14


def tanh(a: int, k: int) -> int:
    t = saturate((newton(exp(-abs(a), k + 1)) - (1 << 13)) << 2, 16)
    return t if a > 0 else -t if a < 0 else 0


def inverse_sqrt(v: int) -> tuple[int, int]:
    if v <= 1:
        return 2**31 - 1, 0
    n = 11
    while v >= 2**29:
        v, n = v // 4, n + 1
    while v < 2**27:
        v, n = v * 4, n - 1
    half, y = shifted(v >> 1, 1), 2**28
    for _ in range(5):
        y = (high(3 * 2**27, y, 32) - high(half, high(high(y, y, 32), y, 32) << 6, 32)) << 3
    return high(y, 1518500250, 32) << max(-n, 0), -max(n, 0)


def seeded(operand: int, code: str, count: int) -> Vector:
    """The default value of one of the model's inputs, whose seed is 1000 + its index."""
    x, data = 1000 + operand, b""
    while len(data) < count * struct.calcsize(code):
        halves: Vector = []
        while len(halves) < 2:
            x = 48271 * x % (2**31 - 1)
            if x - 1 < 0x7FFF0000:
                halves.append((x - 1) & 0xFFFF)
        data += struct.pack("<HH", halves[1], halves[0])
    return list(struct.unpack_from(f"<{count}{code}", data))


def products(weights: Vector, x: Vector, zero: int) -> Vector:
    """For each row of the batch and then each row of the weights."""
    n = len(x) // BATCH
    return [
        sum(weights[row + k] * (x[b * n + k] - zero) for k in range(n))
        for b in range(BATCH)
        for row in range(0, len(weights), n)
    ]


def layer_norm(row: Vector, weights: Vector, bias: int) -> Vector:
    mean = truncated(1024 * sum(row), UNITS)
    variance = truncated(sum(a * a for a in row) * (2**20 // UNITS) - mean * mean, 2**20)
    m, e = multiplier(f32(5e-5))
    normalized = [scale(1024 * a - mean, *inverse_sqrt(variance)) for a in row]
    return [saturate(scale(shifted(n * weights[u] + bias, 10), m, e + 12), 16) for u, n in enumerate(normalized)]


def gate_sum(gate: int, cell: Vector, bias: int, options: set[str]) -> Vector:
    normalized = "no-layer-norm" not in options
    t = f32(0.0005) if normalized or "gate-scale-misread" in options else 2**-12
    b = 0 if normalized or "bias-ignored" in options else bias
    from_input = products(seeded(1 + gate, "b", UNITS * INPUTS), seeded(0, "b", BATCH * INPUTS), 3)
    from_output = products(seeded(5 + gate, "b", UNITS * OUTPUTS), seeded(13, "b", BATCH * OUTPUTS), -7)
    input_factor = multiplier(f32(f32(f32(0.004) * f32(0.01)) / t))
    output_factor = multiplier(f32(f32(f32(0.005) * f32(0.008)) / t))
    a = [saturate(scale(v + b, *input_factor), 16) for v in from_input]
    a = [saturate(a[j] + scale(v, *output_factor), 16) for j, v in enumerate(from_output)]
    if GATES[gate] != "cell" and "no-peephole" not in options:
        weights = seeded(9 + min(gate, 2), "h", UNITS)
        length = OUTPUTS if "peephole-stride" in options else UNITS
        for j in range(BATCH * length):
            term = scale(weights[j % length] * cell[j], *multiplier(f32(2**-13 * f32(1e-6) / t)))
            a[j] = saturate(a[j] + term, 16)
    if normalized:
        a = [v for j in (0, UNITS) for v in layer_norm(a[j : j + UNITS], seeded(15 + gate, "h", UNITS), bias)]
    return a


def step(options: set[str]) -> tuple[Vector, Vector]:
    """The output and the cell state."""
    bias = 5000 if "no-layer-norm" in options else 5000000
    c = seeded(14, "h", BATCH * UNITS)
    f = [sigmoid(a) for a in gate_sum(1, c, bias, options)]
    g = [tanh(a, 3) for a in gate_sum(2, c, bias, options)]
    i = [32767 - v for v in f] if "cifg" in options else [sigmoid(a) for a in gate_sum(0, c, bias, options)]
    limit = int(2.5 * 2**13)
    cell = [max(-limit, min(limit, shifted(f[j] * c[j], 15) + shifted(i[j] * g[j], 17))) for j in range(len(c))]
    o = [sigmoid(a) for a in gate_sum(3, cell, bias, options)]

    zero = -5 if "hidden-zero-point-subtracted" in options else 5
    hidden_factor = multiplier(f32(2**-30 / f32(0.008)))
    hidden = [saturate(scale(o[j] * tanh(cell[j], 2), *hidden_factor) + zero, 8) for j in range(len(c))]
    factor = multiplier(f32(f32(f32(0.005) * f32(0.008)) / f32(0.008)))
    sums = products(seeded(12, "b", OUTPUTS * UNITS), hidden, zero)
    centre, step_size = (0, 0.005) if "projection-clip-scale" in options else (-7, 0.008)
    limit = int(f32(f32(0.41) / f32(step_size)))
    return [max(centre - limit, min(centre + limit, scale(v - 900, *factor) - 7)) for v in sums], cell


if __name__ == "__main__":
    for variant in (
        "",
        "cifg",
        "no-peephole",
        "peephole-stride",
        "projection-clip-scale",
        "no-layer-norm",
        "no-layer-norm gate-scale-misread",
        "no-layer-norm bias-ignored",
    ):
        print(f"{variant or 'as it stands'}:", *step(set(variant.split())))
