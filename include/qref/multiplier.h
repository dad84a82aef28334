// Deriving a fixed-point multiplier from scales.
#pragma once

#include "qref/export.h"
#include "qref/rounding.h"
#include "qref/status.h"

namespace qref {

/// first * second / divisor, kept apart because formats differ in where they round. For a convolution these are the
/// scales of its input, its weights and its output. For a factor that is known already, give only `first`.
struct ScaleRatio {
  double first = 1;
  double second = 1;
  double divisor = 1;
};

/// Which steps of a ratio are rounded to float32.
enum class Derivation {
  binary64,         ///< first * second / divisor
  float32_product,  ///< f32(first * second) / divisor
  float32,          ///< f32(f32(first * second) / divisor)
};

/// With the ratio as q * 2^e and |q| in [0.5, 1): multiplier = q * 2^31 rounded half away from zero, and
/// shift = 31 - e. A multiplier that rounds to 2^31 is halved, and e raised by 1. Zero, and any e below -31, give
/// {0, 31}. A ratio that is not finite, or that would need a negative shift, is an error.
QREF_API Result<Multiplier> derive_multiplier(const ScaleRatio& ratio,
                                              Derivation derivation = Derivation::binary64) noexcept;

}  // namespace qref
