// The Gaussian error linear unit.
#pragma once

#include "ops/operator.h"

namespace qref::ops {

/// (x), a float: x / 2 * erfc(-x / sqrt(2)), correctly rounded for float32, float16 and bfloat16. -inf gives NaN.
struct Gelu {
  static constexpr Traits kTraits{.name = "Gelu", .elementwise = true, .may_fail = false};
  /// Instead x / (1 + exp(-2u)) in binary64, rounded once, where u = sqrt(2 / pi) * (x + 0.044715 x^3).
  bool tanh_form = false;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
