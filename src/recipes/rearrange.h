// Rearrangements and resamplings that several formats share.
#pragma once

#include <vector>

#include "graph/builder.h"

namespace qref {

/// The int64 constant [0, 1, ..., count - 1].
Value counting(Builder& builder, Dim count);

/// [N, C, spatial...] to [N, spatial..., C], which is the IR's layout, and back. They serve OIHW weights too.
Value to_channels_last(Value x);
Value to_channels_first(Value x);

/// Consecutive parts of these extents along `axis`, which they must fill.
Values split(Value x, Dim axis, const Dims& extents);

/// Of [N, H, W, C], with channel (row * block + column) * depth + d at that row and column of each block.
Value depth_to_space(Value x, Dim block);
Value space_to_depth(Value x, Dim block);

/// Zero outside the upper (column - row >= diagonal) or lower (<=) triangle of the last two axes.
Value triangle(Value x, bool upper, Dim diagonal);

/// A blockwise parameter, repeated along `axis` to `extent`: index i takes entry i / block.
Value repeat_blocks(Value parameter, Dim axis, Dim block, Dim extent);

/// One term of an interpolation along an axis: output index i gets weights[i] * x[indices[i]].
struct InterpolationTerm {
  Dims indices;
  std::vector<double> weights;
};

/// The sum of the terms, in order and in x's type, which is float64 or an integer.
Value interpolate(Value x, Dim axis, const std::vector<InterpolationTerm>& terms);

}  // namespace qref
