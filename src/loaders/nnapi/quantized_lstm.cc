// QUANTIZED_LSTM and QUANTIZED_16BIT_LSTM. The steps are numbered as in ops/quantized_lstm.h.
#include "ops/quantized_lstm.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "loaders/nnapi/lstm_weights.h"
#include "ops/fixed_point_curve.h"
#include "ops/products.h"
#include "quant/elementary.h"
#include "recipes/requantize.h"
#include "tensor/elements.h"

namespace qref::nnapi {
namespace {

using enum ElementType;
using enum OperationType;
using ops::QuantizedLstm;
using Gate = QuantizedLstm::Gate;

constexpr std::array<std::string_view, 4> kGateRoles{"input_gate", "forget_gate", "cell_gate", "output_gate"};

/// p, for a cell state whose scale is 2^p, or within 0.001 of that in its logarithm.
int cell_scale_exponent(const Declaration& op) {
  const double exponent = elementary::log2(op.scale("previous_cell"));
  if (!(std::abs(exponent - std::round(exponent)) < 1e-3)) {
    invalid("{} has scale {}, expected a power of two", op.describe("previous_cell"), op.scale("previous_cell"));
  }
  return static_cast<int>(std::round(exponent));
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

/// NNAPI rounds each ratio of scales to float32 before it becomes a multiplier, however it was derived.
Multiplier multiplier_of(const Op& op, const ScaleRatio& ratio, Derivation derivation) {
  const std::optional<Derivation> switched = op.lowering().arithmetic().derivation;
  const double real = switched ? derive(ratio, *switched) : static_cast<float>(derive(ratio, derivation));
  if (!std::isfinite(real)) {
    unpredictable("the ratio of scales {} * {} / {} overflows float32", ratio.first, ratio.second, ratio.divisor);
  }
  return inner_multiplier(op.lowering(), real);
}

QuantizedLstm::GateMultipliers gate_multipliers(const Op& op, const LstmWeights& weights, Gate gate) {
  const GateNames names(gate, "");
  const std::string given_scale = text("{}_scale", kGateRoles[gate]);

  // The scale of the sum in steps 1 and 2. Without layer norm that sum goes straight to the curve, which fixes it.
  float sum_scale = 0x1p-12F;
  if (weights.layer_norm[gate]) {
    sum_scale = scale_parameter(op, given_scale);
  } else if (op.lowering().arithmetic().gate_scale_misread) {
    sum_scale = scale_parameter(op, given_scale, Verdict::unpredictable);
  }

  QuantizedLstm::GateMultipliers multipliers{
      .input = multiplier_of(op, {op.scale(names.input_weights), op.scale("input"), sum_scale}, Derivation::float32),
      .recurrent = multiplier_of(op, {op.scale(names.recurrent_weights), op.scale("previous_output"), sum_scale},
                                 Derivation::float32)};
  if (weights.peephole[gate]) {
    const double cell_scale = std::ldexp(1.0, cell_scale_exponent(op));
    multipliers.peephole =
        multiplier_of(op, {cell_scale, op.scale(names.peephole_weights), sum_scale}, Derivation::binary64);
  }
  if (weights.layer_norm[gate]) {
    multipliers.layer_norm = inner_multiplier(op.lowering(), op.scale(names.layer_norm_weights));
    multipliers.layer_norm.shift -= 12;  // To the curve's units of 2^-12.
  }
  return multipliers;
}

/// A clip in whole steps of `scale`, rounded down and at most `most`. It is off unless positive.
std::optional<std::int32_t> clip_in_steps(const Op& op, Key key, float scale, float most) {
  const auto clip = static_cast<float>(op.real(key));
  if (!(clip > 0)) return std::nullopt;
  const auto steps = static_cast<std::int32_t>(std::min(clip / scale, most));
  if (steps == 0 && op.lowering().arithmetic().tiny_clip_ignored) return std::nullopt;
  return steps;
}

QuantizedLstm::Range range_around(std::int32_t centre, std::optional<std::int32_t> steps, ElementType unclipped) {
  if (steps) return {centre - *steps, centre + *steps};
  return {static_cast<std::int32_t>(lowest(unclipped)), static_cast<std::int32_t>(highest(unclipped))};
}

QuantizedLstm attributes_of(const Op& op, const LstmWeights& weights) {
  const Arithmetic& arithmetic = op.lowering().arithmetic();
  const float output_scale = op.scale("previous_output");
  const float hidden_scale = scale_parameter(op, "hidden_scale");
  const std::int32_t hidden_zero = static_cast<std::int8_t>(op.integer("hidden_zero_point"));  // Its low byte.

  QuantizedLstm lstm{
      .hidden_multiplier = multiplier_of(op, {0x1p-15, 0x1p-15, hidden_scale}, Derivation::binary64),
      .rounding = inner_rounding(op.lowering(), Rounding::twice),
      .input_zero = op.zero_point("input"),
      .hidden_zero = arithmetic.hidden_zero_point_subtracted ? -hidden_zero : hidden_zero,
      .output_zero = op.zero_point("previous_output"),
      .cell_integer_bits = 15 + cell_scale_exponent(op),
      .cell_range = range_around(0, clip_in_steps(op, "cell_clip", op.scale("previous_cell"), 32767), int16),
      .peephole_rows_of_output_size = arithmetic.peephole_stride};
  for (const Gate gate : QuantizedLstm::kGates) {
    if (weights.input[gate]) lstm.multipliers[gate] = gate_multipliers(op, weights, gate);
  }
  if (weights.projection) {
    const float weight_scale = op.scale("projection_weights");
    lstm.projection_multiplier = multiplier_of(op, {weight_scale, hidden_scale, output_scale}, Derivation::float32);
    lstm.projection_range =
        arithmetic.projection_clip_scale
            ? range_around(0, clip_in_steps(op, "projection_clip", weight_scale, 127), int8)
            : range_around(lstm.output_zero, clip_in_steps(op, "projection_clip", output_scale, 255), int8);
  }
  return lstm;
}

bool is_android_cpu(const Arithmetic& switches) {
  return switches.gate_scale_misread && switches.bias_ignored && switches.peephole_stride &&
         switches.hidden_zero_point_subtracted && switches.projection_clip_scale && switches.tiny_clip_ignored;
}

Values operands_of(const Op& op, const LstmWeights& weights) {
  using In = QuantizedLstm::In;
  const Arithmetic& arithmetic = op.lowering().arithmetic();
  if (weights.projection && !weights.projection_bias && is_android_cpu(arithmetic)) {
    unpredictable("{} is omitted, and Android's CPU implementation has no result for a projection without it",
                  op.describe("projection_bias"));
  }
  const Dim batch = op.input("input").dim(0);
  Values in(In::kCount);
  in[In::kInput] = op.input("input");
  in[In::kPreviousOutput] = op.input_of_shape("previous_output", {batch, weights.outputs});
  in[In::kPreviousCell] = op.input_of_shape("previous_cell", {batch, weights.units});
  for (const Gate gate : QuantizedLstm::kGates) {
    in[In::kInputWeights + gate] = weights.input[gate];
    in[In::kRecurrentWeights + gate] = weights.recurrent[gate];
    in[In::kPeepholeWeights + gate] = weights.peephole[gate];
    in[In::kLayerNormWeights + gate] = weights.layer_norm[gate];
    if (weights.layer_norm[gate] || !arithmetic.bias_ignored) in[In::kBias + gate] = weights.bias[gate];
  }
  in[In::kProjectionWeights] = weights.projection;
  in[In::kProjectionBias] = weights.projection_bias;
  return in;
}

void expose_working(Lowering& op, const QuantizedLstm& lstm, const LstmWeights& weights, const Values& results) {
  using Out = QuantizedLstm::Out;
  const auto expose_multiplier = [&](const std::string& prefix, Multiplier factor) {
    op.expose(prefix + "_multiplier", op.constant(tensor_of_integers(int32, {}, {factor.multiplier})));
    op.expose(prefix + "_shift", op.constant(tensor_of_integers(int32, {}, {factor.shift})));
  };
  for (const Gate gate : QuantizedLstm::kGates) {
    const std::string role(kGateRoles[gate]);
    const auto of_gate = [&](int result) { return remove_axes(slice(results[result], 0, gate, 1), {0}); };
    if (weights.input[gate]) {
      op.expose(role + "_input_accumulator", of_gate(Out::kInputAccumulators));
      op.expose(role + "_recurrent_accumulator", of_gate(Out::kRecurrentAccumulators));
      expose_multiplier(role + "_input", lstm.multipliers[gate].input);
      expose_multiplier(role + "_recurrent", lstm.multipliers[gate].recurrent);
      if (weights.peephole[gate]) expose_multiplier(role + "_peephole", lstm.multipliers[gate].peephole);
      if (weights.layer_norm[gate]) expose_multiplier(role + "_layer_norm", lstm.multipliers[gate].layer_norm);
      op.expose(role + "_sum", of_gate(Out::kGateSums));
    }
    op.expose(role, of_gate(Out::kGateValues));
  }
  expose_multiplier("hidden", lstm.hidden_multiplier);
  op.expose("hidden", results[Out::kHidden]);
  if (weights.projection) {
    op.expose("projection_accumulator", results[Out::kProjectionAccumulators]);
    expose_multiplier("projection", lstm.projection_multiplier);
  }
}

void lower_quantized_lstm(Op& op) {
  const LstmWeights weights = read_lstm_weights(op, "", op.input_of_rank("input", 2).dim(1));
  const Values operands = operands_of(op, weights);
  const QuantizedLstm lstm = attributes_of(op, weights);
  const Values results = emit_all(lstm, operands);
  expose_working(op.lowering(), lstm, weights, results);
  op.set_output("next_output", results[QuantizedLstm::Out::kOutput]);
  op.set_output("next_cell", results[QuantizedLstm::Out::kCell]);
  op.set_output("output", results[QuantizedLstm::Out::kOutput]);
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

/// a * b / 2^15 with halves up, saturated to int16.
Value fixed_point_product(Value a, Value b) {
  return emit(ops::Rescale{.type = int16, .rounding = Rounding::half_up}, {a, cast(b, int32), scalar(a, int32, 15)});
}

/// x / 2^shift with halves away from zero, plus `zero`, saturated to `type`.
Value rounding_shift(Value x, int shift, ElementType type, Dim zero = 0) {
  const ops::Rescale rescale{
      .type = type, .rounding = Rounding::half_away, .domain = ops::Rescale::scale16, .output_zero = zero};
  return emit(rescale, {x, scalar(x, int32, 1), scalar(x, int32, shift)});
}

Value saturating_sum(Value a, Value b) { return binary(ops::Binary::add, a, b, Overflow::saturate); }

Value curve(ops::FixedPointCurve::Function function, Value x) {
  return emit(ops::FixedPointCurve{.function = function, .integer_bits = 3}, {x});
}

/// The vector is [input, previous output], but a row of weights is [recurrent, input]. Android pairs them so, and the
/// expected values of its own tests depend on it.
Value gate_of_16bit_lstm(const Op& op, Gate gate, Value x, Value h) {
  const GateNames names(gate, "");
  const std::string role(kGateRoles[gate]);
  const Dim units = h.dim(1);
  const Value weights = concat({op.input_of_shape(names.recurrent_weights, {units, units}),
                                op.input_of_shape(names.input_weights, {units, x.dim(1)})},
                               1);
  const Value accumulator = emit(ops::MatMul{int32, accumulation(op.lowering(), ops::Accumulation::total_fits)},
                                 {concat({x, h}, 1), transpose(weights, {1, 0}), op.input_of_shape(names.bias, {units}),
                                  scalar_like(x, 128), scalar_like(weights, op.zero_point(names.input_weights))});
  op.lowering().expose(role + "_accumulator", accumulator);
  const Requantization to_gate_units{.method = Requantization::fixed_point,
                                     .derivation = Derivation::binary64,
                                     .ratios = {{op.scale(names.bias), 1, 0x1p-12}},
                                     .type = int16};
  const Value sum = requantize(op.lowering(), to_gate_units, accumulator, role + "_");
  op.lowering().expose(role + "_sum", sum);
  const Value value = curve(gate == Gate::cell_gate ? ops::FixedPointCurve::tanh : ops::FixedPointCurve::sigmoid, sum);
  op.lowering().expose(role, value);
  return value;
}

/// The gates have no integer bits and the cell state has 4. Doubling it gives tanh the 3 that it reads.
void lower_16bit_lstm(Op& op) {
  const Value x = op.input_of_rank("input", 2);
  const Value h = op.input_of_shape("previous_output", {x.dim(0), kUnknownExtent});
  const Value c = op.input_of_shape("previous_cell", h.shape());
  const Value i = gate_of_16bit_lstm(op, Gate::input_gate, x, h);
  const Value f = gate_of_16bit_lstm(op, Gate::forget_gate, x, h);
  const Value g = gate_of_16bit_lstm(op, Gate::cell_gate, x, h);
  const Value o = gate_of_16bit_lstm(op, Gate::output_gate, x, h);
  const Value cell = saturating_sum(rounding_shift(fixed_point_product(i, g), 4, int16), fixed_point_product(f, c));
  const Value hidden = fixed_point_product(o, curve(ops::FixedPointCurve::tanh, saturating_sum(cell, cell)));
  op.set_output("next_cell", cell);
  op.set_output("output", rounding_shift(hidden, 8, uint8, 128));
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
