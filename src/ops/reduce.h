// Operators that combine or order the elements along axes.
#pragma once

#include "ops/elementwise.h"
#include "ops/operator.h"

namespace qref::ops {

/// (x): combines the elements along `axes`, which stay with extent 1, in row-major order and from the function's
/// identity. Floats accumulate in binary64. For integers, `overflow` applies to every partial result.
/// On bool, maximum is "any" and minimum is "all".
struct Reduce {
  static constexpr Traits kTraits{.name = "Reduce"};
  Binary::Function function;  ///< add, multiply, or a maximum or minimum.
  Dims axes;
  ElementType type;  ///< Of the result: a float if x is, and otherwise an integer.
  Overflow overflow = Overflow::unpredictable;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x): the running sum or product along `axis`, accumulated as in Reduce.
struct Cumulate {
  static constexpr Traits kTraits{.name = "Cumulate"};
  Binary::Function function;
  Dim axis = 0;
  bool exclusive = false;  ///< An element's result leaves out that element.
  bool reverse = false;
  Overflow overflow = Overflow::wrap;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x): the index of the largest or smallest element along `axis`, which stays with extent 1.
struct ArgReduce {
  static constexpr Traits kTraits{.name = "ArgReduce", .may_fail = false};
  bool largest = true;
  Dim axis = 0;
  ElementType type = ElementType::int32;
  bool last_of_ties = false;
  bool ignore_nan = false;  ///< Otherwise a NaN beats every number. If all are NaN they tie.

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x) -> (values, indices): the k largest or smallest along `axis`, best first. A NaN is above every number.
struct TopK {
  static constexpr Traits kTraits{.name = "TopK", .may_fail = false};
  Dim k = 1;
  Dim axis = 0;
  bool largest = true;
  bool last_of_ties = false;  ///< Among equals the highest index comes first.
  ElementType index_type = ElementType::int32;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
