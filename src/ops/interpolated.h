// A remark for those who judge a device's floats.
#pragma once

#include <vector>

#include "ops/operator.h"

namespace qref::ops {

/// (y, x), with no result: says that y is x, interpolated. It computes nothing, and planning drops it.
/// A device works out the positions in its own floats, so its y can be further off than the sums alone would explain.
struct Interpolated {
  static constexpr Traits kTraits{.name = "Interpolated", .may_fail = false};
  struct Axis {
    Dim axis;
    Dims below;  ///< For each index of y, the index of x at or just before its position.
  };
  std::vector<Axis> axes;

  Specs infer(InputSpecs /*in*/) const { return {}; }
  double work(InputSpecs /*in*/, InputSpecs /*out*/) const { return 0; }
  void run(Inputs /*in*/, Outputs /*out*/) const {}
};

}  // namespace qref::ops
