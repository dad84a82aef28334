// LSTM with kernel_type BASIC: (x, h, weights, bias, c) -> (h', c', [x, h], the gates' sums).
#include <array>

#include "loaders/tflite/operators/lstm.h"
#include "ops/products.h"
#include "recipes/quantized_lstm.h"
#include "recipes/rearrange.h"

namespace qref::tflite {
namespace {

using enum ElementType;
using ops::Unary;

constexpr Dim kPreviousOutput = 1;
constexpr Dim kWeights = 2;
constexpr Dim kBias = 3;
constexpr Dim kPreviousCell = 4;

/// The file's gates are i, g, f, o, and the recipes' i, f, g, o. This leads from either order to the other.
template <class Gates>
std::array<Value, 4> reordered(const Gates& gates) {
  return {gates[0], gates[2], gates[1], gates[3]};
}

std::array<Value, 4> gates_along(Value x, Dim axis) { return reordered(split(x, axis, Dims(4, x.dim(axis) / 4))); }

BasicLstmStep float_step(const Op& op, Value inputs, Value weights, Value bias, Value c) {
  const auto sums = gates_along(emit(ops::MatMul{float64}, {inputs, transpose(weights, {1, 0}), bias, {}, {}}), 1);
  BasicLstmStep step;
  std::array<Value, 4> gates;
  for (const auto gate : ops::QuantizedLstm::kGates) {
    gates[gate] = unary(gate == ops::QuantizedLstm::cell_gate ? Unary::tanh : Unary::sigmoid, sums[gate]);
    step.sums[gate] = cast(sums[gate], float32);
    op.lowering().expose_state(std::string(kGateLabels[gate]), cast(gates[gate], float32));
  }
  const auto [i, f, g, o] = gates;
  const Value kept = f * to_float64(c);
  const Value cell = kept + i * g;
  step.output = cast(o * unary(Unary::tanh, cell), float32);
  step.cell = cast(cell, float32);
  return step;
}

// The kernel takes x and h to have scale 1/128 and zero point 128, whatever the file says.
BasicLstmStep integer_step(const Op& op, Value inputs, Value weights, Value bias, Value c) {
  const float cell_scale = op.output_tensor(1).scale();
  require(power_of_two_exponent(cell_scale) == -11, "the cell state has scale {}, expected 2^-11", cell_scale);
  const BasicQuantizedLstm cell{.weights = gates_along(weights, 0),
                                .biases = gates_along(bias, 0),
                                .weights_zero = op.input_tensor(kWeights).zero_point(),
                                .bias_scale = op.input_tensor(kBias).scale()};
  return basic_quantized_lstm_step(op.lowering(), cell, inputs, c);
}

}  // namespace

void lower_basic_lstm(Op& op) {
  require(op.input_count() == 5 && op.output_count() == 4, "it has {} inputs and {} outputs, expected 5 and 4",
          op.input_count(), op.output_count());
  require(
      cell_activation(op).function == ops::Activation::tanh && op.real("cell_clip") == 0 && op.real("proj_clip") == 0,
      "the BASIC kernel is given a clip or an activation, expected TANH and no clip");
  const ElementType type = op.input_of_type(0, {float32, uint8}).type();
  const bool has_floats = type == float32;
  const Value x = op.input_of_rank(0, 2);
  const Value h = input_of(op, kPreviousOutput, type, {x.dim(0), kUnknownExtent});
  const Value inputs = concat({x, h}, 1);
  const Value weights = input_of(op, kWeights, type, {4 * h.dim(1), inputs.dim(1)});
  const Value bias = input_of(op, kBias, has_floats ? float32 : int32, {4 * h.dim(1)});
  const Value c = input_of(op, kPreviousCell, has_floats ? float32 : int16, h.shape());

  const BasicLstmStep step = (has_floats ? float_step : integer_step)(op, inputs, weights, bias, c);
  const std::array<Value, 4> sums = reordered(step.sums);
  op.set_output(step.output, 0);
  op.set_output(step.cell, 1);
  op.set_output(inputs, 2);
  op.set_output(concat({sums.begin(), sums.end()}, 1), 3);
  if (op.input_tensor(kPreviousOutput).is_variable) op.set_state(kPreviousOutput, step.output);
  if (op.input_tensor(kPreviousCell).is_variable) op.set_state(kPreviousCell, step.cell);
}

}  // namespace qref::tflite
