#include "loaders/nnapi/op.h"

#include "loaders/common/rearrange.h"
#include "loaders/nnapi/operands.h"

namespace qref::nnapi {

Op::Op(const Declaration& declaration, Lowering& lowering) : Declaration(declaration), lowering_(lowering) {
  for (Dim i = 0; i < input_count(); ++i) {
    if (operand(i).type == OperandType::SUBGRAPH || (parameter(i).omissible && !optional_input(i))) continue;
    const Dim rank = input(i).rank();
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

}  // namespace qref::nnapi
