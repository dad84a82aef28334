// Dynamic-range layers: float32 activations, which are quantized to int8 in each run, and integer weights.
#pragma once

#include <string>

#include "graph/lowering.h"
#include "quant/row_quantization.h"
#include "recipes/quantized.h"

namespace qref {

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
