// Conversion between element types.
#pragma once

#include "ops/operator.h"
#include "quant/rounding.h"

namespace qref::ops {

/// (x) as `type`, by value. To bool it is x != 0. To a float it rounds once, to nearest with ties to even.
struct Cast {
  static constexpr Traits kTraits{.name = "Cast", .elementwise = true};
  ElementType type;
  /// For a value outside an integer type. A NaN is unpredictable too under Overflow::unpredictable, and otherwise gives
  /// 0.
  Overflow overflow = Overflow::unpredictable;
  /// From a float to an integer. To float8e8m0, `up` and `down` are honoured, and any other means half_up.
  Rounding rounding = Rounding::toward_zero;
  /// To a float: a value beyond the finite range, even an infinity, becomes the nearest finite value.
  bool saturate_float = false;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
