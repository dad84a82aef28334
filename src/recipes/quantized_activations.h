// TFLite's quantized functions that are made of straight lines. Below, s is a scale, x^ is x less its zero point, and
// S(v; r) is v requantized by the ratio r. Each result gets its zero point and is saturated.
#pragma once

#include "graph/lowering.h"
#include "recipes/quantized.h"

namespace qref {

/// S(x^; s / s_y), within the real bounds, each of which is round(f32(b / s_y)) steps. `high` may be infinite.
Value quantized_clamp(Lowering& op, const Quantized& x, float low, float high, const Encoding& y);

/// quantized_clamp() from 0 to 6. With Quirk::relu6_unscaled, x is clamped in its own encoding, and y is not read.
Value quantized_relu6(Lowering& op, const Quantized& x, const Encoding& y);

/// S(|x^|; s / s_y)
Value quantized_abs(Lowering& op, const Quantized& x, const Encoding& y);

/// S(x^; s / s_y) where x^ >= 0, at the site "positive", and elsewhere sign(alpha) S(x^; s |alpha| / s_y), at
/// "negative". Quirk::signed_slope_multiplier makes the second S(x^; s alpha / s_y). Quirk::slopes_in_256ths rounds
/// both ratios to 256ths and the products with ties up, if the ratios are in XNNPACK's range.
Value quantized_leaky_relu(Lowering& op, const Quantized& x, float alpha, const Encoding& y);

}  // namespace qref
