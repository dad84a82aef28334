// Operations that decode boxes and choose among them. Every arithmetic step is one float32 operation.
#include <algorithm>

#include "loaders/nnapi/boxes.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/suppression.h"
#include "recipes/rearrange.h"
#include "tensor/elements.h"

namespace qref::nnapi {
namespace {

using enum ElementType;
using enum OperationType;
using ops::NonMaxSuppression;

float parameter(const Op& op, Key key) { return static_cast<float>(op.real(key)); }

/// A negative count is no limit.
Dim limit_of(const Op& op, Key key) { return op.integer(key) < 0 ? NonMaxSuppression::kNoLimit : op.integer(key); }

Value float32_input(const Op& op, Key key, const Shape& shape) {
  return to_float32(op, key, op.input_of_shape(key, shape));
}

void require_elements(const Op& op, Key key) {
  const Value x = op.input(key);
  if (x.size() == 0) invalid("{} has shape {}, expected at least one element", op.describe(key), x.shape());
}

Value rows_at(Value x, Value indices) { return emit(ops::Gather{}, {x, indices}); }

Value row_of(Value x, Dim index) { return remove_axes(slice(x, 0, index, 1), {0}); }

/// The `count` best along the last axis, and their indices. Of equal scores the first is better.
Values best_of(Value scores, Dim count) {
  return emit_all(ops::TopK{.k = std::min(count, scores.dim(-1)), .axis = scores.rank() - 1}, {scores});
}

/// One entry for each box that was kept.
struct Detections {
  Value scores;
  Value boxes;
  Value classes;
  Value batches;
};

/// Boxes are [N, C or 1, 4] and scores [N, C], for the image numbered `batch`.
Detections suppress(const Op& op, NonMaxSuppression how, Value boxes, Value scores, Dim batch) {
  how.ties_by_row = false;
  const Values kept = op.lowering().evaluate(how, {boxes, scores});
  const Value rows = kept[0];
  const Value classes = kept[1];
  const Value positions = boxes.dim(1) == 1 ? rows : rows * static_cast<double>(boxes.dim(1)) + classes;
  return {.scores = kept[2],
          .boxes = rows_at(reshape(boxes, {boxes.size() / 4, 4}), positions),
          .classes = classes,
          .batches = broadcast(scalar_like(rows, static_cast<double>(batch)), rows.shape())};
}

Value joined(const std::vector<Detections>& images, Value Detections::*part) {
  Values parts;
  for (const Detections& image : images) parts.push_back(image.*part);
  return concat(parts, 0);
}

void set_detections(const Op& op, const std::vector<Detections>& images) {
  op.set_output("kept_scores", from_float32(op, "kept_scores", joined(images, &Detections::scores)));
  op.set_output("kept_boxes", from_float32(op, "kept_boxes", joined(images, &Detections::boxes)));
  op.set_output("kept_batches", joined(images, &Detections::batches));
}

/// Moves each box's centre by (dx, dy) times its size, stretches it by exp(dw, dh), and cuts it to the image.
/// All three operands broadcast but for their last axes, and an image's size is (height, width).
Value transform_boxes(Value boxes, Value deltas, Value image_sizes) {
  const Value size = high_corners(boxes) - low_corners(boxes);
  const Value centre = (low_corners(boxes) + high_corners(boxes)) / 2 + low_corners(deltas) * size;
  const Value half_size = unary(ops::Unary::exp, high_corners(deltas)) * size / 2;
  const Value far_corner = reverse(image_sizes, {image_sizes.rank() - 1});
  const auto inside = [&](Value corner) { return emit(ops::Clamp{}, {corner, scalar_like(corner, 0), far_corner}); };
  return concat({inside(centre - half_size), inside(centre + half_size)}, centre.rank() - 1);
}

void lower_bbox_transform(Op& op) {
  const Value boxes = float32_input(op, "boxes", {kUnknownExtent, 4});
  const Dim count = boxes.dim(0);
  const Value deltas = float32_input(op, "deltas", {count, kUnknownExtent});
  if (deltas.dim(1) == 0 || deltas.dim(1) % 4 != 0) {
    invalid("{} has shape {}, expected 4 columns for each class", op.describe("deltas"), deltas.shape());
  }
  require_elements(op, "image_sizes");
  const Value image_sizes =
      rows_at(float32_input(op, "image_sizes", {kUnknownExtent, 2}), op.input_of_shape("batches", {count}));
  check_corner_order(op, "boxes", boxes);
  const Value moved = transform_boxes(insert_axis(boxes, 1), reshape(deltas, {count, deltas.dim(1) / 4, 4}),
                                      insert_axis(image_sizes, 1));
  op.set_output("output", from_float32(op, "output", reshape(moved, deltas.shape())));
}

/// Class 0 is the background, which is never detected.
Value without_background(const Op& op, Value x, Dim class_axis) {
  const Dim classes = x.dim(class_axis);
  require(classes > 1, "{} has {} classes, expected the background and at least one more", op.describe("scores"),
          classes);
  return slice(x, class_axis, 1, classes - 1);
}

/// Each run of equal batch indices is one image.
void lower_box_with_nms_limit(Op& op) {
  const Value all_scores = float32_input(op, "scores", {kUnknownExtent, kUnknownExtent});
  const Dim count = all_scores.dim(0);
  const Dim classes = all_scores.dim(1);
  const Value all_boxes = reshape(float32_input(op, "boxes", {count, 4 * classes}), {count, classes, 4});
  const Value scores = without_background(op, all_scores, 1);
  const Value boxes = without_background(op, all_boxes, 1);
  check_corner_order(op, "boxes", boxes);
  constexpr std::array kRules{NonMaxSuppression::decay_to_zero, NonMaxSuppression::decay_linear,
                              NonMaxSuppression::decay_gaussian};
  const NonMaxSuppression how{.rule = kRules.at(op.integer_from("kernel", 0, 2)),
                              .iou_threshold = parameter(op, "iou_threshold"),
                              .sigma = parameter(op, "sigma"),
                              .score_threshold = parameter(op, "score_threshold"),
                              .lowest_decayed_score = parameter(op, "decayed_score_threshold"),
                              .limit_per_class = limit_of(op, "max_detections"),
                              .limit = limit_of(op, "max_detections")};

  const Dims batches = op.integers("batches", count);
  std::vector<Detections> images;
  if (count == 0) images.push_back(suppress(op, how, boxes, scores, 0));
  for (Dim first = 0, end = 0; first < count; first = end) {
    while (end < count && batches[end] == batches[first]) ++end;
    images.push_back(
        suppress(op, how, slice(boxes, 0, first, end - first), slice(scores, 0, first, end - first), batches[first]));
  }
  set_detections(op, images);
  op.set_output("kept_classes", joined(images, &Detections::classes) + 1);
}

/// Every anchor, moved to every position of a height x width grid: [height * width * anchors, 4].
Value anchors_on_grid(const Op& op, Value anchors, Dim height, Dim width) {
  const auto offsets = [&](Dim extent, Key stride, Dim axis) {
    const Value steps = cast(counting(anchors.builder(), extent), float32);
    return broadcast(along_axis(steps * op.real(stride), axis, 4), {height, width, 1, 1});
  };
  const Value x = offsets(width, "width_stride", 1);
  const Value y = offsets(height, "height_stride", 0);
  const Value moved = anchors + concat({x, y, x, y}, 3);
  return reshape(moved, {moved.size() / 4, 4});
}

/// The rows of the boxes that are larger than "min_size" both ways, and have their centres inside the image.
Value usable_rows(const Op& op, Value boxes, Value image_size) {
  const Value size = high_corners(boxes) - low_corners(boxes);
  const Value is_large = compare(ops::Compare::greater, size, scalar_like(size, op.real("min_size")));
  const Value is_inside = compare(ops::Compare::less, low_corners(boxes) + size / 2, reverse(image_size, {0}));
  const Value is_usable = reduce(ops::Binary::minimum, concat({is_large, is_inside}, 1), {1});
  return row_of(op.lowering().evaluate(ops::NonZero{}, {is_usable})[0], 0);
}

void lower_generate_proposals(Op& op) {
  require_elements(op, "scores");
  const Value all_scores = to_float32(op, "scores", op.image("scores"));
  const Dim batch = all_scores.dim(0);
  const Dim height = all_scores.dim(1);
  const Dim width = all_scores.dim(2);
  const Dim anchor_count = all_scores.dim(3);
  const Value deltas = to_float32(op, "deltas", op.image("deltas"));
  if (const Shape expected{batch, height, width, 4 * anchor_count}; deltas.shape() != expected) {
    invalid("{} has the NHWC shape {}, expected {}", op.describe("deltas"), deltas.shape(), expected);
  }
  const Value image_sizes = float32_input(op, "image_sizes", {batch, 2});
  const Value anchors = anchors_on_grid(op, float32_input(op, "anchors", {anchor_count, 4}), height, width);
  check_corner_order(op, "anchors", anchors);
  const Dim count = anchors.dim(0);
  const Value all_boxes = transform_boxes(anchors, reshape(deltas, {batch, count, 4}), insert_axis(image_sizes, 1));
  const Dim candidates = op.integer("max_candidates");
  const NonMaxSuppression how{.rule = NonMaxSuppression::drop_from,
                              .iou_threshold = parameter(op, "iou_threshold"),
                              .limit_per_class = limit_of(op, "max_proposals")};

  std::vector<Detections> images;
  for (Dim b = 0; b < batch; ++b) {
    Value scores = reshape(row_of(all_scores, b), {count});
    Value boxes = row_of(all_boxes, b);
    const auto keep = [&](Value rows) {
      scores = rows_at(scores, rows);
      boxes = rows_at(boxes, rows);
    };
    if (candidates > 0 && candidates < count) keep(best_of(scores, candidates)[1]);
    keep(usable_rows(op, boxes, row_of(image_sizes, b)));
    images.push_back(suppress(op, how, insert_axis(boxes, 1), insert_axis(scores, 1), b));
  }
  set_detections(op, images);
}

float bounded_parameter(const Op& op, Key key, bool may_be_zero) {
  const float value = parameter(op, key);
  if (value > 0 || (may_be_zero && value == 0)) return value;
  invalid("{} is {}, expected {} 0", op.describe(key), value, may_be_zero ? "at least" : "more than");
}

/// Anchors are (centre y, centre x, height, width), deltas likewise, and the results (y1, x1, y2, x2).
Value decode_anchors(const Op& op, Value anchors, Value deltas) {
  const auto scales = [&](Key y, Key x) {
    return point(anchors, bounded_parameter(op, y, false), bounded_parameter(op, x, false));
  };
  const Value size = high_corners(anchors);
  const Value centre = low_corners(anchors) + size * low_corners(deltas) / scales("y_scale", "x_scale");
  const Value half_size =
      size * unary(ops::Unary::exp, high_corners(deltas) / scales("height_scale", "width_scale")) / 2;
  return concat({centre - half_size, centre + half_size}, 2);
}

/// Suppresses within each class, and orders the survivors by score.
Detections regular_detections(const Op& op, const NonMaxSuppression& how, Value boxes, Value scores) {
  const Detections kept = suppress(op, how, insert_axis(boxes, 1), scores, 0);
  const Values best = best_of(kept.scores, kept.scores.size());
  return {.scores = best[0], .boxes = rows_at(kept.boxes, best[1]), .classes = rows_at(kept.classes, best[1])};
}

/// Suppresses by each box's best score, and then lists each survivor once for each of its best classes.
Detections fast_detections(const Op& op, NonMaxSuppression how, Value boxes, Value scores, Dim classes_per_box) {
  how.ties_by_row = false;
  const Value rows = op.lowering().evaluate(how, {insert_axis(boxes, 1), best_of(scores, 1)[0]})[0];
  const Values best = best_of(rows_at(scores, rows), classes_per_box);
  const Shape flat{best[0].size()};
  return {.scores = reshape(best[0], flat),
          .boxes = rows_at(boxes, reshape(broadcast(insert_axis(rows, 1), best[0].shape()), flat)),
          .classes = reshape(best[1], flat)};
}

/// [count, ...] as [1, slots, ...], filled up with zeros.
Value in_slots(Value x, Dim slots) {
  Dims after(x.rank());
  after[0] = slots - x.dim(0);
  return insert_axis(emit(ops::Pad{.before = Dims(x.rank()), .after = after}, {x, {}}), 0);
}

void lower_detection_postprocessing(Op& op) {
  require_elements(op, "scores");
  const Value scores = without_background(op, cast(op.input_of_rank("scores", 3), float32), 2);
  const Value deltas = float32_input(op, "deltas", {scores.dim(0), scores.dim(1), kUnknownExtent});
  require(deltas.dim(2) >= 4, "{} has shape {}, expected at least 4 values for each anchor", op.describe("deltas"),
          deltas.shape());
  const Value boxes = decode_anchors(op, float32_input(op, "anchors", {scores.dim(1), 4}), deltas);

  const bool is_regular = op.flag("regular_nms");
  const Dim limit = op.integer_from("max_detections", 1);
  const Dim classes_per_box = is_regular ? 1 : op.integer_from("max_classes_per_detection", 1);
  const Dim slots = limit * classes_per_box;
  const NonMaxSuppression how{.rule = NonMaxSuppression::drop_from,
                              .iou_threshold = bounded_parameter(op, "iou_threshold", true),
                              .score_threshold = bounded_parameter(op, "score_threshold", true),
                              .limit_per_class = is_regular ? op.integer_from("max_detections_per_class", 1) : limit,
                              .limit = limit};
  const double first_label = op.flag("background_has_label") ? 1 : 0;

  std::vector<Detections> images;
  Dims counts;
  for (Dim b = 0; b < scores.dim(0); ++b) {
    const Detections kept = is_regular ? regular_detections(op, how, row_of(boxes, b), row_of(scores, b))
                                       : fast_detections(op, how, row_of(boxes, b), row_of(scores, b), classes_per_box);
    counts.push_back(kept.scores.size());
    images.push_back({.scores = in_slots(kept.scores, slots),
                      .boxes = in_slots(kept.boxes, slots),
                      .classes = in_slots(kept.classes + first_label, slots)});
  }
  op.set_output("kept_scores", from_float32(op, "kept_scores", joined(images, &Detections::scores)));
  op.set_output("kept_boxes", from_float32(op, "kept_boxes", joined(images, &Detections::boxes)));
  op.set_output("kept_classes", joined(images, &Detections::classes));
  op.set_output("counts", constant(scores, tensor_of_integers(int32, {scores.dim(0)}, counts)));
}

void check_bbox_transform(const Declaration& op) { require_eighths(op, {"boxes", "image_sizes", "output"}); }

void check_box_with_nms_limit(const Declaration& op) {
  require_eighths(op, {"boxes", "kept_boxes"});
  op.require_same_quantization("kept_scores", "scores");
}

void check_generate_proposals(const Declaration& op) {
  require_eighths(op, {"anchors", "image_sizes", "kept_boxes"});
  op.require_same_quantization("kept_scores", "scores");
}

}  // namespace

Rows detection_rows() {
  constexpr Types kScores = kFloats | kQuant8;
  return {
      {AXIS_ALIGNED_BBOX_TRANSFORM, kScores, "boxes:BOX deltas:T batches:TENSOR_INT32 image_sizes:BOX -> output:BOX",
       lower_bbox_transform, 0, check_bbox_transform},
      {BOX_WITH_NMS_LIMIT, kScores,
       "scores:T boxes:BOX batches:TENSOR_INT32 score_threshold:F max_detections kernel iou_threshold:F sigma:F "
       "decayed_score_threshold:F -> kept_scores:T kept_boxes:BOX kept_classes:TENSOR_INT32 kept_batches:TENSOR_INT32",
       lower_box_with_nms_limit, 0, check_box_with_nms_limit},
      {GENERATE_PROPOSALS, kScores,
       "scores:T deltas:T anchors:ANCHOR image_sizes:BOX height_stride:F width_stride:F max_candidates max_proposals "
       "iou_threshold:F min_size:F nchw:BOOL -> kept_scores:T kept_boxes:BOX kept_batches:TENSOR_INT32",
       lower_generate_proposals, 0, check_generate_proposals},
      {DETECTION_POSTPROCESSING, kFloats,
       "scores:T deltas:T anchors:T y_scale:F x_scale:F height_scale:F width_scale:F regular_nms:BOOL max_detections "
       "max_classes_per_detection max_detections_per_class score_threshold:F iou_threshold:F background_has_label:BOOL "
       "-> kept_scores:T kept_boxes:T kept_classes:TENSOR_INT32 counts:TENSOR_INT32",
       lower_detection_postprocessing},
  };
}

}  // namespace qref::nnapi
