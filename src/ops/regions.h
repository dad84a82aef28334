// Pooling regions of interest to a fixed size.
//
// Both operators take (image [N, H, W, C], regions [R, 4], batches [R]) and give [R, height, width, C]. Region r is
// (x1, y1, x2, y2) in the image batches[r], and is cut into height x width bins.
#pragma once

#include <cstdint>

#include "ops/operator.h"

namespace qref::ops {

/// Samples each bin on an even grid, by bilinear interpolation. The regions are float32 or float64, and each step of
/// working out positions and weights is one operation in their type.
///
/// A float image gives the mean of a bin's samples, summed in binary64 in row-major order. An integer image gives the
/// int32 sum of round(weight / kWeightScale) * (x - input_zero) over each sample's four neighbours.
struct RoiAlign {
  static constexpr Traits kTraits{.name = "RoiAlign"};
  static constexpr float kWeightScale = 1.0F / 255;
  /// A bin with more samples is unsupported.
  static constexpr Dim kMaxSamples = Dim{1} << 20;

  Dim height = 1;
  Dim width = 1;
  Dim samples_y = 0;  ///< In each bin. 0 stands for the bin's extent, rounded up.
  Dim samples_x = 0;
  bool at_least_one_pixel = true;  ///< A region that is smaller grows from its start.
  bool zero_outside = false;       ///< A sample more than a pixel outside the image is 0, not the edge's value.
  bool largest_term = false;       ///< In place of the mean of floats, the largest weight * x of any sample.
  std::int64_t input_zero = 0;
  Dim most_terms = INT64_MAX;  ///< Of all bins together; more are unsupported. Huge regions ask for very many.

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;

  /// How many samples a bin has, for each of these float32 regions.
  Dims sample_counts(const Tensor& regions) const;
};

/// The maximum of each bin. The regions are float32 whole numbers, and include their ends. Along an axis, with
/// step = max(x2 - x1 + 1, 1) / bins in float32, bin j is the part of [floor(j step), ceil((j + 1) step)) + x1 that
/// lies inside the image.
struct RoiMaxPool {
  static constexpr Traits kTraits{.name = "RoiMaxPool"};
  Dim height = 1;
  Dim width = 1;
  bool start_inside_rounding = false;  ///< The bounds are floor(j step + x1) and the like, added in float32.
  double empty_value = 0;              ///< Of a bin that lies outside the image.

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
