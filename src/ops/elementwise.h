// Arithmetic on single elements. Operands have one type, which the result keeps, and broadcast by NumPy's rule.
// A float result is computed in binary64 and rounded once; an integer result is exact, and `overflow` says what
// happens if the type cannot hold it.
#pragma once

#include "ops/operator.h"
#include "quant/rounding.h"

namespace qref::ops {

/// (x)
struct Unary {
  static constexpr Traits kTraits{.name = "Unary", .elementwise = true};
  enum Function {
    // Any number:
    abs,
    negate,
    sign,
    // Integers, and bitwise_not on bool too:
    bitwise_not,
    count_leading_zeros,
    // Floats:
    floor,
    ceil,
    round_half_even,
    round_half_away,
    sqrt,
    exp,
    expm1,
    log,
    log1p,
    sin,
    cos,
    tan,
    asin,
    acos,
    atan,
    sinh,
    cosh,
    tanh,
    asinh,
    acosh,
    atanh,
    erf,
    sigmoid,
    softplus,
  };
  Function function;
  Overflow overflow = Overflow::unpredictable;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (a, b). An integer division by zero is unpredictable.
struct Binary {
  static constexpr Traits kTraits{.name = "Binary", .elementwise = true};
  enum Function {
    add,
    subtract,
    multiply,
    divide,          ///< Integers round toward zero.
    floor_divide,    ///< Rounds down.
    remainder,       ///< Has a's sign.
    modulo,          ///< Has b's sign.
    power,           ///< On integers a negative power gives the quotient rounded toward zero.
    maximum,         ///< NaN if either is. +0 is above -0.
    minimum,         ///< Likewise.
    maximum_number,  ///< NaN only if both are.
    minimum_number,  ///< Likewise.
    bitwise_and,     ///< This and the next two also take bool.
    bitwise_or,
    bitwise_xor,
    shift_left,           ///< Shifts act on the type's own width, which b may exceed. A negative b is unpredictable.
    shift_right,          ///< Copies a signed type's sign.
    shift_right_logical,  ///< Brings in zeros.
  };
  Function function;
  Overflow overflow = Overflow::unpredictable;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (a, b) -> bool. Only not_equal holds for a NaN.
struct Compare {
  static constexpr Traits kTraits{.name = "Compare", .elementwise = true, .may_fail = false};
  enum Relation { equal, not_equal, less, less_equal, greater, greater_equal };
  Relation relation;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x, low?, high?): min(max(x, low), high). A NaN x stays NaN, a NaN bound is no bound, and an x equal to a bound
/// stays.
struct Clamp {
  static constexpr Traits kTraits{.name = "Clamp", .elementwise = true, .may_fail = false};

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (a, b, c), float32 or float64: a * b + c with one rounding.
struct MultiplyAdd {
  static constexpr Traits kTraits{.name = "MultiplyAdd", .elementwise = true, .may_fail = false};

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x), with no result: gives `verdict` unless low <= x <= high for every element, which a NaN never is.
struct CheckRange {
  static constexpr Traits kTraits{.name = "CheckRange"};
  std::string what;  ///< x's role in the message, as "shift".
  double low;
  double high;
  Verdict verdict = Verdict::unpredictable;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
