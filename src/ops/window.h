// The geometry of a window that slides over the spatial axes of a convolution or pool.
#pragma once

#include <vector>

#include "tensor/shape.h"

namespace qref::ops {

struct WindowAxis {
  Dim size = 1;
  Dim stride = 1;
  Dim dilation = 1;
  Dim pad_before = 0;
  Dim pad_after = 0;

  /// From the first tap to the last: (size - 1) * dilation + 1.
  Dim span() const;

  /// (extent + pads - span) / stride + 1, rounded down. Invalid if the window does not fit once.
  Dim output_extent(Dim extent) const;

  /// Pads so that the output extent is extent / stride, rounded up. If the total is odd, the extra element goes at
  /// the end, or with `odd_at_start` at the start.
  void pad_same(Dim extent, bool odd_at_start = false);
};

/// One for each spatial axis.
using Window = std::vector<WindowAxis>;

/// The spatial extents of [N, spatial..., C].
Shape spatial_extents(const Shape& image);

/// [N, output extents..., channels] for the image [N, spatial..., C].
Shape windowed_shape(const Shape& image, const Window& window, Dim channels);

/// A kernel position and the image position under it, both row-major among the spatial axes.
struct Tap {
  static constexpr Dim kPadding = -1;  ///< In place of an image position.

  Dim kernel;
  Dim image;
};

/// The taps of output position `at` that lie inside an image of these spatial extents, in kernel order.
std::vector<Tap> taps_inside(const Window& window, const Shape& extents, const Dims& at);

/// Every tap of that position, in kernel order. One outside the image has Tap::kPadding.
std::vector<Tap> all_taps(const Window& window, const Shape& extents, const Dims& at);

/// For each output position in row-major order, how many taps lie inside an image of these spatial extents.
Dims window_counts(const Window& window, const Shape& extents);

}  // namespace qref::ops
