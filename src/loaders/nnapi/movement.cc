// Operations that reshape, repeat, cut, join or pad tensors.
#include "ops/movement.h"
#include "loaders/nnapi/op.h"
#include "loaders/nnapi/operands.h"

namespace qref::nnapi {
namespace {

using enum OperationType;

void lower_tile(Op& op) {
  const Value x = op.input("x");
  const Dims multiples = op.integers("multiples", x.rank());
  Shape shape = x.shape();
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    if (multiples[axis] < 0) invalid("{} is {}, but none may be negative", op.describe("multiples"), multiples);
    shape[axis] = checked_multiply(shape[axis], multiples[axis]);
  }
  if (const std::optional<Shape> declared = declared_shape(op.operand("y")); declared && !matches(shape, declared)) {
    invalid("{} is {}, which gives shape {}, but {} is declared as {}", op.describe("multiples"), multiples, shape,
            op.describe("y"), *declared);
  }
  op.set_raw_output("y", emit(ops::Tile{multiples}, {x}), "x");
}

}  // namespace

Rows movement_rows() {
  return {
      {TILE, kNumbers, "x:T multiples:TENSOR_INT32 -> y:T", lower_tile},
  };
}

}  // namespace qref::nnapi
