// The windows of convolutions and pools, from an operator's options.
#pragma once

#include "loaders/tflite/op.h"
#include "ops/window.h"

namespace qref::tflite {

/// Whether the operator's options have dilation factors.
enum class Dilation { none, from_options };

/// A window of these sizes, [height, width] or [depth, height, width], that slides over an image of this shape.
ops::Window sliding_window(const Op& op, const Shape& image, const Shape& sizes, Dilation dilation);

/// The window of a transposed convolution from `image` to `result`. Its padding is that of the convolution from
/// `result` to `image`, and it is invalid unless that one gives the image's extents.
ops::Window transposed_window(const Op& op, const Shape& image, const Shape& result, const Shape& sizes,
                              Dilation dilation);

}  // namespace qref::tflite
