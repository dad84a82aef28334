// GELU of one number.
#pragma once

#include "qref/tensor.h"

namespace qref {

/// x / 2 * erfc(-x / sqrt(2)), rounded to `type`, which holds x. Correctly rounded unless `type` is float64, where it
/// is that formula in binary64. Zero keeps its sign, a negative x that underflows gives -0, and -inf gives NaN.
double gelu(double x, ElementType type);

/// x / (1 + exp(-2u)) in binary64, where u = sqrt(2 / pi) * (x + 0.044715 x^3).
double gelu_tanh_form(double x);

}  // namespace qref
