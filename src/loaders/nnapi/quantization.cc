#include "loaders/nnapi/quantization.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/indexing.h"
#include "ops/quantize.h"
#include "recipes/requantize.h"
#include "tensor/elements.h"

namespace qref::nnapi {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Bounds {
  float low;
  float high;
};
constexpr std::array<Bounds, 4> kActivationBounds{{{-kInfinity, kInfinity}, {0, kInfinity}, {-1, 1}, {0, 6}}};

// (x, scale, zero point)
Values with_parameters(const Op& op, Key key, Value x) {
  return {x, scalar(x, ElementType::float32, op.scale(key)), scalar(x, op.element_type(key), op.zero_point(key))};
}

}  // namespace

Value activate(const Op& op, Activation activation, Value y) {
  const Key output = Key::output(0);
  const auto stored = [&](float bound) -> double {
    return op.is_quantized(output) ? op.zero_point(output) + double{std::round(bound / op.scale(output))} : bound;
  };
  const Bounds bounds = kActivationBounds.at(static_cast<std::size_t>(activation));
  return clamp(y, stored(bounds.low), stored(bounds.high));
}

Value activate(const Op& op, Value y) {
  return activate(op, static_cast<Activation>(op.integer_from("activation", 0, 3)), y);
}

Value centered(const Op& op, Key key, Value x) { return cast(x, ElementType::int32) - op.zero_point(key); }

Value dequantized(const Op& op, Key key, Value x) { return emit(ops::Dequantize{}, with_parameters(op, key, x)); }

Value quantized(const Op& op, Key key, Value x) {
  const Values in = with_parameters(op, key, x);
  return quantize(op.lowering(), {.type = op.element_type(key), .rounding = Rounding::half_away}, x, in[1], in[2]);
}

Value in_output_units(const Op& op, Key key) {
  if (!op.is_quantized(key)) return op.input(key);
  const Key output = Key::output(0);
  const ops::Quantize quantize{.type = op.element_type(output),
                               .precision = ElementType::float64,
                               .rounding = Rounding::half_away,
                               .zero_before_round = true};
  return emit(quantize, with_parameters(op, output, dequantized(op, key, op.input(key))));
}

Value scale_to_output(const Op& op, Value x, std::vector<ScaleRatio> ratios, Derivation derivation,
                      std::string_view prefix) {
  const Shape ratio_shape = ratios.size() == 1 ? Shape{} : Shape{std::ssize(ratios)};
  return requantize(op.lowering(),
                    {.method = Requantization::fixed_point,
                     .derivation = derivation,
                     .ratios = std::move(ratios),
                     .ratio_shape = ratio_shape,
                     .type = op.element_type(Key::output(0)),
                     .output_zero = op.zero_point(Key::output(0))},
                    x, prefix);
}

Value scale_to_int32(const Op& op, Value x, const ScaleRatio& ratio, Derivation derivation, std::string_view prefix) {
  return requantize(
      op.lowering(),
      {.method = Requantization::fixed_point, .derivation = derivation, .ratios = {ratio}, .type = ElementType::int32},
      x, prefix);
}

Value tabulate(Value x, const std::function<double(Dim)>& entry) {
  const Dim low = lowest(x.type());
  const Dim high = highest(x.type());
  Dims table;
  for (Dim value = low; value <= high; ++value) {
    table.push_back(static_cast<Dim>(std::clamp(entry(value), static_cast<double>(low), static_cast<double>(high))));
  }
  return emit(ops::Table{}, {x, constant(x, tensor_of_integers(x.type(), {256}, table))});
}

FixedPointInput::FixedPointInput(const Op& op, double ratio, int integer_bits)
    : factor(quantize_multiplier(ratio)),
      radius(static_cast<Dim>(std::ldexp((1 << integer_bits) - 1, factor.shift - integer_bits))) {
  if (ratio <= 1)
    invalid("{} has scale {}, which gives a multiplier of {}, expected one above 1", op.describe("x"), op.scale("x"),
            ratio);
}

// A shift below 0 comes with a radius of 0.
std::int32_t FixedPointInput::scaled(Dim d) const {
  return d == 0 ? 0
                : static_cast<std::int32_t>(apply_multiplier(static_cast<std::int32_t>(d), factor, Rounding::twice));
}

void check_output_spans_0_to_1(const Declaration& op) {
  op.require_quantization("y", 1.0F / 256, op.element_type("y") == ElementType::int8 ? -128 : 0);
}

void check_output_spans_minus_1_to_1(const Declaration& op) {
  op.require_quantization("y", 1.0F / 128, op.element_type("y") == ElementType::int8 ? 0 : 128);
}

}  // namespace qref::nnapi
