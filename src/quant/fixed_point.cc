#include "quant/fixed_point.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace qref::fixed_point {
namespace {

constexpr std::int32_t kInt32Max = std::numeric_limits<std::int32_t>::max();

/// A 32-bit number with this many integer bits.
template <int kIntegerBits>
using Fixed32 = gemmlowp::FixedPoint<std::int32_t, kIntegerBits>;

/// gemmlowp has the number of integer bits in the type. This calls `curve` on x in the type that has `integer_bits`.
template <int kIntegerBits = kMaxIntegerBits, class Raw, class Curve>
Raw evaluate(Raw x, int integer_bits, Curve curve) {
  if constexpr (kIntegerBits > 0) {
    if (integer_bits < kIntegerBits) return evaluate<kIntegerBits - 1>(x, integer_bits, curve);
  }
  return curve(gemmlowp::FixedPoint<Raw, kIntegerBits>::FromRaw(x)).raw();
}

constexpr auto kExp = [](auto x) { return gemmlowp::exp_on_negative_values(x); };
constexpr auto kSigmoid = [](auto x) { return gemmlowp::logistic(x); };
constexpr auto kTanh = [](auto x) { return gemmlowp::tanh(x); };

/// A constant with no integer bits.
std::int32_t fraction(double real) { return static_cast<std::int32_t>(std::round(real * 0x1p31)); }

/// Of a positive x.
int redundant_sign_bits(std::int32_t x) { return std::countl_zero(static_cast<std::uint32_t>(x)) - 1; }

std::int32_t saturating_shift_left(std::int32_t x, int shift) {
  return static_cast<std::int32_t>(std::min<std::int64_t>(std::int64_t{x} << shift, kInt32Max));
}

}  // namespace

std::int16_t multiply(std::int16_t a, std::int16_t b) { return gemmlowp::SaturatingRoundingDoublingHighMul(a, b); }
std::int32_t multiply(std::int32_t a, std::int32_t b) { return gemmlowp::SaturatingRoundingDoublingHighMul(a, b); }

std::int16_t exp(std::int16_t x, int integer_bits) { return evaluate(x, integer_bits, kExp); }
std::int32_t exp(std::int32_t x, int integer_bits) { return evaluate(x, integer_bits, kExp); }

std::int16_t sigmoid(std::int16_t x, int integer_bits) { return evaluate(x, integer_bits, kSigmoid); }
std::int32_t sigmoid(std::int32_t x, int integer_bits) {
  return evaluate(std::max(x, -kInt32Max), integer_bits, kSigmoid);
}

std::int16_t tanh(std::int16_t x, int integer_bits) { return evaluate(x, integer_bits, kTanh); }
std::int32_t tanh(std::int32_t x, int integer_bits) { return evaluate(std::max(x, -kInt32Max), integer_bits, kTanh); }

std::int32_t one_over_one_plus(std::int32_t x) {
  return gemmlowp::one_over_one_plus_x_for_x_in_0_1(Fixed32<0>::FromRaw(x)).raw();
}

// With phi = 2^(1/4), x = r phi 2^power, where r is in [1 / sqrt(2), 1) and `power` has 6 integer bits. Then ln(r phi)
// is a quotient of two polynomials in q = 2 (r - 1 / phi).
std::int32_t log(std::int32_t x) {
  const double phi = std::sqrt(std::numbers::sqrt2);
  const std::int32_t sqrt_half = fraction(std::numbers::sqrt2 / 2);
  const int a = redundant_sign_bits(x);
  const int b = redundant_sign_bits(multiply(x, sqrt_half));
  const std::int32_t r = std::min(saturating_shift_left(multiply(x << a, sqrt_half), 1), saturating_shift_left(x, b));
  const std::int32_t power = std::max((11 - a) * (1 << 25) + (1 << 23), (12 - b) * (1 << 25) - (1 << 23));

  const auto p = static_cast<std::int32_t>((std::int64_t{r} + fraction(1 / phi) + 1) / 2);
  const std::int32_t q = 2 * (r - fraction(1 / phi));
  const std::int32_t w = multiply(q, q);
  const std::int32_t numerator = multiply(q, r) + multiply(multiply(q, w), fraction(11 * phi / 240));
  const std::int32_t denominator_less_one =
      multiply(p, fraction(2 / phi - phi) + q + multiply(fraction(phi / 20), w)) + multiply(fraction(phi / 4), q);
  const std::int32_t quotient =
      multiply(gemmlowp::RoundingDivideByPOT(numerator, 6), one_over_one_plus(denominator_less_one));
  return 2 * (multiply(power, fraction(std::numbers::ln2)) + quotient);
}

Multiplier inverse_sqrt(std::int32_t x) {
  if (x <= 1) return {.multiplier = kInt32Max, .shift = 31};

  // Bring x into [2^27, 2^29). Each factor of 4 is a factor of 2 in the root.
  int right_shift = 11;
  for (; x >= 1 << 29; x /= 4) ++right_shift;
  for (; x < 1 << 27; x *= 4) --right_shift;

  // Newton's method for y = 1 / sqrt(v), where v = x / 2^29: y <- 3/2 y - v/2 y^3, from y = 1.
  const auto half_v = gemmlowp::SaturatingRoundingMultiplyByPOT<-1>(Fixed32<3>::FromRaw(x >> 1));
  const auto three_halves = Fixed32<3>::FromRaw(3 << 27);
  auto y = Fixed32<3>::One();
  for (int step = 0; step < 5; ++step) {
    const auto y_cubed = gemmlowp::Rescale<3>(y * y * y);
    y = gemmlowp::Rescale<3>(three_halves * y - half_v * y_cubed);
  }

  // 29 is odd, which leaves a factor of 1 / sqrt(2).
  const std::int32_t multiplier = (y * Fixed32<0>::FromRaw(1518500250)).raw();
  if (right_shift < 0) return {.multiplier = multiplier << -right_shift, .shift = 31};
  return {.multiplier = multiplier, .shift = 31 + right_shift};
}

}  // namespace qref::fixed_point
