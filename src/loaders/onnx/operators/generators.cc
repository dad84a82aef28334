// Operators that make a tensor from attributes or from a shape.
#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "ops/remarks.h"
#include "recipes/rearrange.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

using enum ElementType;

Tensor constant_value(const OnnxNode& node) {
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

void lower_constant(Lowering& op, const OnnxNode& node) {
  const auto count = std::ranges::count_if(node.attributes, [](const auto& a) { return !a.first.starts_with("__"); });
  require(count == 1, "it has {} attributes, expected one that gives the value", count);
  const Tensor value = constant_value(node);
  node.check_output_type(0, value.type());
  op.set_output(0, op.constant(value));
}

void constant_of_shape(Lowering& op, const OnnxNode& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : tensor_of_floats(float32, {}, {0});
  node.check_output_type(0, value.type());
  op.set_output(0, broadcast(as_scalar("value", op.constant(value)), known_list("the shape", op.input(0))));
}

// y[row, column] = (column - row == k)
void eye_like(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  require_rank("the input", x, 2);
  const ElementType type = node.element_type("dtype", x.type());
  node.check_output_type(0, type);
  const Value diagonal = counting(op.builder(), x.dim(1)) - along_axis(counting(op.builder(), x.dim(0)), 0, 2);
  op.set_output(0, cast(compare(ops::Compare::equal, diagonal, int64_scalar(op, node.integer("k", 0))), type));
}

// max(ceil((limit - start) / delta), 0)
Dim range_length(double start, double limit, double delta) {
  const double length = std::ceil((limit - start) / delta);
  require(!std::isnan(length), "there is no range from {} to {} by {}", start, limit, delta);
  if (length >= 0x1p62) unsupported("the range has {} elements", length);
  return length > 0 ? static_cast<Dim>(length) : 0;
}

// The same, exactly. A distance between two int64 values needs all 64 bits.
Dim range_length(Dim start, Dim limit, Dim delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const auto distance = [](Dim a, Dim b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
  };
  const std::uint64_t length = (distance(start, limit) - 1) / distance(0, delta) + 1;
  if (length >= std::uint64_t{1} << 62) unsupported("the range has {} elements", length);
  return static_cast<Dim>(length);
}

// y[i] = start + i * delta
void range(Lowering& op, const OnnxNode& /*node*/) {
  const ElementType type = op.input(0).type();
  const ElementType wide = is_float(type) ? float64 : int64;
  const Value start = cast(as_scalar("start", op.input(0)), wide);
  const Value limit = cast(as_scalar("limit", op.input(1)), wide);
  const Value delta = cast(as_scalar("delta", op.input(2)), wide);
  require(known_float(to_float64(delta)) != 0, "delta is 0");
  const Dim length = is_float(type) ? range_length(known_float(start), known_float(limit), known_float(delta))
                                    : range_length(known_integer(start), known_integer(limit), known_integer(delta));
  const Value travelled =
      binary(ops::Binary::multiply, cast(counting(op.builder(), length), wide), delta, Overflow::wrap);
  const Value y = binary(ops::Binary::add, start, travelled, Overflow::wrap);
  if (is_float(type)) emit_all(ops::Stepped{}, {y});
  op.set_output(0, cast(y, type));
}

void shape_of(Lowering& op, const OnnxNode& node) {
  const Shape& shape = op.input(0).shape();
  const Dim rank = std::ssize(shape);
  const auto bound = [&](Dim axis) { return std::clamp<Dim>(axis < 0 ? axis + rank : axis, 0, rank); };
  const Dim start = bound(node.integer("start", 0));
  const Dim end = std::max(start, bound(node.integer("end", rank)));
  op.set_output(0, op.constant(tensor_of_integers(int64, {end - start}, {shape.begin() + start, shape.begin() + end})));
}

void size_of(Lowering& op, const OnnxNode& /*node*/) { op.set_output(0, int64_scalar(op, op.input(0).size())); }

constexpr OperatorRow kRows[] = {
    // Opsets before 9 list only floats, but all exporters of their time wrote integer constants too.
    {"Constant", "-> output:any",
     "value:tensor sparse_value@11:sparse_tensor value_float@12:float value_floats@12:floats value_int@12:int "
     "value_ints@12:ints value_string@12:string value_strings@12:strings",
     "", lower_constant},
    {"ConstantOfShape@9", "input:int64 -> output:basic|any@20", "value:tensor", "", constant_of_shape},
    {"EyeLike@9", "input:basic|bfloat16@22 -> output:basic|bfloat16@22", "dtype:int k:int", "", eye_like},
    {"Range@11", "start:T limit:T delta:T -> output:T", "stash_type@27:int",
     "T=float32|float64|int16|index|float16@27|bfloat16@27", range},
    {"Shape", "data:any -> shape:int64", "start@15:int end@15:int", "", shape_of},
    {"Size", "data:any -> size:int64", "", "", size_of},
};

}  // namespace

OperatorRows generator_operators() { return kRows; }

}  // namespace qref::onnx
