// How a float format's numbers are spaced. For the formats that have subnormals.
#pragma once

#include <cmath>

#include "tensor/float_format.h"

namespace qref {

inline int fraction_bits(ElementType type) { return -std::ilogb(decode_float(type, encode_float(type, 1) + 1) - 1); }

inline double least_normal(ElementType type) { return decode_float(type, std::uint64_t{1} << fraction_bits(type)); }

}  // namespace qref
