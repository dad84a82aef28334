// Conversion between real and quantized values by a float scale. Scale and zero point broadcast to x,
// and an absent zero point is 0. p(...) rounds to `precision`.
#pragma once

#include "ops/operator.h"
#include "quant/rounding.h"

namespace qref::ops {

/// (x, scale, zero?): y = saturate(round(p(p(x) / p(scale))) + zero), and the type's lowest value for a NaN.
/// x may be an integer accumulator. For a float `type`, y is p(p(x) / p(scale)) + zero, cast to it.
struct Quantize {
  static constexpr Traits kTraits{.name = "Quantize", .elementwise = true, .may_fail = false};
  ElementType type;
  ElementType precision = ElementType::float32;
  Rounding rounding = Rounding::half_even;
  bool multiply = false;           ///< x * scale in place of x / scale.
  bool zero_before_round = false;  ///< saturate(round(p(quotient + zero))).
  bool saturate_float = true;      ///< As in Cast.

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x, scale, zero?): y = p(p(x - zero) * scale), then rounded to `type`. x may be an integer or a narrow float.
struct Dequantize {
  static constexpr Traits kTraits{.name = "Dequantize", .elementwise = true, .may_fail = false};
  ElementType type = ElementType::float32;
  ElementType precision = ElementType::float32;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
