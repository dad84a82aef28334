#include "ops/suppression.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "quant/elementary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

struct Box {
  float x1;
  float y1;
  float x2;
  float y2;

  float area() const { return (x2 - x1) * (y2 - y1); }
};

/// NaN for two boxes that have no area.
float intersection_over_union(const Box& a, const Box& b) {
  const float width = std::max(std::min(a.x2, b.x2) - std::max(a.x1, b.x1), 0.0F);
  const float height = std::max(std::min(a.y2, b.y2) - std::max(a.y1, b.y1), 0.0F);
  const float intersection = width * height;
  return intersection / (a.area() + b.area() - intersection);
}

struct Detection {
  Dim row;
  Dim class_index;
  Box box;
  float score;
};

using Detections = std::vector<Detection>;

Detections candidates_of_class(const NonMaxSuppression& op, const Tensor& boxes, const Tensor& scores, Dim c) {
  Detections candidates;
  for (Dim row = 0; row < scores.dim(0); ++row) {
    const float score = scores.data<float>()[row * scores.dim(1) + c];
    if (op.score_threshold && !(score > *op.score_threshold)) continue;
    const float* const corners = boxes.data<float>() + 4 * (boxes.dim(1) == 1 ? row : row * boxes.dim(1) + c);
    candidates.push_back({row, c, {corners[0], corners[1], corners[2], corners[3]}, score});
  }
  return candidates;
}

/// Applies the rule, which may lower the candidate's score.
bool survives(const NonMaxSuppression& op, Detection& candidate, const Box& taken) {
  const float v = intersection_over_union(candidate.box, taken);
  switch (op.rule) {
    case NonMaxSuppression::drop_above: return !(v > op.iou_threshold);
    case NonMaxSuppression::drop_from: return !(v >= op.iou_threshold);
    case NonMaxSuppression::decay_to_zero: candidate.score *= v < op.iou_threshold ? 1.0F : 0.0F; break;
    case NonMaxSuppression::decay_linear: candidate.score *= v < op.iou_threshold ? 1.0F : 1.0F - v; break;
    case NonMaxSuppression::decay_gaussian:
      candidate.score *= static_cast<float>(elementary::exp(-v * v / op.sigma));
      break;
  }
  return !(candidate.score < op.lowest_decayed_score);
}

/// The list holds the boxes taken so far, and after them the candidates.
Detections suppress(const NonMaxSuppression& op, Detections list) {
  const auto is_worse = [&](const Detection& a, const Detection& b) {
    return a.score < b.score || (op.ties_by_row && a.score == b.score && a.row > b.row);
  };
  Dim taken = 0;
  for (; taken < std::min<Dim>(std::ssize(list), op.limit_per_class); ++taken) {
    std::swap(list[taken], *std::max_element(list.begin() + taken, list.end(), is_worse));
    for (Dim i = taken + 1; i < std::ssize(list);) {
      if (survives(op, list[i], list[taken].box)) {
        ++i;
      } else {
        list[i] = list.back();
        list.pop_back();
      }
    }
  }
  list.resize(taken);
  return list;
}

/// The `limit` best, by class and then by score. A NaN is the worst score.
Detections best_of(Detections all, Dim limit) {
  const auto merit = [](const Detection& one) { return std::isnan(one.score) ? -HUGE_VALF : one.score; };
  std::ranges::stable_sort(all, std::ranges::greater{}, merit);
  all.resize(std::min<Dim>(std::ssize(all), limit));
  std::ranges::stable_sort(all, std::ranges::less{}, &Detection::class_index);
  return all;
}

void check_operands(const Tensor& boxes, const Tensor& scores) {
  using enum ElementType;
  require(scores.type() == float32 && scores.rank() == 2, "the scores are {}, expected float32 [boxes, classes]",
          spec_of(scores));
  const Spec for_each_class{float32, {scores.dim(0), scores.dim(1), 4}};
  const Spec for_all_classes{float32, {scores.dim(0), 1, 4}};
  require(spec_of(boxes) == for_each_class || spec_of(boxes) == for_all_classes, "the boxes are {}, expected {} or {}",
          spec_of(boxes), for_each_class, for_all_classes);
}

}  // namespace

Dim NonMaxSuppression::work(Inputs in) const {
  check_operands(in[0], in[1]);
  Dim pairs = 0;
  for (Dim c = 0; c < in[1].dim(1) && in[1].size() > 0; ++c) {
    const Dim candidates = std::ssize(candidates_of_class(*this, in[0], in[1], c));
    pairs = checked_add(pairs, checked_multiply(candidates, std::clamp<Dim>(limit_per_class, 0, candidates)));
  }
  return pairs;
}

std::vector<Tensor> NonMaxSuppression::evaluate(Inputs in) const {
  using enum ElementType;
  const Tensor& boxes = in[0];
  const Tensor& scores = in[1];
  check_operands(boxes, scores);

  Detections all;
  for (Dim c = 0; c < scores.dim(1) && scores.size() > 0; ++c) {
    const Detections taken = suppress(*this, candidates_of_class(*this, boxes, scores, c));
    all.insert(all.end(), taken.begin(), taken.end());
  }

  Dims rows;
  Dims classes;
  std::vector<double> final_scores;
  for (const Detection& detection : best_of(std::move(all), limit)) {
    rows.push_back(detection.row);
    classes.push_back(detection.class_index);
    final_scores.push_back(detection.score);
  }
  const Shape shape{std::ssize(rows)};
  return {tensor_of_integers(int32, shape, rows), tensor_of_integers(int32, shape, classes),
          tensor_of_floats(float32, shape, final_scores)};
}

}  // namespace qref::ops
