#include "quant/elementary.h"

#include <sleef.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "quant/double_double.h"

namespace qref::elementary {
namespace {

constexpr DoubleDouble kLn2{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};

// e^x * 2^scale, for a large x. With x = n ln(2) + r, that is (1 + expm1(r)) * 2^(n + scale).
// SLEEF's exp and pow overflow too early, from e^709.782711 where the largest number is e^709.782713.
double large_exp(DoubleDouble x, int scale = 0) {
  if (x.high > 720) return HUGE_VAL;
  const double n = std::round(x.high / kLn2.high);
  const DoubleDouble r = x + -(DoubleDouble{n} * kLn2);
  const double rest = expm1(r.high);
  return std::ldexp((exact_sum(1, rest) + DoubleDouble{r.low * (1 + rest)}).high, static_cast<int>(n) + scale);
}

// For a finite x > 0. With x = m 2^n and m near 1, log(x) = n ln(2) + 2 (s + s^3 / 3 + s^5 / 5 + ...), where
// s = (m - 1) / (m + 1) lies within 0.18 of 0.
DoubleDouble precise_log(double x) {
  const double n = std::round(log2(x));
  const double m = std::ldexp(x, -static_cast<int>(n));
  const DoubleDouble s = DoubleDouble{m - 1} / exact_sum(m, 1);
  DoubleDouble series{0};
  for (double k = 41; k > 0; k -= 2) series = series * s * s + DoubleDouble{2} / DoubleDouble{k};
  return DoubleDouble{n} * kLn2 + s * series;
}

// Here f(x) rounds to x for each f that is x + O(x^2). SLEEF halves x on the way, which drops a subnormal's last bit.
bool is_tiny(double x) { return std::abs(x) < 0x1p-1000; }

}  // namespace

// SLEEF's "cinz" functions are the ones that it promises to be bit-reproducible.
double exp(double x) {
  const double y = Sleef_cinz_expd1_u10purec(x);
  return std::isinf(y) ? large_exp({x}) : y;
}
double expm1(double x) { return Sleef_cinz_expm1d1_u10purec(x); }
double log(double x) { return Sleef_cinz_logd1_u10purec(x); }
double log2(double x) { return Sleef_cinz_log2d1_u10purec(x); }
double sin(double x) { return Sleef_cinz_sind1_u10purec(x); }
double cos(double x) { return Sleef_cinz_cosd1_u10purec(x); }
double tan(double x) { return is_tiny(x) ? x : Sleef_cinz_tand1_u10purec(x); }
double asin(double x) { return Sleef_cinz_asind1_u10purec(x); }
double acos(double x) { return Sleef_cinz_acosd1_u10purec(x); }
double atan(double x) { return Sleef_cinz_atand1_u10purec(x); }
double atanh(double x) { return Sleef_cinz_atanhd1_u10purec(x); }
double erfc(double x) { return Sleef_cinz_erfcd1_u15purec(x); }

double pow(double x, double y) {
  const double power = Sleef_cinz_powd1_u10purec(x, y);
  const bool near_overflow = std::isinf(power) && y * log(std::abs(x)) < 710;
  return near_overflow ? std::copysign(large_exp(DoubleDouble{y} * precise_log(std::abs(x))), power) : power;
}

double log1p(double x) {
  if (x > 1e300) return log(x);  // SLEEF 3.5's overflows near the largest numbers.
  return is_tiny(x) ? x : Sleef_cinz_log1pd1_u10purec(x);
}

// SLEEF's erf gives other bits in later versions, so it is not used. Near 0,
// erf(x) = 2 / sqrt(pi) * sum over n of (-1)^n x^(2n + 1) / (n! (2n + 1)), which is summed as x plus a small rest.
double erf(double x) {
  if (!(std::abs(x) < 0.85)) return std::copysign(1 - erfc(std::abs(x)), x);
  static constexpr auto kCoefficients = [] {
    std::array<double, 18> coefficients{0x1.06eba8214db69p-3, -0x1.812746b0379e7p-2};  // The first is less 1.
    double factorial = 1;
    for (int n = 2; n < 18; ++n) {
      factorial *= -n;
      coefficients[n] = -2 * std::numbers::inv_sqrtpi / (factorial * (2 * n + 1));
    }
    return coefficients;
  }();
  double rest = 0;
  for (auto c = kCoefficients.rbegin(); c != kCoefficients.rend(); ++c) rest = rest * (x * x) + *c;
  return x + x * rest;
}

// SLEEF's hyperbolic functions overflow early. For such large x, e^-|x| is negligible beside e^|x|, and 1 beside x^2.
double sinh(double x) {
  return std::abs(x) > 709 ? std::copysign(large_exp({std::abs(x)}, -1), x) : Sleef_cinz_sinhd1_u10purec(x);
}
double cosh(double x) { return std::abs(x) > 709 ? large_exp({std::abs(x)}, -1) : Sleef_cinz_coshd1_u10purec(x); }
double asinh(double x) {
  if (std::abs(x) > 1e150) return std::copysign(log(std::abs(x)) + std::numbers::ln2, x);
  return is_tiny(x) ? x : Sleef_cinz_asinhd1_u10purec(x);
}
double acosh(double x) { return x > 1e150 ? log(x) + std::numbers::ln2 : Sleef_cinz_acoshd1_u10purec(x); }

// SLEEF's tanh gives 1 from 18.714973875 on, but 1 is within an ulp only from 27 ln(2) = 18.71497387512.
double tanh(double x) {
  const bool too_early = 18.714973875 < std::abs(x) && std::abs(x) < 18.7149738752;
  return too_early ? std::copysign(1 - 0x1p-53, x) : Sleef_cinz_tanhd1_u10purec(x);
}

// Where e^-x overflows, the result is the subnormal e^x.
double sigmoid(double x) {
  const double e = exp(-x);
  return std::isinf(e) ? exp(x) : 1 / (1 + e);
}

double softplus(double x) { return std::max(x, 0.0) + log1p(exp(-std::abs(x))); }

}  // namespace qref::elementary
