// Locating the maximum of a heatmap to a fraction of a pixel.
#pragma once

#include "ops/operator.h"

namespace qref::ops {

/// (heatmaps float32 [N, S, S, K]) -> (scores [N, K], positions [N, K, 2]), with each step one float32 operation.
/// Fits a quadratic to the 3 x 3 pixels around each map's first maximum, mirrored at the edges, and moves to its
/// stationary point, but by at most 1.5 pixels. A position is (x, y), as a fraction of the map's size.
struct HeatmapPeak {
  static constexpr Traits kTraits{.name = "HeatmapPeak", .may_fail = false};
  /// The maximum stays where it is if the Hessian has |determinant| < tolerance + tolerance * xx * yy.
  float tolerance = 0;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
