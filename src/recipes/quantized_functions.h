// Functions of one 8-bit tensor, in the fixed-point arithmetic that NNAPI and TFLite share. docs/nnapi.md has the
// formulas. The scales must be constants, or are read as parameters.
#pragma once

#include "graph/lowering.h"
#include "recipes/quantized.h"

namespace qref {

// gemmlowp's 32-bit curves. The result has x's type, and spans 0 to 1 in steps of 1/256, or -1 to 1 in steps of 1/128.
Value fixed_point_logistic(Lowering& op, const Quantized& x);
Value fixed_point_tanh(Lowering& op, const Quantized& x);

/// In 16 bits. Invalid unless x.scale / 128 is below y.scale.
Value quantized_hard_swish(Lowering& op, const Quantized& x, const Encoding& y);

struct QuantizedSoftmax {
  Dim axis;
  double beta;
  ElementType type;  ///< Of the result, of 8 or 16 bits. Its whole range stands for 0 to 1.
};
Value quantized_softmax(Lowering& op, const Quantized& x, const QuantizedSoftmax& how);

/// The same along the last axis, as LiteRT's optimized kernel computes it on x86: in float32, and into y's own
/// encoding.
Value float_softmax(const Quantized& x, float beta, const Encoding& y);

/// The result has x's type. It counts in steps of 1/16, and its highest value stands for 0.
Value quantized_log_softmax(Lowering& op, const Quantized& x, Dim axis);

/// The result has x's type, and spans -1 to 1 in steps of 1/128.
Value quantized_l2_normalization(Lowering& op, const Quantized& x, Dim axis);

/// One input of a concatenation in the result's encoding: x itself if it has that already, and otherwise
/// round(f32(f32(x * k) + f32(-z * k))) + y.zero, where k = f32(s * f32(1 / y.scale)), on x and z made unsigned.
Value concatenation_part(Lowering& op, const Quantized& x, const Encoding& y);

}  // namespace qref
