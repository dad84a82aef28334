// Operators that make a tensor from attributes or from a shape.
#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "loaders/onnx/operators.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

using enum ElementType;

Tensor constant_value(const Node& node) {
  if (node.has("value")) return node.tensor("value");
  if (node.has("sparse_value")) return node.tensor("sparse_value");
  if (node.has("value_int")) return tensor_of_integers(int64, {}, node.integers("value_int"));
  if (node.has("value_float")) return tensor_of_floats(float32, {}, node.reals("value_float"));
  if (node.has("value_ints")) {
    const Dims values = node.integers("value_ints");
    return tensor_of_integers(int64, {std::ssize(values)}, values);
  }
  if (node.has("value_floats")) {
    const std::vector<double> values = node.reals("value_floats");
    return tensor_of_floats(float32, {std::ssize(values)}, values);
  }
  unsupported("string tensors are not implemented");
}

void lower_constant(Lowering& op, const Node& node) {
  const auto count = std::ranges::count_if(node.attributes, [](const auto& a) { return !a.first.starts_with("__"); });
  require(count == 1, "it has {} attributes, expected one that gives the value", count);
  op.set_output(0, op.constant(constant_value(node)));
}

constexpr OperatorRow kRows[] = {
    {"Constant", "-> output:any",
     "value:tensor sparse_value@11:sparse_tensor value_float@12:float value_floats@12:floats value_int@12:int "
     "value_ints@12:ints value_string@12:string value_strings@12:strings",
     "", lower_constant},
};

}  // namespace

OperatorRows generator_operators() { return kRows; }

}  // namespace qref::onnx
