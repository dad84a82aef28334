// Real functions to 128 bits, by MPFR, and the arguments at which binary64 versions of them tend to fail.
#pragma once

#include <mpfr.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "tensor/error.h"
#include "tensor/random.h"

namespace qref::test {

using Exact = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

class Real {
 public:
  explicit Real(double x = 0) {
    mpfr_init2(value_, 128);
    mpfr_set_d(value_, x, MPFR_RNDN);
  }
  Real(Exact function, double x) : Real() { function(value_, Real(x), MPFR_RNDN); }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  operator mpfr_ptr() { return value_; }
  operator mpfr_srcptr() const { return value_; }

 private:
  mpfr_t value_;
};

/// 1 / (1 + exp(-x))
inline int exact_sigmoid(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_neg(y, x, rounding);
  mpfr_exp(y, y, rounding);
  mpfr_add_d(y, y, 1, rounding);
  return mpfr_d_div(y, 1, y, rounding);
}

/// log(1 + exp(x)), which from 1000 on is x to more than 128 bits.
inline int exact_softplus(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
  if (mpfr_get_d(x, rounding) > 1000) return mpfr_set(y, x, rounding);
  mpfr_exp(y, x, rounding);
  return mpfr_log1p(y, y, rounding);
}

/// x / 2 * erfc(-x / sqrt(2))
inline int exact_gelu(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_div(y, x, Real(mpfr_sqrt, 2), rounding);
  mpfr_neg(y, y, rounding);
  mpfr_erfc(y, y, rounding);
  mpfr_mul(y, y, x, rounding);
  return mpfr_div_d(y, y, 2, rounding);
}

/// x sigmoid(2u), where u = sqrt(2 / pi) * (x + 0.044715 x^3).
inline int exact_gelu_tanh_form(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
  Real factor(mpfr_acos, -1);
  mpfr_d_div(factor, 8, factor, rounding);
  mpfr_sqrt(factor, factor, rounding);
  mpfr_pow_ui(y, x, 3, rounding);
  mpfr_mul_d(y, y, 0.044715, rounding);
  mpfr_add(y, y, x, rounding);
  mpfr_mul(y, y, factor, rounding);
  exact_sigmoid(y, y, rounding);
  return mpfr_mul(y, y, x, rounding);
}

/// |found - exact| in units of the last place of binary64 at `exact`. It is infinite unless the two have one sign, and
/// unless a NaN or an infinity is found just where `exact` rounds to one.
inline double ulps_off(double found, const Real& exact) {
  const double nearest = mpfr_get_d(exact, MPFR_RNDN);
  if (std::isnan(found) || std::isnan(nearest)) return std::isnan(found) == std::isnan(nearest) ? 0 : HUGE_VAL;
  if (std::isinf(found) || std::isinf(nearest)) return found == nearest ? 0 : HUGE_VAL;
  if (std::signbit(found) != std::signbit(nearest)) return HUGE_VAL;
  Real error;
  mpfr_sub_d(error, exact, found, MPFR_RNDN);
  mpfr_mul_2si(error, error, 52 - std::ilogb(std::max(std::abs(nearest), DBL_MIN)), MPFR_RNDN);
  return std::abs(mpfr_get_d(error, MPFR_RNDN));
}

struct WorstError {
  double ulps = 0;
  std::string where;

  template <class... Arguments>
  void note(double error, Arguments... arguments) {
    if (error <= ulps) return;
    ulps = error;
    where = text("{}", std::vector{text("{}", arguments)...});
  }
};

/// Of both signs: a number from each binade, and many on each side of each point where a result, or a likely step on
/// the way to one, overflows, becomes subnormal, underflows or rounds to its limit.
inline std::vector<double> edge_arguments() {
  std::vector<double> magnitudes{0, HUGE_VAL, NAN};
  Random random(1);
  for (int exponent = -1074; exponent < 1024; ++exponent)
    magnitudes.push_back(std::ldexp(1 + random.fraction(), exponent));
  for (int step = 0; step < 1500; ++step) magnitudes.push_back((step + random.fraction()) / (step % 2 == 0 ? 2 : 37));
  for (const double edge : {
           DBL_TRUE_MIN,
           DBL_MIN,
           0x1p-1021,
           0x1p-511,
           1.0,
           0x1p512,
           0x1p1023,
           DBL_MAX,  // Of x, x^2, 2x and 1 - x.
           708.3964185322641,
           709.782712893384,
           744.4400719213812,
           745.1332191019412,  // Of exp in binary64,
           87.33654475055310,
           88.72283905206835,
           103.27892990343184,
           103.97207708399179,  // and in float32.
           710.4758600739439,
           89.41598629223294,
           354.891356446692,  // Of cosh, and of exp(2x).
           18.714973875118524,
           36.7368005696771,
           37.42994775023705,  // tanh, sigmoid and expm1 reach their limits.
           5.9215871957945,
           26.54325845425098,
           27.226017111108366,  // Of erf and erfc.
           14.2,
           21.16,
           37.54,
           38.5,  // Of GELU's two forms.
           std::numbers::pi / 2,
           std::numbers::pi,
           15.0,
           1e14,                   // Where angles are reduced in another way.
           0x1.6ac5b262ca1ffp849,  // The binary64 nearest to a multiple of pi / 2.
       }) {
    magnitudes.push_back(edge);
    for (int bit = 2; bit <= 53; ++bit) {
      const double distance = std::ldexp(edge, -bit) * (1 + random.fraction());
      magnitudes.insert(magnitudes.end(), {edge - distance, edge + distance});
    }
  }
  std::vector<double> arguments;
  for (const double x : magnitudes) arguments.insert(arguments.end(), {x, -x});
  return arguments;
}

}  // namespace qref::test
