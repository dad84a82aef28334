#include "qref/kernels.h"

#include <algorithm>
#include <cmath>

#include "api/direct_call.h"
#include "graph/expressions.h"
#include "ops/gelu.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/quantized_lstm.h"
#include "ops/rescale.h"
#include "ops/rnn.h"
#include "quant/multiplier.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {

Result<Multiplier> derive_multiplier(const ScaleRatio& ratio, Derivation derivation) noexcept {
  return guarded([&] {
    const double real = derive(ratio, derivation);
    if (!std::isfinite(real) || quantize_multiplier(real).shift < 0) {
      usage_error("{} * {} / {} is {}, expected a magnitude below 2^31", ratio.first, ratio.second, ratio.divisor,
                  real);
    }
    return quantize_multiplier(real);
  });
}

namespace kernels {
namespace {

using enum ElementType;

ops::Rescale::Domain domain_of(Rescaling::Domain domain) {
  switch (domain) {
    case Rescaling::Domain::tosa_scale32: return ops::Rescale::scale32;
    case Rescaling::Domain::tosa_scale16: return ops::Rescale::scale16;
    case Rescaling::Domain::nnapi: break;
  }
  return ops::Rescale::shifted_int32;
}

Value rescaled(Value x, const Rescaling& how, ElementType type) {
  const Dim count = std::ssize(how.multipliers);
  require(count == 1 || (x.rank() > 0 && count == x.dim(-1)),
          "there are {} multipliers for shape {}, expected one, or one for each index of the last axis", count,
          x.shape());
  Dims multipliers;
  Dims shifts;
  for (const Multiplier factor : how.multipliers) {
    multipliers.push_back(factor.multiplier);
    shifts.push_back(factor.shift);
  }
  const Shape shape = count == 1 ? Shape{} : Shape{count};
  const Value y = emit(ops::Rescale{.type = type,
                                    .rounding = how.rounding,
                                    .domain = domain_of(how.domain),
                                    .input_zero = how.input_zero,
                                    .output_zero = how.output_zero},
                       {x, constant(x, tensor_of_integers(int32, shape, multipliers)),
                        constant(x, tensor_of_integers(int32, shape, shifts))});
  const Dim low = how.low ? *how.low : lowest(type);
  const Dim high = how.high ? *how.high : highest(type);
  require(lowest(type) <= low && low <= high && high <= highest(type), "the clamp is [{}, {}], expected a range of {}",
          low, high, type);
  return clamp(y, static_cast<double>(low), static_cast<double>(high));
}

Value zero_point(std::string_view role, Value x, Dim zero) {
  require(is_integer(x.type()) && bit_width(x.type()) <= 16, "{} has type {}, expected an integer of up to 16 bits",
          role, x.type());
  require(lowest(x.type()) <= zero && zero <= highest(x.type()), "the zero point of {} is {}, outside {}", role, zero,
          x.type());
  return scalar_like(x, static_cast<double>(zero));
}

// `product` makes the operator from the weights.
template <class MakeProduct>
Status accumulate(const Input& x, const Input& weights, const Accumulation& how, const Output& y,
                  const Options& options, MakeProduct product) {
  return guarded([&] {
    DirectCall call(options);
    const Value a = call.input("x", x);
    const Value b = call.weights("weights", weights);
    const Value bias = call.optional_weights("bias", how.bias);
    if (bias) require(bias.type() == int32, "bias has type {}, expected int32", bias.type());
    const Value sums =
        emit(product(b), {a, b, bias, zero_point("x", a, how.input_zero), zero_point("weights", b, how.weight_zero)});
    std::move(call).finish({{"y", how.rescaling ? rescaled(sums, *how.rescaling, y.type) : sums, y}});
  });
}

ops::Window axes_of(const Window& window, const Shape& kernel) {
  const auto entry = [&](std::string_view name, const Shape& list, std::size_t axis, Dim least) {
    if (list.empty()) return least;
    require(list.size() == kernel.size() && list[axis] >= least, "{} is {}, expected {} entries of at least {}", name,
            list, kernel.size(), least);
    return list[axis];
  };
  ops::Window axes;
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    axes.push_back({.size = kernel[axis],
                    .stride = entry("strides", window.strides, axis, 1),
                    .dilation = entry("dilations", window.dilations, axis, 1),
                    .pad_before = entry("pads_before", window.pads_before, axis, 0),
                    .pad_after = entry("pads_after", window.pads_after, axis, 0)});
  }
  return axes;
}

template <class Op>
void run_alone(const Op& op, const Input& x, const Output& y, const Options& options) {
  DirectCall call(options);
  const Value result = emit(op, {call.input("x", x)});
  std::move(call).finish({{"y", result, y}});
}

ops::Activation activation_of(Rnn::Activation activation) {
  switch (activation) {
    case Rnn::Activation::identity: return {ops::Activation::identity};
    case Rnn::Activation::relu: return {ops::Activation::relu};
    case Rnn::Activation::relu1: return {ops::Activation::bounded, -1, 1};
    case Rnn::Activation::relu6: return {ops::Activation::bounded, 0, 6};
    case Rnn::Activation::sigmoid: return {ops::Activation::sigmoid};
    case Rnn::Activation::tanh: break;
  }
  return {ops::Activation::tanh};
}

Multiplier checked(std::string_view role, Multiplier factor) {
  require(0 <= factor.shift && factor.shift <= 62, "{} has shift {}, expected 0 to 62", role, factor.shift);
  return factor;
}

// `range`, narrowed to `clip` steps either side of `centre`.
ops::QuantizedLstm::Range clipped(std::string_view role, ops::QuantizedLstm::Range range, std::int32_t centre,
                                  std::optional<std::int16_t> clip) {
  if (!clip) return range;
  require(*clip >= 0, "{} is {}, expected at least 0", role, *clip);
  return {std::max(range.low, centre - *clip), std::min(range.high, centre + *clip)};
}

ops::QuantizedLstm attributes_of(const QuantizedLstm& layer) {
  require(0 <= layer.cell_integer_bits && layer.cell_integer_bits <= 6, "cell_integer_bits is {}, expected 0 to 6",
          layer.cell_integer_bits);
  require(layer.cell_gate.peephole_weights.type == undefined, "the cell gate has peephole weights, expected none");
  const auto multipliers = [](const QuantizedLstm::Gate& gate) {
    return ops::QuantizedLstm::GateMultipliers{checked("input_multiplier", gate.input_multiplier),
                                               checked("recurrent_multiplier", gate.recurrent_multiplier),
                                               checked("peephole_multiplier", gate.peephole_multiplier),
                                               checked("layer_norm_multiplier", gate.layer_norm_multiplier)};
  };
  return {
      .multipliers = {multipliers(layer.input_gate), multipliers(layer.forget_gate), multipliers(layer.cell_gate),
                      multipliers(layer.output_gate)},
      .hidden_multiplier = checked("hidden_multiplier", layer.hidden_multiplier),
      .projection_multiplier = checked("projection_multiplier", layer.projection_multiplier),
      .input_zero = layer.input_zero,
      .hidden_zero = layer.hidden_zero,
      .output_zero = layer.output_zero,
      .cell_integer_bits = layer.cell_integer_bits,
      .cell_range = clipped("cell_clip", {INT16_MIN, INT16_MAX}, 0, layer.cell_clip),
      .projection_range = clipped("projection_clip", {INT8_MIN, INT8_MAX}, layer.output_zero, layer.projection_clip)};
}

}  // namespace

Status rescale(const Input& x, const Rescaling& how, const Output& y, const Options& options) noexcept {
  return guarded([&] {
    DirectCall call(options);
    const Value result = rescaled(call.input("x", x), how, y.type);
    std::move(call).finish({{"y", result, y}});
  });
}

Status tile(const Input& x, const Shape& multiples, const Output& y, const Options& options) noexcept {
  return guarded([&] { run_alone(ops::Tile{multiples}, x, y, options); });
}

Status gelu(const Input& x, const Output& y, const Options& options) noexcept {
  return guarded([&] { run_alone(ops::Gelu{}, x, y, options); });
}

Status gelu_tanh(const Input& x, const Output& y, const Options& options) noexcept {
  return guarded([&] { run_alone(ops::Gelu{.tanh_form = true}, x, y, options); });
}

Status matrix_product(const Input& x, const Input& weights, const Accumulation& how, const Output& y,
                      const Options& options) noexcept {
  return accumulate(x, weights, how, y, options, [](Value) { return ops::MatMul{.type = int32}; });
}

Status convolution(const Input& x, const Input& weights, const Window& window, const Accumulation& how, const Output& y,
                   const Options& options) noexcept {
  return accumulate(x, weights, how, y, options, [&](Value w) {
    require(w.rank() >= 3, "the weights have shape {}, expected [outputs, kernel..., channels]", w.shape());
    return ops::Conv{
        .window = axes_of(window, ops::spatial_extents(w.shape())), .groups = window.groups, .type = int32};
  });
}

Status rnn(const Input& x, const Input& first_hidden, const Rnn& layer, const Output& steps, const Output& last_hidden,
           const Options& options) noexcept {
  return guarded([&] {
    using In = ops::recurrence::In;
    using Out = ops::recurrence::Out;
    DirectCall call(options);
    Values in(In::kCount);
    in[In::kInput] = call.input("x", x);
    in[In::kInitialHidden] = call.optional_input("first_hidden", first_hidden);
    in[In::kInputWeights] = call.weights("input_weights", layer.input_weights);
    in[In::kRecurrentWeights] = call.weights("recurrent_weights", layer.recurrent_weights);
    in[In::kInputBias] = call.optional_weights("input_bias", layer.input_bias);
    in[In::kRecurrentBias] = call.optional_weights("recurrent_bias", layer.recurrent_bias);
    const Values out =
        emit_all(ops::Rnn{.type = x.type, .reverse = layer.reverse, .activation = activation_of(layer.activation)}, in);
    std::move(call).finish(
        {{"steps", out[Out::kHiddenSteps], steps}, {"last_hidden", out[Out::kLastHidden], last_hidden}});
  });
}

Status quantized_lstm(const Input& x, const Input& previous_output, const Input& previous_cell,
                      const QuantizedLstm& layer, const Output& output, const Output& cell,
                      const Options& options) noexcept {
  return guarded([&] {
    using In = ops::QuantizedLstm::In;
    using Out = ops::QuantizedLstm::Out;
    DirectCall call(options);
    Values in(In::kCount);
    in[In::kInput] = call.input("x", x);
    in[In::kPreviousOutput] = call.input("previous_output", previous_output);
    in[In::kPreviousCell] = call.input("previous_cell", previous_cell);
    const std::array gates{&layer.input_gate, &layer.forget_gate, &layer.cell_gate, &layer.output_gate};
    for (const int k : ops::QuantizedLstm::kGates) {
      in[In::kInputWeights + k] = call.optional_weights("input_weights", gates[k]->input_weights);
      in[In::kRecurrentWeights + k] = call.optional_weights("recurrent_weights", gates[k]->recurrent_weights);
      in[In::kPeepholeWeights + k] = call.optional_weights("peephole_weights", gates[k]->peephole_weights);
      in[In::kLayerNormWeights + k] = call.optional_weights("layer_norm_weights", gates[k]->layer_norm_weights);
      in[In::kBias + k] = call.optional_weights("bias", gates[k]->bias);
    }
    in[In::kProjectionWeights] = call.optional_weights("projection_weights", layer.projection_weights);
    in[In::kProjectionBias] = call.optional_weights("projection_bias", layer.projection_bias);
    const Values out = emit_all(attributes_of(layer), in);
    std::move(call).finish({{"output", out[Out::kOutput], output}, {"cell", out[Out::kCell], cell}});
  });
}

}  // namespace kernels
}  // namespace qref
