#include "graph/expressions.h"
#include "loaders/onnx/operators.h"
#include "ops/gelu.h"

namespace qref::onnx {
namespace {

void gelu(Lowering& op, const Node& node) {
  op.set_output(0, emit(ops::Gelu{.tanh_form = node.string("approximate") == "tanh"}, {op.input(0)}));
}

constexpr OperatorRow kRows[] = {
    {"Gelu@20", "X:T -> Y:T", "approximate:none|tanh", "T=floats|bfloat16", gelu},
};

}  // namespace

OperatorRows activation_operators() { return kRows; }

}  // namespace qref::onnx
