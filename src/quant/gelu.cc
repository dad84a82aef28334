// gelu(x) = x Phi(x), where Phi is the normal distribution function and phi its density. The formula in binary64
// decides all but a few thousand float32 inputs, and those are computed again with twice the precision.
#include "quant/gelu.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "quant/double_double.h"
#include "quant/elementary.h"
#include "tensor/float_format.h"

namespace qref {
namespace {

/// 1 + z / first + z^2 / (first (first + step)) + ..., for z >= 0.
DoubleDouble rising_series(DoubleDouble z, double first, double step) {
  DoubleDouble sum{1};
  DoubleDouble term{1};
  for (double divisor = first; term.high > sum.high * 0x1p-110; divisor += step) {
    term = term * z / DoubleDouble{divisor};
    sum = sum + term;
  }
  return sum;
}

constexpr DoubleDouble kDensityAtZero{0x1.9884533d43651p-2, -0x1.cbc0d30ebfd15p-56};  // 1 / sqrt(2 pi)

/// phi(t) / Phi(-t) = t + 1 / (t + 2 / (t + 3 / ...)), for t >= 4.
DoubleDouble density_over_tail(DoubleDouble t) {
  DoubleDouble fraction = t;
  for (int depth = 200; depth > 0; --depth) fraction = t + DoubleDouble{static_cast<double>(depth)} / fraction;
  return fraction;
}

/// Phi(x), with a relative error below 2^-80.
DoubleDouble precise_distribution(double x) {
  const DoubleDouble square = DoubleDouble{x} * DoubleDouble{x};
  const DoubleDouble density = kDensityAtZero / rising_series(square, 2, 2);  // That series is exp(x^2 / 2).

  // Phi(x) = 1/2 + phi(x) (x + x^3 / 3 + x^5 / (3 * 5) + ...). At -4 the sum cancels 14 bits.
  if (x > -4) return DoubleDouble{0.5} + density * DoubleDouble{x} * rising_series(square, 3, 2);
  return density / density_over_tail({-x});
}

/// The neighbour in binary64 whose last bit is odd. It rounds to any narrower float as x itself does.
double round_to_odd(DoubleDouble x) {
  if (x.low == 0 || std::bit_cast<std::uint64_t>(x.high) % 2 == 1) return x.high;
  return std::nextafter(x.high, std::copysign(INFINITY, x.low));
}

double formula(double x) {
  // Here erfc is subnormal, and x / 2 would magnify its rounding. So only the last product is left to underflow.
  if (-39 < x && x < -37.54) {
    const double root = elementary::exp(-x * x / 4);
    return x * (kDensityAtZero / density_over_tail({-x})).high * root * root;
  }
  return x / 2 * elementary::erfc(-x * (std::numbers::sqrt2 / 2));
}

}  // namespace

double gelu(double x, ElementType type) {
  if (type == ElementType::float64 || !std::isfinite(x) || x == 0) return round_to(type, formula(x));
  if (x >= 8) return x;       // Phi(x) is within 2^-50 of 1.
  if (x <= -15) return -0.0;  // The magnitude is below 2^-160.

  // x / 2 + x^2 / sqrt(2 pi) - ...: the second term can only break a tie, as any small positive one does.
  if (std::abs(x) < 0x1p-30) return round_to(type, x / 2 + std::abs(x) * 0x1p-40);

  // erfc's argument is off by up to 2^-52, which it magnifies by up to x^2 + 1 < 2^8.
  constexpr double kError = 0x1p-43;
  const double estimate = formula(x);
  const double rounded = round_to(type, estimate * (1 - kError));
  if (rounded == round_to(type, estimate * (1 + kError))) return rounded;
  return round_to(type, round_to_odd(DoubleDouble{x} * precise_distribution(x)));
}

double gelu_tanh_form(double x) {
  constexpr double kRootOfTwoOverPi = 0x1.9884533d43651p-1;
  const double u = kRootOfTwoOverPi * (x + 0.044715 * (x * x * x));
  const double e = elementary::exp(-2 * u);
  // Where e overflows, the result is x exp(2u), of which only the last product is left to underflow.
  return std::isinf(e) ? x * elementary::exp(u) * elementary::exp(u) : x / (1 + e);
}

}  // namespace qref
