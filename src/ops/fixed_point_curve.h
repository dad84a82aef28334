// Sigmoid and tanh in 16-bit fixed point.
#pragma once

#include "ops/operator.h"

namespace qref::ops {

/// (x), int16 with `integer_bits` integer bits -> int16 with none: the curve of quant/fixed_point.h.
struct FixedPointCurve {
  static constexpr Traits kTraits{.name = "FixedPointCurve", .elementwise = true, .may_fail = false};
  enum Function { sigmoid, tanh };
  Function function;
  int integer_bits = 3;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
