// QUANTIZED_LSTM and QUANTIZED_16BIT_LSTM.
#include "recipes/quantized_lstm.h"

#include <cmath>

#include "arithmetic/settings.h"
#include "loaders/nnapi/lstm_weights.h"

namespace qref::nnapi {
namespace {

using enum OperationType;
using ops::QuantizedLstm;
using Gate = QuantizedLstm::Gate;

/// p, for a cell state whose scale is 2^p.
int cell_scale_exponent(const Declaration& op) {
  const std::optional<int> exponent = power_of_two_exponent(op.scale("previous_cell"));
  if (!exponent) {
    invalid("{} has scale {}, expected a power of two", op.describe("previous_cell"), op.scale("previous_cell"));
  }
  return *exponent;
}

// QUANTIZED_LSTM

void check_quantized_lstm(const Declaration& op) {
  const int p = cell_scale_exponent(op);
  require(p <= -9, "{} has scale 2^{}, expected at most 2^-9", op.describe("previous_cell"), p);
  if (p < -15)
    unsupported("{} has scale 2^{}, below the least that tanh takes, 2^-15", op.describe("previous_cell"), p);
}

/// A scale that is given as a FLOAT32 operand.
float scale_parameter(const Op& op, Key key, Verdict unless_positive = Verdict::invalid) {
  const auto scale = static_cast<float>(op.real(key));
  if (!(scale > 0 && std::isfinite(scale))) {
    fail(unless_positive, text("{} is {}, expected a positive scale", op.describe(key), scale));
  }
  return scale;
}

bool has_quirk(const Op& op, Quirk quirk) {
  return op.lowering().arithmetic().has_quirk(QuantizedLstmCell::site(), quirk);
}

// Whether every quirk of that preset is on. This does not count as their having an effect.
bool is_android_cpu(const Op& op) {
  const Site site = QuantizedLstmCell::site();
  const Choices asked = op.lowering().arithmetic().asked().choices_at(site);
  Choices with_preset = asked;
  with_preset.overlay(parse_arithmetic("android-cpu").choices_at(site));
  return with_preset == asked;
}

QuantizedLstmParameters::Weights with_scale(const Op& op, Key key, Value weights) {
  return {weights, weights ? op.scale(key) : 0};
}

QuantizedLstmParameters::Gate gate_of(const Op& op, const LstmWeights& weights, Gate gate) {
  if (!weights.input[gate]) return {};
  const GateNames names(gate, "");
  const std::string given_scale = text("{}_scale", kGateLabels[gate]);
  QuantizedLstmParameters::Gate parameters{
      .input = with_scale(op, names.input_weights, weights.input[gate]),
      .recurrent = with_scale(op, names.recurrent_weights, weights.recurrent[gate]),
      .peephole = with_scale(op, names.peephole_weights, weights.peephole[gate]),
      .layer_norm = with_scale(op, names.layer_norm_weights, weights.layer_norm[gate]),
      .bias = weights.bias[gate]};
  if (weights.layer_norm[gate]) {
    parameters.sum_scale = scale_parameter(op, given_scale);
    return parameters;
  }
  if (has_quirk(op, Quirk::gate_scale_misread))
    parameters.sum_scale = scale_parameter(op, given_scale, Verdict::unpredictable);
  if (has_quirk(op, Quirk::bias_ignored)) parameters.bias = {};
  return parameters;
}

QuantizedLstmParameters parameters_of(const Op& op, const LstmWeights& weights) {
  const std::int32_t hidden_zero = static_cast<std::int8_t>(op.integer("hidden_zero_point"));  // Its low byte.
  QuantizedLstmParameters parameters{
      .projection = with_scale(op, "projection_weights", weights.projection),
      .projection_bias = weights.projection_bias,
      .input = {op.scale("input"), op.zero_point("input")},
      .hidden = {scale_parameter(op, "hidden_scale"), hidden_zero},
      .output = {op.scale("previous_output"), op.zero_point("previous_output")},
      .cell_scale = op.scale("previous_cell"),
      .cell_clip = static_cast<float>(op.real("cell_clip")),
      .projection_clip = weights.projection ? static_cast<float>(op.real("projection_clip")) : 0};
  for (const Gate gate : QuantizedLstm::kGates) parameters.gates[gate] = gate_of(op, weights, gate);
  return parameters;
}

void lower_quantized_lstm(Op& op) {
  const Value x = op.input_of_rank("input", 2);
  const LstmWeights weights = read_lstm_weights(op, "", x.dim(1));
  if (weights.projection && !weights.projection_bias && is_android_cpu(op)) {
    unpredictable("{} is omitted, and Android's CPU implementation has no result for a projection without it",
                  op.describe("projection_bias"));
  }
  const LstmState previous{op.input_of_shape("previous_output", {x.dim(0), weights.outputs}),
                           op.input_of_shape("previous_cell", {x.dim(0), weights.units})};
  QuantizedLstmCell cell(op.lowering(), parameters_of(op, weights));
  const LstmState next = cell.step(x, previous);
  cell.expose_working();
  op.set_output("next_output", next.output);
  op.set_output("next_cell", next.cell);
  op.set_output("output", next.output);
}

// QUANTIZED_16BIT_LSTM

void check_16bit_lstm(const Declaration& op) {
  for (const char* name : {"input", "previous_output", "output"}) op.require_quantization(name, 0x1p-7F, 128);
  const GateNames first(Gate::input_gate, "");
  for (const Gate gate : QuantizedLstm::kGates) {
    const GateNames names(gate, "");
    op.require_same_quantization(names.input_weights, first.input_weights);
    op.require_same_quantization(names.recurrent_weights, first.input_weights);
    op.require_quantization(names.bias, op.scale(first.input_weights) / 128, 0);
  }
  const int p = cell_scale_exponent(op);
  require(p == -11, "{} has scale 2^{}, expected 2^-11", op.describe("previous_cell"), p);
  op.require_same_quantization("next_cell", "previous_cell");
}

/// The vector is [input, previous output], but a row of weights is [recurrent, input]. Android pairs them so, and the
/// expected values of its own tests depend on it.
void lower_16bit_lstm(Op& op) {
  const Value x = op.input_of_rank("input", 2);
  const Value h = op.input_of_shape("previous_output", {x.dim(0), kUnknownExtent});
  const Value c = op.input_of_shape("previous_cell", h.shape());
  const Dim units = h.dim(1);
  BasicQuantizedLstm cell{.weights_zero = op.zero_point("input_to_input_weights"),
                          .bias_scale = op.scale("input_gate_bias")};
  for (const Gate gate : QuantizedLstm::kGates) {
    const GateNames names(gate, "");
    cell.weights[gate] = concat({op.input_of_shape(names.recurrent_weights, {units, units}),
                                 op.input_of_shape(names.input_weights, {units, x.dim(1)})},
                                1);
    cell.biases[gate] = op.input_of_shape(names.bias, {units});
  }
  const LstmState next = basic_quantized_lstm_step(op.lowering(), cell, concat({x, h}, 1), c);
  op.set_output("next_cell", next.cell);
  op.set_output("output", next.output);
}

}  // namespace

Rows quantized_lstm_rows() {
  static const std::string operands =
      "input:T" + lstm_weight_words("", "TENSOR_QUANT8_SYMM", "TENSOR_QUANT16_SYMM", "TENSOR_INT32") +
      "previous_output:T previous_cell:TENSOR_QUANT16_SYMM" +
      gate_words(&GateNames::layer_norm_weights, "", "TENSOR_QUANT16_SYMM") +
      "cell_clip:F projection_clip:F input_gate_scale:F forget_gate_scale:F cell_gate_scale:F output_gate_scale:F "
      "hidden_zero_point hidden_scale:F -> next_output:T next_cell:TENSOR_QUANT16_SYMM output:T";
  return {
      {QUANTIZED_LSTM, kInt8, operands, lower_quantized_lstm, 0, check_quantized_lstm},
      {QUANTIZED_16BIT_LSTM, kUint8,
       "input:T input_to_input_weights:T input_to_forget_weights:T input_to_cell_weights:T input_to_output_weights:T "
       "recurrent_to_input_weights:T recurrent_to_forget_weights:T recurrent_to_cell_weights:T "
       "recurrent_to_output_weights:T input_gate_bias:BIAS forget_gate_bias:BIAS cell_gate_bias:BIAS "
       "output_gate_bias:BIAS previous_cell:TENSOR_QUANT16_SYMM previous_output:T "
       "-> next_cell:TENSOR_QUANT16_SYMM output:T",
       lower_16bit_lstm, 0, check_16bit_lstm},
  };
}

}  // namespace qref::nnapi
