#include "verify/compare/differences.h"

#include <algorithm>
#include <cmath>

#include "tensor/elements.h"
#include "tensor/float_format.h"

namespace qref {
namespace {

template <class T>
std::int64_t steps_between(T actual, T expected) {
  const std::uint64_t distance =
      static_cast<std::uint64_t>(std::max(actual, expected)) - static_cast<std::uint64_t>(std::min(actual, expected));
  const auto steps = static_cast<std::int64_t>(std::min<std::uint64_t>(distance, INT64_MAX));
  return actual < expected ? -steps : steps;
}

// Neighbouring floats have neighbouring ranks.
std::int64_t rank_of(ElementType type, double x) {
  const auto magnitude = static_cast<std::int64_t>(encode_float(type, std::abs(x)));
  return x < 0 ? -magnitude : magnitude;
}

template <class T>
Difference difference(T actual, T expected, ElementType type, const Tolerance& tolerance) {
  Difference d;
  std::optional<std::int64_t> most_steps = tolerance.steps;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(actual) && std::isnan(expected)) return d;
    if (actual == expected && std::signbit(actual) == std::signbit(expected)) return d;
    if (std::isnan(actual) || std::isnan(expected)) return {0, actual - expected, false, false};
    d.steps = steps_between(rank_of(type, actual), rank_of(type, expected));
    d.error = actual - expected;
    most_steps = tolerance.ulp;
  } else {
    if (actual == expected) return d;
    d.steps = steps_between(actual, expected);
    d.error = static_cast<double>(d.steps);
  }
  const double allowed =
      tolerance.absolute.value_or(0) + tolerance.relative.value_or(0) * std::abs(static_cast<double>(expected));
  d.identical = false;
  d.passes = (most_steps && std::abs(d.steps) <= *most_steps) ||
             ((tolerance.absolute || tolerance.relative) && std::isfinite(d.error) && std::abs(d.error) <= allowed);
  return d;
}

}  // namespace

Tolerance for_type(const Tolerance& tolerance, ElementType type) {
  Tolerance limits = tolerance;
  if (tolerance.preset == nullptr) return limits;
  const Tolerance preset = std::exchange(limits.preset, nullptr)(type);
  if (!limits.steps) limits.steps = preset.steps;
  if (!limits.ulp) limits.ulp = preset.ulp;
  if (!limits.absolute) limits.absolute = preset.absolute;
  if (!limits.relative) limits.relative = preset.relative;
  return limits;
}

Tolerance default_tolerance(const Tensor& expected) {
  // float8 and float4 are quantized values, which a device can be held to.
  if (!is_float(expected.type()) || bit_width(expected.type()) <= 8) return {};
  double largest = 0;
  for (const double value : widen<double>(expected)) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double epsilon = decode_float(expected.type(), encode_float(expected.type(), 1) + 1) - 1;
  const double share = std::max(1e-5, 4 * epsilon);
  return {.absolute = share * largest, .relative = share};
}

Tolerance overridden(Tolerance usual, const std::optional<Tolerance>& chosen, ElementType type) {
  if (!chosen) return usual;
  if (chosen->preset || chosen->absolute || chosen->relative || (is_float(type) ? chosen->ulp : chosen->steps))
    return *chosen;
  usual.mismatch_share = chosen->mismatch_share;
  usual.bias = chosen->bias;
  return usual;
}

std::vector<Difference> differences(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const Tolerance limits = for_type(tolerance, expected.type());
  std::vector<Difference> all(expected.size());
  with_wide_type(expected.type(), [&]<class T>(T) {
    const std::vector<T> got = widen<T>(actual);
    const std::vector<T> wanted = widen<T>(expected);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = difference(got[i], wanted[i], expected.type(), limits);
  });
  return all;
}

}  // namespace qref
