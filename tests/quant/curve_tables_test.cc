#include "quant/curve_tables.h"

#include <cmath>

#include "quant/fixed_point.h"
#include "support/catch.h"

namespace qref {
namespace {

template <class Float>
InterpolationTable one_over_one_plus() {
  return interpolation_table<Float>([](Float v) { return 1 / (1 + v); }, {Float{1} / 65535, -32768},
                                    {Float{2} / 65535});
}

TEST_CASE("The table of 1 / (1 + v) has the two entries in which TFLite Micro and LiteRT differ") {
  const InterpolationTable micro = one_over_one_plus<float>();
  InterpolationTable litert = one_over_one_plus<double>();
  CHECK(litert[0] == 32767);
  CHECK(litert[160] == 24967);
  CHECK(litert[294] == 20815);
  CHECK(litert[512] == 16384);
  litert[160] = 24966;
  litert[294] = 20816;
  CHECK(micro == litert);
}

TEST_CASE("interpolate rounds ties up, and wraps a difference beyond int16") {
  InterpolationTable table{};
  table[255] = 1;
  table[257] = 1;
  CHECK(interpolate(table, 64) == 1);   // 0 + 1/2
  CHECK(interpolate(table, -64) == 1);  // 1 - 1/2
  CHECK(interpolate(table, -63) == 0);
  table[256] = -20000;
  table[257] = 20000;
  CHECK(interpolate(table, 32) == -20000 + (40000 - 65536) / 4);
}

TEST_CASE("The table's logistic and tanh are within two steps of the real ones") {
  for (std::int64_t u = -200000; u <= 200000; u += 37) {
    const double v = static_cast<double>(u) / 12288;
    REQUIRE(std::abs(table_logistic(u) - 32768 / (1 + std::exp(-v))) <= 2);
    REQUIRE(std::abs(table_tanh(u) - 32768 * std::tanh(v)) <= 2);
  }
}

TEST_CASE("The fixed-point logarithm is within 2^-22 of the real one") {
  for (std::int64_t x = 1 << 19; x <= INT32_MAX; x += x / 1000) {
    const double found = std::ldexp(fixed_point::log(static_cast<std::int32_t>(x)), -26);
    REQUIRE(std::abs(found - std::log(std::ldexp(static_cast<double>(x), -19))) <= 0x1p-22);
  }
}

}  // namespace
}  // namespace qref
