// How far each element of one tensor is from another's.
#pragma once

#include <cstdint>
#include <vector>

#include "qref/compare.h"

namespace qref {

struct Difference {
  std::int64_t steps = 0;  ///< actual - expected in steps or ULP, saturated.
  double error = 0;        ///< actual - expected. NaN if one of them is.
  bool identical = true;
  bool passes = true;
};

/// `tolerance` with the limits of its preset filled in.
Tolerance for_type(const Tolerance& tolerance, ElementType type);

/// Where neither the user nor a case sets limits. DiffOptions::tolerance states it.
Tolerance default_tolerance(const Tensor& expected);

/// The user's bound on an element takes the place of the usual one only if it applies to this type.
Tolerance overridden(Tolerance usual, const std::optional<Tolerance>& chosen, ElementType type);

/// One for each element. The tensors have one type and shape.
std::vector<Difference> differences(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance);

}  // namespace qref
