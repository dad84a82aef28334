// Tests a device's requantization against qref's, with Catch2 2 or 3.
#include <qref/catch2.h>
#include <qref/qref.h>

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#endif

#include <cstdint>
#include <vector>

namespace {

// Stands for the hardware. It rounds once, with halves up.
std::vector<std::int8_t> device_rescale(const std::vector<std::int32_t>& sums, qref::Multiplier factor) {
  std::vector<std::int8_t> results;
  results.reserve(sums.size());
  for (const std::int64_t sum : sums) {
    const std::int64_t half = std::int64_t{1} << (factor.shift - 1);
    results.push_back(static_cast<std::int8_t>((sum * factor.multiplier + half) >> factor.shift));
  }
  return results;
}

}  // namespace

TEST_CASE("the device rounds as TOSA's single rounding does, which is within a step of NNAPI's") {
  const std::vector<std::int32_t> sums{5, -6, 100, -333};
  const qref::Multiplier factor = *qref::derive_multiplier({0.5, 0.125, 0.25});
  const std::vector<std::int8_t> device = device_rescale(sums, factor);

  qref::Tensor expected;
  qref::kernels::Rescaling how;
  how.multipliers = {factor};
  how.rounding = qref::Rounding::half_up;
  REQUIRE(qref::kernels::rescale(sums, how, {qref::ElementType::int8, expected}).ok());
  CHECK_THAT(device, qref::catch2::Matches(expected));

  how.rounding = qref::Rounding::twice;
  REQUIRE(qref::kernels::rescale(sums, how, {qref::ElementType::int8, expected}).ok());
  CHECK_FALSE(qref::compare(device, expected));
  CHECK_THAT(device, qref::catch2::Matches(expected, qref::Tolerance::nnapi(expected.type())));
}
