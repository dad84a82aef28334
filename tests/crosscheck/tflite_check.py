"""Compares qref, bit for bit, with LiteRT's reference kernels, its default interpreter (XNNPACK) and TFLite Micro.

It imports the package qref: give it PYTHONPATH=build/python.
"""

import argparse
import sys
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_graph import Array, Tensor
from tflite_micro import runtime
from tflite_models import Maker, random_values

import qref

Frame = Sequence[Array]  # The inputs of one run.


def run_litert(resolver: OpResolverType, model: bytes, frames: Sequence[Frame]) -> Iterator[Array]:
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for frame in frames:
        for details, value in zip(interpreter.get_input_details(), frame, strict=True):
            interpreter.set_tensor(details["index"], value)
        interpreter.invoke()
        yield interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def run_micro(model: bytes, frames: Sequence[Frame]) -> Iterator[Array]:
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    for frame in frames:
        for index, value in enumerate(frame):
            interpreter.set_input(value, index)
        interpreter.invoke()
        yield interpreter.get_output(0).copy()


def run_qref(arithmetic: str, model: bytes, frames: Sequence[Frame]) -> Iterator[Array]:
    interpreter = qref.Interpreter(qref.load(model), arithmetic=arithmetic)
    for frame in frames:
        (output,) = interpreter.run(list(frame)).values()
        yield output


@dataclass(frozen=True)
class Engine:
    name: str
    arithmetic: str
    run: Callable[[bytes, Sequence[Frame]], Iterator[Array]]


REFERENCE = Engine("LiteRT's reference kernels", "", partial(run_litert, OpResolverType.BUILTIN_REF))
XNNPACK = Engine("XNNPACK", "xnnpack", partial(run_litert, OpResolverType.AUTO))
MICRO = Engine("TFLite Micro", "tflite-micro", run_micro)
ENGINES = [REFERENCE, XNNPACK, MICRO]

NONE, INT8, BYTES, SIGNED, ALL = "", "int8", "int8 uint8", "int8 int16", "int8 uint8 int16"


@dataclass(frozen=True)
class Family:
    """Models of one kind, and the types in which each engine has it.

    What XNNPACK does not take falls to LiteRT's optimized kernels, whose bits depend on the processor.
    """

    name: str
    make: Callable[[Maker], Tensor]
    reference: str
    xnnpack: str
    micro: str
    frames: int = 2


FAMILIES = [
    Family("CONV_2D", lambda m: m.convolution(m.image(), False), ALL, BYTES, SIGNED),
    Family("CONV_2D per channel", lambda m: m.convolution(m.image(), True), SIGNED, INT8, SIGNED),
    Family("DEPTHWISE", lambda m: m.convolution(m.image(), False, depthwise=True), ALL, BYTES, SIGNED),
    Family("DEPTHWISE per channel", lambda m: m.convolution(m.image(), True, depthwise=True), SIGNED, INT8, SIGNED),
    Family("TRANSPOSE_CONV", lambda m: m.transposed_convolution(m.image(), False), ALL, BYTES, SIGNED),
    Family("TRANSPOSE_CONV per channel", lambda m: m.transposed_convolution(m.image(), True), SIGNED, INT8, SIGNED),
    Family("FULLY_CONNECTED", lambda m: m.fully_connected(m.rows(), False), ALL, BYTES, SIGNED),
    Family("FULLY_CONNECTED per channel", lambda m: m.fully_connected(m.rows(), True), SIGNED, INT8, SIGNED),
    Family("BATCH_MATMUL", Maker.matrix_product, SIGNED, NONE, SIGNED),
    Family("ADD", lambda m: m.binary("ADD"), ALL, BYTES, SIGNED),
    Family("SUB", lambda m: m.binary("SUB"), ALL, BYTES, SIGNED),
    Family("MUL", lambda m: m.binary("MUL"), ALL, BYTES, SIGNED),
    Family("QUANTIZE from float", Maker.quantize, ALL, BYTES, SIGNED),
    Family("QUANTIZE", lambda m: m.unary("QUANTIZE", 8), ALL, BYTES, SIGNED),
    Family("DEQUANTIZE", Maker.dequantize, ALL, BYTES, ALL),
    Family("RELU", lambda m: m.unary("RELU", 8), ALL, NONE, SIGNED),
    Family("RELU6", lambda m: m.unary("RELU6", 12), ALL, NONE, SIGNED),
    Family("LEAKY_RELU", Maker.leaky_relu, ALL, BYTES, SIGNED),
    Family("PRELU", Maker.prelu, ALL, NONE, INT8),
    Family("HARD_SWISH", lambda m: m.unary("HARD_SWISH", 8), BYTES, NONE, INT8),
    Family("ELU", lambda m: m.unary("ELU", 8), INT8, INT8, INT8),
    Family("EXP", lambda m: m.unary("EXP", 40), SIGNED, NONE, NONE),
    Family("GELU", lambda m: m.unary("GELU", 8), BYTES, NONE, NONE),
    Family("LOGISTIC", lambda m: m.sigmoid("LOGISTIC"), ALL, BYTES, SIGNED),
    Family("TANH", lambda m: m.sigmoid("TANH"), ALL, BYTES, SIGNED),
    Family("SOFTMAX", lambda m: m.softmax(m.rows()), ALL, NONE, SIGNED),
    Family("LOG_SOFTMAX", Maker.log_softmax, BYTES, NONE, INT8),
    Family("AVERAGE_POOL_2D", lambda m: m.pool("AVERAGE_POOL_2D", m.image()), ALL, NONE, SIGNED),
    Family("MAX_POOL_2D", lambda m: m.pool("MAX_POOL_2D", m.image()), ALL, BYTES, SIGNED),
    Family("RESIZE_BILINEAR", lambda m: m.resize("RESIZE_BILINEAR", "ResizeBilinear"), ALL, BYTES, INT8),
    Family("RESIZE_NEAREST", lambda m: m.resize("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"), ALL, NONE, SIGNED),
    Family("MEAN", Maker.mean, ALL, BYTES, SIGNED),
    Family("network", Maker.network, ALL, BYTES, SIGNED),
    Family("SVDF", lambda m: m.svdf(m.rows()), INT8, NONE, INT8, frames=12),
    Family("LSTM", Maker.lstm, INT8, NONE, INT8, frames=5),
    Family("streaming", Maker.wake_word, INT8, INT8, INT8, frames=200),
]


def difference(engine: Engine, family: Family, type: str, random: np.random.Generator) -> str | None:
    """Draws a model, and gives its frames in turn to one interpreter on each side."""
    for _ in range(4):  # Now and then a bias and a RELU leave a result that is all but constant, which shows nothing.
        maker = Maker(random, type)
        maker.outputs = [family.make(maker)]
        model = maker.serialize()
        frames = [[random_values(random, x.shape, x.type) for x in maker.inputs] for _ in range(family.frames)]
        wanted = np.stack(list(engine.run(model, frames)))
        if len(np.unique(wanted)) >= 4:
            break
    else:
        return "each model that was drawn has fewer than 4 different results"
    try:
        found = np.stack(list(run_qref(engine.arithmetic, model, frames)))
    except qref.Error as error:
        return str(error)
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"found {found.dtype} {found.shape}, wanted {wanted.dtype} {wanted.shape}"
    differing = np.count_nonzero(found != wanted)
    return f"{differing} of {wanted.size} elements differ" if differing else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of everything that is random")
    parser.add_argument("--trials", type=int, default=8, help="models of each family, type and engine")
    parser.add_argument("--match", default="", help="only the families whose names contain this")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*no effect")  # No one operator uses all of a preset.

    passed: Counter[str] = Counter()
    failed = 0
    for family in FAMILIES:
        if arguments.match not in family.name:
            continue
        for engine, types in zip(ENGINES, (family.reference, family.xnnpack, family.micro), strict=True):
            for type in types.split():
                for trial in range(arguments.trials):
                    name = f"{family.name}, {type}, trial {trial}"
                    random = np.random.default_rng([arguments.seed, zlib.crc32(name.encode())])
                    if problem := difference(engine, family, type, random):
                        print(f"FAILED {name}, against {engine.name}: {problem}", flush=True)
                        failed += 1
                    else:
                        passed[engine.name] += 1
    for engine in ENGINES:
        print(f"{passed[engine.name]} models agree with {engine.name}")
    print(f"{failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
