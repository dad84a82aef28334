// The quantization to int8 that TFLite's dynamic-range layers give each row of floats, in each run.
#pragma once

#include <span>

namespace qref {

/// How a row's scale s and zero point z follow from its values. A row of zeros has s = 1 and z = 0.
enum class RowRange {
  symmetric,   ///< With t = max |x|: s = f32(t / 127), z = 0 and q = round(f32(x f32(127 / t))).
  asymmetric,  ///< The range of x and 0 spans 255 steps, z is whole, and q = round(f32(z + x f32(1 / s))).
};

/// Replaces each x, taken as float32, with s (q - z), which is exact. It serves the rows inside a recurrent cell, which
/// quantize_rows() in recipes/dynamic_range.h cannot reach.
void round_to_row_steps(std::span<double> row, RowRange range);

}  // namespace qref
