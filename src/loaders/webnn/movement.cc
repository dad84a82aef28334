// Operations that move elements without computing on them.
#include <algorithm>

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "ops/movement.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

Values lower_tile(const Call& op) {
  const Value x = op.input();
  const Dims repetitions = op.per_axis("repetitions", x.rank());
  require(std::ranges::count(repetitions, 0) == 0, "repetitions is {}, expected positive numbers", repetitions);
  return {emit(ops::Tile{repetitions}, {x})};
}

}  // namespace

Rows movement_rows() { return {{"tile", {}, lower_tile}}; }

}  // namespace qref::webnn
