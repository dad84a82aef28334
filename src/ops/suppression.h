// Non-maximum suppression of boxes.
#pragma once

#include <limits>
#include <optional>

#include "ops/operator.h"

namespace qref::ops {

/// (boxes [N, C or 1, 4], scores [N, C]), both float32 -> (rows int32 [K], classes int32 [K], scores float32 [K]).
/// A box is (x1, y1, x2, y2). Each class on its own takes its best candidate, applies `rule` to the rest, and repeats.
/// The results are by class, then by falling score, then in the order taken. Every step is one float32 operation.
struct NonMaxSuppression {
  static constexpr Traits kTraits{.name = "NonMaxSuppression"};
  static constexpr Dim kNoLimit = std::numeric_limits<Dim>::max();

  /// What becomes of a candidate, given its intersection over union, v, with the box just taken.
  enum Rule {
    drop_above,      ///< Dropped if v > iou_threshold.
    drop_from,       ///< Dropped if v >= iou_threshold.
    decay_to_zero,   ///< From the threshold up, its score is multiplied by 0.
    decay_linear,    ///< From the threshold up, by 1 - v.
    decay_gaussian,  ///< Always, by exp(-v * v / sigma).
  };

  Rule rule = drop_above;
  float iou_threshold = 0;
  float sigma = 1;
  std::optional<float> score_threshold;  ///< Only a box that scores above this is a candidate.
  float lowest_decayed_score = 0;        ///< The decaying rules drop a candidate whose score is below this.
  Dim limit_per_class = kNoLimit;
  Dim limit = kNoLimit;  ///< Keeps this many of the best of all classes; of equal scores, the earlier.

  /// Of equal scores the lowest row is taken. Otherwise it is the first in a list that starts in row order, where a
  /// taken box changes places with the first candidate, and a dropped one with the last.
  bool ties_by_row = true;

  std::vector<Tensor> evaluate(Inputs in) const;

  /// The most pairs of boxes that evaluate() can compare.
  Dim work(Inputs in) const;
};

}  // namespace qref::ops
