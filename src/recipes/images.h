// Pooling and resizing as NNAPI and TFLite have them. An image is [N, height, width, C].
#pragma once

#include "graph/lowering.h"
#include "ops/window.h"
#include "recipes/quantized.h"

namespace qref {

/// The sum of each window's stored values inside the image, divided by their number with ties away from zero.
/// The result has x's encoding. Exposes the sums as the accumulator.
Value quantized_average_pool(Lowering& op, Value x, const ops::Window& window,
                             const SourceLayout& to_source_layout = std::identity{});

/// Positions are worked out in float32, whatever the image's type.
struct Resize {
  Dim height;
  Dim width;
  bool align_corners;
  bool half_pixel_centers;
};

Value resize_nearest(Value x, const Resize& how);

/// Floats are blended in binary64. Stored integers are blended in float32; then a half is added, and the fraction cut.
Value resize_bilinear(Lowering& op, Value x, const Resize& how);

}  // namespace qref
