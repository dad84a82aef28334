// Curves in fixed point: sigmoid and tanh in 16 bits, and the logarithm in 32.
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

/// (x), int32 with 12 integer bits -> int32 with 5: fixed_point::log(x). Unpredictable unless x stands for 1 or more.
struct FixedPointLog {
  static constexpr Traits kTraits{.name = "FixedPointLog", .elementwise = true};

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
