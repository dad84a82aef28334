// compare() as a matcher for GoogleTest 1.11 and later. A failure prints the comparison's report.
//
//   EXPECT_THAT(device, qref::gtest::Matches(expected));  // EXPECT_THAT is in <gmock/gmock.h>.
//   EXPECT_TRUE(qref::gtest::matches(device, expected));  // The same, without GoogleMock.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <utility>

#include "qref/compare.h"
#include "qref/diff.h"
#include "qref/files.h"

namespace qref {

/// How GoogleTest prints a tensor.
inline void PrintTo(const Tensor& tensor, std::ostream* out) { *out << to_literal(tensor, 32); }

namespace gtest {

/// `actual` is a Tensor, or an array or vector that holds `expected`'s type and shape.
template <class Actual>
testing::AssertionResult matches(const Actual& actual, const Tensor& expected, const Tolerance& tolerance = {}) {
  const Comparison comparison = compare(actual, expected, tolerance);
  return testing::AssertionResult(comparison.passed) << comparison.report();
}

template <class Actual>
testing::AssertionResult matches(const Actual& actual, const Expected& expected) {
  return matches(actual, expected.value, expected.tolerance);
}

class Matches {
 public:
  using is_gtest_matcher = void;

  explicit Matches(Tensor expected, Tolerance tolerance = {})
      : expected_(std::move(expected)), tolerance_(std::move(tolerance)) {}

  /// From qref::expect(), so that each float gets the allowance of the operations that made it.
  explicit Matches(const Expected& expected) : Matches(expected.value, expected.tolerance) {}

  template <class Actual>
  bool MatchAndExplain(const Actual& actual, std::ostream* out) const {
    const Comparison comparison = compare(actual, expected_, tolerance_);
    if (out != nullptr) *out << comparison.report();
    return comparison.passed;
  }

  void DescribeTo(std::ostream* out) const { *out << "matches qref's " << testing::PrintToString(expected_); }

  void DescribeNegationTo(std::ostream* out) const {
    *out << "differs from qref's " << testing::PrintToString(expected_);
  }

 private:
  Tensor expected_;
  Tolerance tolerance_;
};

}  // namespace gtest
}  // namespace qref
