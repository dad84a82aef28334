// Operators that keep the elements and their order.
#include <algorithm>

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

void identity(Lowering& op, const OnnxNode& /*node*/) { op.set_output(0, op.input(0)); }

void dropout(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Value ratio = as_scalar("ratio", op.optional_input(1));
  const Value training = as_scalar("training_mode", op.optional_input(2));
  if (training && known_integer(training) != 0 && (!ratio || known_float(ratio) != 0)) {
    unsupported("training mode is not implemented");
  }
  op.set_output(0, x);
  if (op.has_output(1)) {
    op.set_output(1, broadcast(scalar(x, node.opset < 10 ? x.type() : ElementType::boolean, 1), x.shape()));
  }
}

// An extent of 0 copies the input's unless allowzero is set, and one of -1 takes what is left.
void lower_reshape(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Dims asked = list_parameter(op, node, "shape", 1).value_or(Dims{});
  Shape shape = asked;
  for (Dim axis = 0; axis < std::ssize(shape); ++axis) {
    require(shape[axis] >= -1, "shape has an entry of {}, expected -1 or more", shape[axis]);
    if (shape[axis] != 0 || node.flag("allowzero")) continue;
    require(axis < x.rank(), "shape {} copies axis {}, which the input {} lacks", asked, axis, x.shape());
    shape[axis] = x.dim(axis);
  }
  require(std::ranges::count(shape, -1) <= 1, "shape is {}, expected at most one -1", asked);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const Dim others = element_count(shape);
    require(others != 0, "shape {} leaves its -1 open, since another extent is 0", asked);
    *open = x.size() / others;
  }
  require(element_count(shape) == x.size(), "shape {} does not fit the {} elements of {}", asked, x.size(), x.shape());
  op.set_output(0, reshape(x, shape));
}

void flatten(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Dim asked = node.integer("axis", 1);
  const Dim axis = asked == x.rank() ? asked : resolve_axis(asked, x.rank());
  op.set_output(0, reshape(x, {element_count(x.shape(), 0, axis), element_count(x.shape(), axis, x.rank())}));
}

void squeeze(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  if (const std::optional<Dims> axes = list_parameter(op, node, "axes", 1)) {
    return op.set_output(0, remove_axes(x, resolve_axes(*axes, x.rank())));
  }
  Shape shape = x.shape();
  std::erase(shape, 1);
  op.set_output(0, reshape(x, shape));
}

void unsqueeze(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  Dims axes = list_parameter(op, node, "axes", 1).value_or(Dims{});
  axes = resolve_axes(axes, x.rank() + std::ssize(axes));
  std::sort(axes.begin(), axes.end());
  Shape shape = x.shape();
  for (const Dim axis : axes) shape.insert(shape.begin() + axis, 1);
  op.set_output(0, reshape(x, shape));
}

constexpr OperatorRow kRows[] = {
    {"Identity", "input:T -> output:T", "", "T=any", identity},
    {"Dropout",
     "data:T ratio@12:floats|float8@22|bfloat16@22? training_mode@12:bool? -> output:T mask@1-9:T? mask@10:bool?",
     "ratio@1-11:float is_test@1-6:int consumed_inputs@1-5:ints seed@12:int", "T=floats|bfloat16@13|float8@22",
     dropout},
    {"Reshape", "data:T shape@5:int64 -> reshaped:T", "shape@1-4:ints consumed_inputs@1-4:ints allowzero@14:int",
     "T=floats|any@5", lower_reshape},
    {"Flatten", "input:T -> output:T", "axis:int", "T=floats|common@9|any@21", flatten},
    {"Squeeze", "data:T axes@13:int64? -> squeezed:T", "axes@1-12:ints", "T=common|any@21", squeeze},
    {"Unsqueeze", "data:T axes@13:int64 -> expanded:T", "axes@1-12:ints!", "T=common|any@21", unsqueeze},
};

}  // namespace

OperatorRows shape_operators() { return kRows; }

}  // namespace qref::onnx
