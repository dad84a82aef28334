// Resampling a tensor along one axis, as Resize and Upsample define it.
#pragma once

#include <string>

#include "loaders/onnx/operators/operators.h"

namespace qref::onnx {

struct ResizedAxis {
  Dim input = 0;   ///< The axis's extent in the input.
  Dim output = 0;  ///< The axis's extent in the output.

  /// The scale, as a quotient so that one derived from sizes is not rounded.
  double numerator = 1;
  double denominator = 1;

  /// The region of interest, as fractions of the axis.
  double start = 0;
  double end = 1;

  double scale() const { return numerator / denominator; }
};

/// Resize's attributes, with their defaults.
struct Resampling {
  explicit Resampling(const OnnxNode& node);

  std::string mode;
  std::string coordinates;
  std::string nearest;  ///< Empty before opset 11: the floor, but the ceiling on an axis that shrinks.
  double cubic_a;
  double extrapolation;
  bool antialias;
  bool exclude_outside;
};

/// Unless the mode is nearest, x must be float64.
Value resample(Value x, Dim axis, const ResizedAxis& extents, const Resampling& how);

/// With tf_crop_and_resize, gives the extrapolation value to the indices that lie outside the input.
Value extrapolate(Value y, Dim axis, const ResizedAxis& extents, const Resampling& how);

}  // namespace qref::onnx
