#include "loaders/tflite/operators/layers.h"

#include "ops/movement.h"
#include "recipes/dynamic_range.h"

namespace qref::tflite {

using enum ElementType;

Value to_steps(Layout layout, Value sequence) {
  return layout == Layout::one_step ? insert_axis(sequence, 0) : from_steps(layout, sequence);
}

Value from_steps(Layout layout, Value steps) {
  if (layout == Layout::one_step) return remove_axes(steps, {0});
  return layout == Layout::time_major ? steps : transpose(steps, {1, 0, 2});
}

SourceLayout Direction::source_layout() const {
  return [own = layout](Value steps) { return from_steps(own, steps); };
}

FloatWeights::FloatWeights(const Op& op, Dim typical)
    : op_(op), type_(op.input_of_type(typical, {float32, int8, uint8}).type()) {
  if (type_ != float32) rows_ = op.flag("asymmetric_quantize_inputs") ? RowRange::asymmetric : RowRange::symmetric;
}

// Early converters gave signed weights the type uint8. LiteRT reads them as int8, and never reads a zero point.
Value FloatWeights::matrix(Dim index, const Shape& shape) const {
  const Value stored = input_of(op_, index, type_, shape);
  if (!rows_) return stored;
  return to_float64(type_ == int8 ? stored : emit(ops::Bitcast{int8}, {stored})) * op_.input_tensor(index).scale();
}

Value FloatWeights::elementwise(Dim index, const Shape& shape) const { return cast(matrix(index, shape), float32); }

Value FloatWeights::operand(Value x, const std::string& label) const {
  if (!rows_) return x;
  const Quantized rows = quantize_rows(op_.lowering(), x, *rows_, label);
  return to_float64(centered(rows)) * to_float64(rows.scale);
}

Value FloatWeights::operand(const Direction& direction) const {
  Values parts{operand(direction.x, direction.prefix + "input")};
  if (direction.auxiliary) parts.push_back(operand(direction.auxiliary, direction.prefix + "auxiliary_input"));
  return to_steps(direction.layout, concat(parts, direction.x.rank() - 1));
}

Value input_of(const Op& op, Dim index, ElementType type, const Shape& shape) {
  op.input_of_type(index, {type});
  return op.input_of_shape(index, shape);
}

float symmetric_scale(const Op& op, Dim index) {
  const FileTensor& tensor = op.input_tensor(index);
  const float scale = tensor.scale();
  require(tensor.zero_point() == 0, "\"{}\" has zero point {}, expected 0", tensor.name, tensor.zero_point());
  return scale;
}

Value state_of(const Op& op, Dim index, ElementType type, const Shape& shape) {
  const FileTensor& tensor = op.input_tensor(index);
  require(tensor.is_variable, "the state \"{}\" is not a variable", tensor.name);
  const Value state = op.input_of_type(index, {type});
  require(state.size() == element_count(shape), "the state \"{}\" has shape {}, expected {}", tensor.name,
          state.shape(), shape);
  return reshape(state, shape);
}

void keep_last_step(const Op& op, Dim index, Value steps, bool reverse) {
  if (steps.dim(0) > 0) op.set_state(index, slice(steps, 0, reverse ? 0 : steps.dim(0) - 1, 1));
}

ops::Activation cell_activation(const Op& op) {
  using ops::Activation;
  switch (op.integer("fused_activation_function")) {
    case 0: return {Activation::identity};
    case 1: return {Activation::relu};
    case 2: return {Activation::bounded, -1, 1};
    case 3: return {Activation::bounded, 0, 6};
    case 4: return {Activation::tanh};
    default:
      unsupported("the activation is {}, and only NONE, RELU, RELU_N1_TO_1, RELU6 and TANH are supported",
                  op.statement().option("fused_activation_function").text);
  }
}

}  // namespace qref::tflite
