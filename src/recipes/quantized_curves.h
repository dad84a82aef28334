// TFLite's curves of one quantized tensor. docs/tflite.md has the formulas, in which s is a scale, x^ is x less its
// zero point, and S(v; r) is v requantized by the ratio r.
#pragma once

#include <functional>

#include "graph/lowering.h"
#include "recipes/quantized.h"

namespace qref {

using FloatFunction = std::function<float(float)>;

/// Of 8 bits: round(f(s x^) (1 / s_y)), all in float32. Of 16 bits: an interpolation in 513 such values.
Value tabulated_curve(Lowering& op, SiteKind kind, const FloatFunction& f, const Quantized& x, const Encoding& y);

// Of 8 bits, these are tabulated curves, or with Quirk::fixed_point_sigmoids gemmlowp's, which do not read y.
// Of 16 bits they interpolate in one fixed table, and give units of 2^-15.
Value quantized_logistic(Lowering& op, const Quantized& x, const Encoding& y);
Value quantized_tanh(Lowering& op, const Quantized& x, const Encoding& y);

/// floor(sqrt(s x^) / s_y) in float32. Invalid if x^ < 0.
Value quantized_sqrt(Lowering& op, const Quantized& x, const Encoding& y);

/// S(2^20 / sqrt(x^); 2^-20 / (sqrt(s) s_y)), with the root by Newton's method, and the highest value for x^ = 0.
/// Of 16 bits it is a tabulated curve, unless Quirk::rsqrt_by_iteration is on. Invalid if x^ < 0.
Value quantized_rsqrt(Lowering& op, const Quantized& x, const Encoding& y);

/// Of int16 along the last axis, in units of 2^-15. exp and the reciprocal of the sum are interpolated in tables.
Value interpolated_softmax(Lowering& op, const Quantized& x, float beta);

}  // namespace qref
