// The strides, dilations and paddings of convolutions and pools, from the operands that the rows name.
#pragma once

#include "loaders/nnapi/op.h"
#include "ops/window.h"

namespace qref::nnapi {

/// The image "x" as NHWC. Only its batch may be empty.
Value filled_image(const Op& op);

/// A window of this height and width over the NHWC image x.
ops::Window sliding_window(const Op& op, Value x, Dim height, Dim width);

/// The same for a transposed convolution, whose implicit padding is that of a convolution of its "output_shape".
ops::Window transposed_window(const Op& op, Value x, Dim height, Dim width);

}  // namespace qref::nnapi
