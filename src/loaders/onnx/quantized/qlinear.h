// The QLinear operators as functions of quantized values, so that a QDQ group can be lowered as one of them too.
// Every float step in them is one float32 operation. Scales and zero points may be run-time values.
#pragma once

#include <string_view>

#include "loaders/onnx/operators/operators.h"
#include "recipes/quantized.h"

namespace qref::onnx {

const Description& format_arithmetic();

/// Input `at`, with the scale and zero point that follow it. An omitted zero point is 0.
Quantized quantized_input(const Lowering& op, Dim at);

/// The scale at input `at` and the zero point after it, as scalars. If that is omitted it is a 0 of this type.
Encoding output_encoding(const Lowering& op, Dim at, ElementType type);

/// x with its scale and zero point as scalars. Invalid unless each has one element, in whatever rank.
Quantized per_tensor(std::string_view name, const Quantized& x);

/// saturate(round_half_even(real / scale) + zero), at a site of this kind.
Value quantized(Lowering& op, SiteKind kind, Value real, const Encoding& to);

/// The range from min(x, 0) to max(x, 0), spread over uint8. If it is empty the scale is 1.
Encoding dynamic_encoding(Value x);

// A bias is int32, in units of the product of the operands' scales, or absent. `node` gives the attributes.
Value qlinear_conv(Lowering& op, const OnnxNode& node, const Quantized& x, const Quantized& w, Value bias,
                   const Encoding& y);
Value qlinear_matmul(Lowering& op, const Quantized& a, const Quantized& b, const Encoding& y);

/// Without y.scale the result is float32.
Value qlinear_gemm(Lowering& op, const OnnxNode& node, const Quantized& a, const Quantized& b, Value bias,
                   const Encoding& y);

Value qlinear_average_pool(Lowering& op, const OnnxNode& node, const Quantized& x, const Encoding& y);
Value qlinear_global_average_pool(Lowering& op, const OnnxNode& node, const Quantized& x, const Encoding& y);

}  // namespace qref::onnx
