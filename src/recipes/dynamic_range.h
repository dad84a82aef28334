// Dynamic-range layers: float32 activations, which are quantized to int8 in each run, and integer weights.
#pragma once

#include <string>

#include "graph/lowering.h"
#include "recipes/quantized.h"

namespace qref {

/// How a row's scale s and zero point z follow from its values. A row of zeros has s = 1 and z = 0.
enum class RowRange {
  symmetric,   ///< With t = max |x|: s = f32(t / 127), z = 0 and q = round(f32(x f32(127 / t))).
  asymmetric,  ///< The range of x and 0 spans 255 steps, z is whole, and q = round(f32(z + x f32(1 / s))).
};

/// Quantizes each row of x [..., K] by itself. The scale is [..., 1], and so is the zero point unless it is the scalar
/// 0. It is a site with this label, and exposes the quantized values as the state of that name.
Quantized quantize_rows(Lowering& op, Value x, RowRange range, const std::string& label = "input");

/// Rows from quantize_rows() [..., M, K] times weights [..., K, N]: the int32 sums of (q - z) w. The weights' zero
/// point is not read.
Value sums_of_rows(Lowering& op, SiteKind kind, const Quantized& rows, Value weights);

/// f32(f32(sums) f32(s s_w)), where both scales broadcast to the sums.
Value dequantized_sums(Value sums, Value input_scale, Value weight_scale);

/// The last two steps together. The weights have one scale, or one for each column.
Value dynamic_range_product(Lowering& op, SiteKind kind, const Quantized& rows, const Quantized& weights);

}  // namespace qref
