// Requantization factors that depend on the data.
#pragma once

#include "ops/operator.h"

namespace qref::ops {

/// (x), int32 -> (multiplier, shift), int32, for a Rescale: multiplier / 2^shift is about function(x) * 2^exponent.
/// A factor whose shift would pass 62 rounds every int32 to zero, and is given as 0 / 2^31.
struct FixedPointFactor {
  static constexpr Traits kTraits{.name = "FixedPointFactor"};
  enum Function {
    reciprocal,    ///< With x = (1 + y) * 2^n and y in [0, 1): one_over_one_plus(y) / 2^n. Unpredictable unless x > 0.
    inverse_sqrt,  ///< fixed_point::inverse_sqrt(x).
  };
  Function function;
  int exponent = 0;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
