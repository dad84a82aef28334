#include "recipes/quantized.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "graph/expressions.h"
#include "ops/indexing.h"
#include "ops/quantize.h"
#include "quant/elementary.h"
#include "quant/rounding.h"
#include "tensor/elements.h"

namespace qref {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Bounds {
  float low;
  float high;
};
constexpr std::array<Bounds, 4> kActivationBounds{{{-kInfinity, kInfinity}, {0, kInfinity}, {-1, 1}, {0, 6}}};

// The stored values that y is held between.
std::array<double, 2> stored_bounds(FusedActivation activation, const Encoding& y, bool to_even) {
  const auto stored = [&](float bound) {
    const float steps = bound / known_scale(y.scale);
    const double zero = known_float(y.zero);
    const double whole =
        to_even ? round_whole(steps + static_cast<float>(zero), Rounding::half_even) : zero + std::round(steps);
    return std::clamp(whole, static_cast<double>(lowest(y.type())), static_cast<double>(highest(y.type())));
  };
  const Bounds bounds = kActivationBounds.at(static_cast<std::size_t>(activation));
  return {stored(bounds.low), stored(bounds.high)};
}

}  // namespace

Encoding constant_encoding(Value beside, ElementType type, float scale, Dim zero) {
  return {scalar(beside, ElementType::float32, scale), constant(beside, tensor_of_integers(type, {}, {zero}))};
}

Quantized with_encoding(Value stored, float scale, Dim zero) {
  const Encoding encoding = constant_encoding(stored, stored.type(), scale, zero);
  return {stored, encoding.scale, encoding.zero};
}

Value centered(const Quantized& x) {
  const Value zero = cast(x.zero, ElementType::int32);
  return cast(x.stored, ElementType::int32) - zero;
}

Value dequantized(const Quantized& x) { return emit(ops::Dequantize{}, {x.stored, x.scale, x.zero}); }

float known_scale(Value scale) { return static_cast<float>(known_float(scale)); }

std::optional<int> power_of_two_exponent(float scale) {
  const double exponent = elementary::log2(scale);
  if (!(std::abs(exponent - std::round(exponent)) < 1e-3)) return std::nullopt;
  return static_cast<int>(std::round(exponent));
}

Value activate(FusedActivation activation, Value y, const Encoding& encoding) {
  if (!encoding.scale) {
    const Bounds bounds = kActivationBounds.at(static_cast<std::size_t>(activation));
    return clamp(y, bounds.low, bounds.high);
  }
  const auto [low, high] = stored_bounds(activation, encoding, false);
  return clamp(y, low, high);
}

Value activate(Lowering& op, const Site& site, FusedActivation activation, Value y, const Encoding& encoding) {
  const std::array rounded_to_even = stored_bounds(activation, encoding, true);
  if (rounded_to_even == stored_bounds(activation, encoding, false)) return activate(activation, y, encoding);
  const bool to_even = op.arithmetic().has_quirk(site, Quirk::bound_rounded_to_even);
  op.record(site, to_even ? "clamps with bound-rounded-to-even=on" : "clamps with bound-rounded-to-even=off");
  return to_even ? clamp(y, rounded_to_even[0], rounded_to_even[1]) : activate(activation, y, encoding);
}

Value look_up(Value x, const std::function<double(Dim)>& entry) {
  const Dim low = lowest(x.type());
  const Dim high = highest(x.type());
  Dims table;
  for (Dim value = low; value <= high; ++value) {
    table.push_back(static_cast<Dim>(std::clamp(entry(value), static_cast<double>(low), static_cast<double>(high))));
  }
  return emit(ops::Table{}, {x, constant(x, tensor_of_integers(x.type(), {256}, table))});
}

}  // namespace qref
