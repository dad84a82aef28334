#include "ops/movement.h"

#include "graph/expressions.h"
#include "loaders/onnx/operators.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

void tile(Lowering& op, const Node& /*node*/) {
  const Value x = op.input(0);
  const Value repeats = op.input(1);
  require(repeats.shape() == Shape{x.rank()}, "repeats has shape {}, expected [{}]: one entry per input axis",
          repeats.shape(), x.rank());
  op.set_output(0, emit(ops::Tile{known_integers(repeats)}, {x}));
}

constexpr OperatorRow kRows[] = {
    {"Tile@6", "input:T repeats:int64 -> output:T", "", "T=common", tile},
};

}  // namespace

OperatorRows movement_operators() { return kRows; }

}  // namespace qref::onnx
