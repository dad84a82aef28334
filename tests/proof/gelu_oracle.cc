// gelu(x) = x Phi(x), where Phi is the normal distribution function and phi its density.
#include "gelu_oracle.h"

#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace qref::proof {
namespace {

/// From here on, |x| Phi(-|x|) < phi(16) < 2^-185, so the result is x, or -0.
constexpr double kLarge = 16;

/// Below this, x / 2 < gelu(x) < x / 2 + x^2 / 2. No float32, and no midpoint of two, lies in so short a range.
constexpr double kTiny = 0x1p-60;

class Real {
 public:
  Real(double x, int bits) {
    mpfr_init2(value_, bits);
    mpfr_set_d(value_, x, MPFR_RNDN);
  }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }

 private:
  mpfr_t value_;
};

/// Replaces x by Phi(x) = erfc(-x / sqrt(2)) / 2. Below kLarge, that loses at most 12 bits.
void distribution(Real& x) {
  Real root(2, static_cast<int>(mpfr_get_prec(x.get())));
  mpfr_sqrt(root.get(), root.get(), MPFR_RNDN);
  mpfr_div(x.get(), x.get(), root.get(), MPFR_RNDN);
  mpfr_neg(x.get(), x.get(), MPFR_RNDN);
  mpfr_erfc(x.get(), x.get(), MPFR_RNDN);
  mpfr_div_2si(x.get(), x.get(), 1, MPFR_RNDN);
}

/// Replaces x by phi(x) = exp(-x^2 / 2) / sqrt(2 pi).
void density(Real& x) {
  Real two_pi(0, static_cast<int>(mpfr_get_prec(x.get())));
  mpfr_const_pi(two_pi.get(), MPFR_RNDN);
  mpfr_mul_2si(two_pi.get(), two_pi.get(), 1, MPFR_RNDN);
  mpfr_sqr(x.get(), x.get(), MPFR_RNDN);
  mpfr_neg(x.get(), x.get(), MPFR_RNDN);
  mpfr_exp(x.get(), x.get(), MPFR_RNDN);
  mpfr_div(x.get(), x.get(), two_pi.get(), MPFR_RNDN);
  mpfr_sqrt(x.get(), x.get(), MPFR_RNDN);
}

double in_binary64(void (*function)(Real&), double x) {
  Real value(x, 80);
  function(value);
  return mpfr_get_d(value.get(), MPFR_RNDN);
}

double from_mpfr(double x, Format format) {
  constexpr int kBits = 256;
  Real y(x, kBits);
  distribution(y);
  mpfr_mul_d(y.get(), y.get(), x, MPFR_RNDN);

  // Count in units of the last place, to the nearest.
  const int unit = std::max(static_cast<int>(mpfr_get_exp(y.get())) - format.precision, format.least_exponent);
  mpfr_div_2si(y.get(), y.get(), unit, MPFR_RNDN);
  Real whole(0, kBits);
  mpfr_rint(whole.get(), y.get(), MPFR_RNDN);
  mpfr_sub(y.get(), y.get(), whole.get(), MPFR_RNDN);
  mpfr_abs(y.get(), y.get(), MPFR_RNDN);
  mpfr_d_sub(y.get(), 0.5, y.get(), MPFR_RNDN);
  if (mpfr_cmp_d(y.get(), 0x1p-200) < 0)
    throw std::runtime_error("a result is too near a midpoint for MPFR's 256 bits");
  return std::copysign(std::ldexp(mpfr_get_d(whole.get(), MPFR_RNDN), unit), x);
}

}  // namespace

double rounded_gelu(double x, Format format) {
  if (std::isnan(x) || x == -std::numeric_limits<double>::infinity()) return std::numeric_limits<double>::quiet_NaN();
  if (x == 0 || x >= kLarge) return x;
  return x <= -kLarge ? -0.0 : from_mpfr(x, format);
}

int rounded_gelu_of_block(std::span<const float, kBlockSize> x, std::span<float, kBlockSize> y) {
  // A block lies within one binade, so all of it is on the same side of each limit.
  const double c = x[kBlockSize / 2];
  if (!(std::abs(c) < kLarge)) {
    std::ranges::transform(x, y.begin(), [](float v) { return static_cast<float>(rounded_gelu(v, kFloat32)); });
    return 0;
  }
  if (std::abs(c) < kTiny) {
    std::ranges::transform(x, y.begin(),
                           [](double v) { return static_cast<float>(v / 2 * (1 + std::copysign(0x1p-50, v))); });
    return 0;
  }

  // Taylor's series about the middle, to the fifth power of h = x - c, where |h| <= 2^-10. The remainder is
  // phi(z) He5(z) h^6 / 720 for some z between, with |He5(z)| < 2^20 and phi(z) < 17 Phi(x): a relative 2^-45.
  // Binary64's roundings add less than 2^-49.
  constexpr double kError = 0x1p-44;
  const double value = in_binary64(distribution, c);
  const double slope = in_binary64(density, c);
  const double terms[] = {-c / 2, (c * c - 1) / 6, -c * (c * c - 3) / 24, (c * c * (c * c - 6) + 3) / 120};
  int undecided = 0;
  for (int i = 0; i < kBlockSize; ++i) {
    const double h = x[i] - c;
    const double estimate =
        x[i] * (value + slope * h * (1 + h * (terms[0] + h * (terms[1] + h * (terms[2] + h * terms[3])))));
    y[i] = static_cast<float>(estimate * (1 - kError));
    if (y[i] == static_cast<float>(estimate * (1 + kError))) continue;
    y[i] = static_cast<float>(from_mpfr(x[i], kFloat32));
    ++undecided;
  }
  return undecided;
}

}  // namespace qref::proof
