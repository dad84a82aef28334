// compare() as a matcher for Catch2, versions 2 and 3. A failure prints the comparison's report.
//
//   CHECK_THAT(device, qref::catch2::Matches(expected));
//   CHECK(qref::compare(device, expected));  // The same, without printing `device`: better for a large one.
#pragma once

#include <string>
#include <utility>

#if defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED) || !__has_include(<catch2/catch_tostring.hpp>)
#include <catch2/catch.hpp>
namespace qref::catch2 {
using MatcherBase = Catch::Matchers::Impl::MatcherUntypedBase;
}
#else
#include <catch2/catch_tostring.hpp>
#include <catch2/matchers/catch_matchers_templated.hpp>
namespace qref::catch2 {
using MatcherBase = Catch::Matchers::MatcherGenericBase;
}
#endif

#include "qref/compare.h"
#include "qref/diff.h"
#include "qref/files.h"

namespace qref::catch2 {

/// Matches a Tensor, or an array or vector that holds `expected`'s type and shape.
class Matches : public MatcherBase {
 public:
  explicit Matches(Tensor expected, Tolerance tolerance = {})
      : expected_(std::move(expected)), tolerance_(std::move(tolerance)) {}

  /// From qref::expect(), so that each float gets the allowance of the operations that made it.
  explicit Matches(const Expected& expected) : Matches(expected.value, expected.tolerance) {}

  template <class Actual>
  bool match(const Actual& actual) const {
    last_ = compare(actual, expected_, tolerance_);
    return last_.passed;
  }

  std::string describe() const override { return "matches qref: " + last_.report(); }

 private:
  Tensor expected_;
  Tolerance tolerance_;
  mutable Comparison last_;
};

}  // namespace qref::catch2

namespace Catch {

template <>
struct StringMaker<qref::Comparison> {
  static std::string convert(const qref::Comparison& comparison) { return comparison.report(); }
};

template <>
struct StringMaker<qref::Tensor> {
  static std::string convert(const qref::Tensor& tensor) { return qref::to_literal(tensor, 32); }
};

}  // namespace Catch
