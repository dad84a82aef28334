// 16-bit curves that interpolate in a table: those of quant/curve_tables.h.
#pragma once

#include "ops/operator.h"
#include "qref/rounding.h"
#include "quant/curve_tables.h"

namespace qref::ops {

/// (x), int16 -> int16: interpolate(table, x).
struct InterpolatedCurve {
  static constexpr Traits kTraits{.name = "InterpolatedCurve", .elementwise = true, .may_fail = false};
  InterpolationTable table;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x), int16 -> int16: table_logistic(u) or table_tanh(u), where u = x * factor, rounded with ties up.
struct TableSigmoid {
  static constexpr Traits kTraits{.name = "TableSigmoid", .elementwise = true, .may_fail = false};
  enum Function { logistic, tanh };
  Function function;
  Multiplier factor;  ///< Its shift is 0 to 62.

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;

  std::int16_t operator()(std::int16_t x) const;
};

}  // namespace qref::ops
