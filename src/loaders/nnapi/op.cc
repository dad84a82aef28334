#include "loaders/nnapi/op.h"

#include <algorithm>
#include <array>
#include <set>

#include "loaders/nnapi/operands.h"
#include "recipes/rearrange.h"

namespace qref::nnapi {
namespace {

// NNAPI lets a tensor with no elements flow only through some operations. Android refuses one in these.
bool refuses_empty_inputs(OperationType type) {
  using enum OperationType;
  // clang-format off
  constexpr std::array kRefusing{
      ABS, BATCH_MATMUL, CHANNEL_SHUFFLE, ELU, EQUAL, EXP, FILL, FLOOR, GATHER, GREATER, GREATER_EQUAL,
      INSTANCE_NORMALIZATION, L2_NORMALIZATION, LESS, LESS_EQUAL, LOCAL_RESPONSE_NORMALIZATION, LOG, LOG_SOFTMAX,
      LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, MIRROR_PAD, NEG, NOT_EQUAL, PACK, PRELU, RANK, REDUCE_ALL, REDUCE_ANY,
      REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REDUCE_SUM, REVERSE, RSQRT, SELECT, SIN, SQRT, SQUEEZE, STRIDED_SLICE,
      TOPK_V2};
  // clang-format on
  return std::ranges::find(kRefusing, type) != kRefusing.end();
}

}  // namespace

Op::Op(const Declaration& declaration, Lowering& lowering) : Declaration(declaration), lowering_(lowering) {
  for (Dim i = 0; i < input_count(); ++i) {
    if (operand(i).type == OperandType::SUBGRAPH || (parameter(i).omissible && !optional_input(i))) continue;
    const Dim rank = input(i).rank();
    if (input(i).size() == 0 && refuses_empty_inputs(operation_type())) {
      invalid("{} has shape {}, but this operation takes no empty tensor", describe(i), input(i).shape());
    }
    if (row().max_rank > 0 && parameter(i).type == "T" && rank > row().max_rank) {
      invalid("{} has rank {}, expected at most {}", describe(i), rank, row().max_rank);
    }
  }
}

Value Op::optional_input(Key key) const {
  return lists(key) ? lowering_.optional_input(locate(key).position) : Value();
}

Value Op::input(Key key) const {
  const Value value = optional_input(key);
  if (!value) invalid("{} may not be omitted", describe(key));
  return value;
}

Value Op::input_of_rank(Key key, Dim rank) const {
  const Value value = input(key);
  if (value.rank() != rank) invalid("{} has shape {}, expected rank {}", describe(key), value.shape(), rank);
  return value;
}

Value Op::input_of_shape(Key key, const Shape& shape) const {
  const Value value = input_of_rank(key, std::ssize(shape));
  if (!matches(value.shape(), shape)) invalid("{} has shape {}, expected {}", describe(key), value.shape(), shape);
  return value;
}

Dim Op::integer_from(Key key, Dim low, Dim high) const {
  const Dim value = integer(key);
  if (value >= low && value <= high) return value;
  invalid("{} is {}, expected {}", describe(key), value,
          high == INT32_MAX ? text("at least {}", low) : text("from {} to {}", low, high));
}

Dims Op::integers(Key key, Dim count) const { return known_integers(input_of_shape(key, {count})); }

Dim Op::axis(Key key, Dim rank) const {
  return resolve_axis(lists(key) ? integer_from(key, -rank, rank - 1) : -1, rank);
}

Dims Op::axes(Key key, Dim rank) const {
  std::set<Dim> named;
  for (const Dim axis : integers(key)) {
    if (axis < -rank || axis >= rank)
      invalid("{} has {}, expected from {} to {}", describe(key), axis, -rank, rank - 1);
    named.insert(resolve_axis(axis, rank));
  }
  return {named.begin(), named.end()};
}

Value Op::image(Key key) const {
  const Value x = input_of_rank(key, 4);
  return flag("nchw") ? to_channels_last(x) : x;
}

Value Op::in_layout(Value nhwc) const { return flag("nchw") ? to_channels_first(nhwc) : nhwc; }

void Op::set_output(Key key, Value value) const {
  if (const std::optional<Shape> declared = declared_shape(operand(key));
      declared && !matches(value.shape(), declared)) {
    invalid("the result has shape {}, but {} is declared as {}", value.shape(), describe(key), *declared);
  }
  lowering_.set_output(locate(key).position, value);
}

void Op::set_raw_output(Key key, Value value, Key source) const {
  // An int32 tensor's scale matters only to a bias, so NNAPI holds none but a model's output to it.
  if (is_quantized(key) || operand(key).lifetime == Lifetime::SUBGRAPH_OUTPUT) require_same_quantization(key, source);
  set_output(key, value);
}

Value without_axes(Value x, const Dims& axes) {
  const Value y = remove_axes(x, axes);
  return y.rank() == 0 ? reshape(y, {1}) : y;
}

}  // namespace qref::nnapi
