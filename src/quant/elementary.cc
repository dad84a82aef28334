#include "quant/elementary.h"

#include <sleef.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace qref::elementary {

// SLEEF's "cinz" functions are the ones that it promises to be bit-reproducible.
double exp(double x) { return Sleef_cinz_expd1_u10purec(x); }
double expm1(double x) { return Sleef_cinz_expm1d1_u10purec(x); }
double log(double x) { return Sleef_cinz_logd1_u10purec(x); }
double log2(double x) { return Sleef_cinz_log2d1_u10purec(x); }
double sin(double x) { return Sleef_cinz_sind1_u10purec(x); }
double cos(double x) { return Sleef_cinz_cosd1_u10purec(x); }
double tan(double x) { return Sleef_cinz_tand1_u10purec(x); }
double asin(double x) { return Sleef_cinz_asind1_u10purec(x); }
double acos(double x) { return Sleef_cinz_acosd1_u10purec(x); }
double atan(double x) { return Sleef_cinz_atand1_u10purec(x); }
double tanh(double x) { return Sleef_cinz_tanhd1_u10purec(x); }
double atanh(double x) { return Sleef_cinz_atanhd1_u10purec(x); }
double erfc(double x) { return Sleef_cinz_erfcd1_u15purec(x); }
double pow(double x, double y) { return Sleef_cinz_powd1_u10purec(x, y); }

// SLEEF 3.5's log1p overflows near the largest numbers.
double log1p(double x) { return x > 1e300 ? log(x) : Sleef_cinz_log1pd1_u10purec(x); }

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

// SLEEF's hyperbolic functions overflow early. Out there, e^-|x| and the 1 beside x^2 are far below the last place.
namespace {
double half_exp(double x) { return exp(x / 2) / 2 * exp(x / 2); }
double log_of_twice(double x) { return log(x) + std::numbers::ln2; }
}  // namespace

double sinh(double x) {
  return std::abs(x) > 709 ? std::copysign(half_exp(std::abs(x)), x) : Sleef_cinz_sinhd1_u10purec(x);
}
double cosh(double x) { return std::abs(x) > 709 ? half_exp(std::abs(x)) : Sleef_cinz_coshd1_u10purec(x); }
double asinh(double x) {
  return std::abs(x) > 1e150 ? std::copysign(log_of_twice(std::abs(x)), x) : Sleef_cinz_asinhd1_u10purec(x);
}
double acosh(double x) { return x > 1e150 ? log_of_twice(x) : Sleef_cinz_acoshd1_u10purec(x); }

double sigmoid(double x) { return 1 / (1 + exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + log1p(exp(-std::abs(x))); }

}  // namespace qref::elementary
