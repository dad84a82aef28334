// Rounding a binary64 to a whole number, and fitting an integer to a type.
// The integer roundings are public, in qref/rounding.h.
#pragma once

#include <cstdint>

#include "qref/rounding.h"
#include "qref/tensor.h"

namespace qref {

/// x rounded to a whole number. Zero keeps x's sign, and infinities and NaN pass. `twice` is taken as half_away.
double round_whole(double x, Rounding rounding);

/// What happens to an integer that its type cannot hold.
enum class Overflow { unpredictable, wrap, saturate };

bool fits(std::int64_t x, ElementType type);
std::int64_t saturate(std::int64_t x, ElementType type);

/// x's low bits, read as `type`.
std::int64_t wrap(std::int64_t x, ElementType type);

}  // namespace qref
