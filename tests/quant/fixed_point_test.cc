#include "quant/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "support/catch.h"

namespace qref::fixed_point {
namespace {

/// The largest distance of a curve from the real function, over about 4000 inputs from the lowest up to `last`.
template <class Raw>
double worst_error(Raw (*curve)(Raw, int), double (*real)(double), int integer_bits, std::int64_t last) {
  constexpr int kFractionBits = 8 * sizeof(Raw) - 1;
  double worst = 0;
  for (std::int64_t x = -(std::int64_t{1} << kFractionBits); x <= last; x += (1 << (kFractionBits - 11)) + 1) {
    const double found = std::ldexp(curve(static_cast<Raw>(x), integer_bits), -kFractionBits);
    worst = std::max(worst, std::abs(found - real(std::ldexp(x, integer_bits - kFractionBits))));
  }
  return worst;
}

TEST_CASE("The fixed-point product sends halves up and saturates once") {
  CHECK(multiply(std::int16_t{3}, std::int16_t{16384}) == 2);    //  1.5
  CHECK(multiply(std::int16_t{-3}, std::int16_t{16384}) == -1);  // -1.5
  CHECK(multiply(std::int16_t{INT16_MIN}, std::int16_t{INT16_MIN}) == INT16_MAX);
  CHECK(multiply(-3, 1 << 30) == -1);
  CHECK(multiply(INT32_MIN, INT32_MIN) == INT32_MAX);
}

TEST_CASE("The fixed-point curves follow the real ones for every number of integer bits") {
  const int bits = GENERATE(range(0, kMaxIntegerBits + 1));
  CAPTURE(bits);
  const auto real_exp = [](double x) { return std::exp(x); };
  const auto real_sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const auto real_tanh = [](double x) { return std::tanh(x); };
  CHECK(worst_error<std::int16_t>(exp, real_exp, bits, 0) < 5e-4);
  CHECK(worst_error<std::int16_t>(sigmoid, real_sigmoid, bits, INT16_MAX) < 5e-4);
  CHECK(worst_error<std::int16_t>(tanh, real_tanh, bits, INT16_MAX) < 5e-4);
  CHECK(worst_error<std::int32_t>(exp, real_exp, bits, 0) < 5e-7);
  CHECK(worst_error<std::int32_t>(sigmoid, real_sigmoid, bits, INT32_MAX) < 5e-7);
  CHECK(worst_error<std::int32_t>(tanh, real_tanh, bits, INT32_MAX) < 5e-7);

  CHECK(exp(std::int16_t{0}, bits) == INT16_MAX);
  CHECK(sigmoid(0, bits) == 1 << 30);
  CHECK(tanh(0, bits) == 0);
}

TEST_CASE("The fixed-point reciprocal and inverse root follow the real ones") {
  for (const std::int32_t x : {2, 3, 4, 5, 1000, 1 << 27, (1 << 29) - 1, 1 << 29, INT32_MAX}) {
    CAPTURE(x);
    const Multiplier root = inverse_sqrt(x);
    CHECK(std::abs(std::ldexp(root.multiplier, -root.shift) * std::sqrt(x) - 1) < 1e-5);
    CHECK(std::abs(std::ldexp(one_over_one_plus(x), -31) * (1 + std::ldexp(x, -31)) - 1) < 1e-8);
  }
  for (const std::int32_t x : {-5, 0, 1}) {
    CHECK(inverse_sqrt(x).multiplier == INT32_MAX);
    CHECK(inverse_sqrt(x).shift == 31);
  }
}

}  // namespace
}  // namespace qref::fixed_point
