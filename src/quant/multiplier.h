// Deriving a requantization factor from scales.
#pragma once

#include "qref/rounding.h"

namespace qref {

/// first * second / divisor, kept apart because formats differ in where they round.
struct ScaleRatio {
  double first = 1;
  double second = 1;
  double divisor = 1;
};

enum class Derivation {
  binary64,         ///< first * second / divisor
  float32_product,  ///< f32(first * second) / divisor
  float32,          ///< f32(f32(first * second) / divisor)
};

double derive(const ScaleRatio& ratio, Derivation derivation);

/// With real = q * 2^e and |q| in [0.5, 1): multiplier = q * 2^31 rounded half away from zero, and shift = 31 - e.
/// A multiplier that rounds to 2^31 is halved, and e raised by 1. Zero, and any e below -31, give {0, 31}.
/// `real` must be finite. From 2^31 up the shift is negative.
Multiplier quantize_multiplier(double real);

}  // namespace qref
