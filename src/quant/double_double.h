// Numbers of twice binary64's precision, for the few results that binary64 alone cannot decide.
#pragma once

#include <cmath>

namespace qref {

/// The number high + low, where high is that sum in binary64. Each operation is good to about 2^-103.
struct DoubleDouble {
  double high;
  double low = 0;
};

inline DoubleDouble exact_sum(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

inline DoubleDouble operator-(DoubleDouble a) { return {-a.high, -a.low}; }

inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + a.low + b.low);
}

inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const double product = a.high * b.high;
  return exact_sum(product, std::fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

inline DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
  const double quotient = a.high / b.high;
  const DoubleDouble rest = a + -(b * DoubleDouble{quotient});
  return exact_sum(quotient, rest.high / b.high);
}

}  // namespace qref
