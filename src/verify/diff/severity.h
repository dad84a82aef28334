// How far a wrong tensor's errors are from what another rounding could give, and how much they tell.
#pragma once

#include <limits>

#include "qref/diff.h"

namespace qref {

/// Stands for the error of a wrong NaN or infinity. It is finite, so that JSON can hold it.
inline constexpr double kUnboundedError = std::numeric_limits<double>::max();

// Each of these takes a tensor that still has its elements.

/// That of `own`, which leaves out NaNs and infinities, or else kUnboundedError.
double largest_own_error(const TensorDiff& tensor);

/// Its errors are far larger than a rounding's.
bool is_gross(const TensorDiff& tensor);

/// More of its integers or booleans are wrong than a rounding would change.
bool is_too_dense_for_rounding(const TensorDiff& tensor);

/// Some of its integers are off by one step, and none by more.
bool has_stray_steps(const TensorDiff& tensor);

/// Its errors are so few and so small that one of some hundreds of guesses may well give them by chance.
bool is_easy_to_fit(const TensorDiff& tensor);

}  // namespace qref
