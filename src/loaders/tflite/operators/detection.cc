// TFLite_Detection_PostProcess: (codes, scores, anchors) -> (boxes, classes, scores, count).
#include <algorithm>
#include <cmath>

#include "loaders/tflite/op.h"
#include "ops/suppression.h"
#include "tensor/elements.h"

namespace qref::tflite {
namespace {

using enum ElementType;
using ops::NonMaxSuppression;

double option(const Op& op, const std::string& key, std::optional<double> usual = {}) {
  const std::optional<double> given = op.custom_option(key);
  require(given || usual, "the custom option {} is missing", key);
  return given ? *given : *usual;
}

float real_option(const Op& op, const std::string& key) { return static_cast<float>(option(op, key)); }

Dim count_option(const Op& op, const std::string& key, Dim least, std::optional<double> usual = {}) {
  const double count = option(op, key, usual);
  require(count >= static_cast<double>(least) && count <= INT32_MAX, "{} is {}, expected {} to {}", key, count, least,
          INT32_MAX);
  return static_cast<Dim>(count);
}

/// An input of this shape, as float32 [boxes, n].
Value real_rows(const Op& op, Dim index, const Shape& shape) {
  op.input_of_shape(index, shape);
  const Value stored = op.input_of_type(index, {float32, uint8});
  const Value real = stored.type() == uint8 ? dequantized(op.quantized(index)) : stored;
  return reshape(real, {real.dim(-2), real.dim(-1)});
}

/// Codes and anchors are (y, x, height, width). Gives [boxes, 4] of (ymin, xmin, ymax, xmax).
Value decode_boxes(const Op& op, Value codes, Value anchors) {
  const auto pair = [](Value rows, Dim first) { return to_float64(slice(rows, 1, first, 2)); };
  const auto scales = [&](const char* first, const char* second) {
    return constant(codes, tensor_of_floats(float64, {2}, {real_option(op, first), real_option(op, second)}));
  };
  const Value anchor_size = pair(anchors, 2);
  const Value offset = pair(codes, 0) / scales("y_scale", "x_scale") * anchor_size;
  const Value centre = cast(offset + pair(anchors, 0), float32);
  const Value growth = unary(ops::Unary::exp, pair(codes, 2) / scales("h_scale", "w_scale"));
  const Value half_size = cast(0.5 * growth * anchor_size, float32);
  check_range(half_size, "half of a box's size", 0, HUGE_VAL, Verdict::invalid);
  return concat({centre - half_size, centre + half_size}, 1);
}

struct Detection {
  Dim box;
  Dim class_index;
  double score;
};

using Detections = std::vector<Detection>;

/// What suppression keeps of each column of `scores`, best first. Of equal scores, the lowest class comes first.
Detections suppress(const Op& op, Value boxes, Value scores, Dim per_class, Dim in_all) {
  const float iou_threshold = real_option(op, "nms_iou_threshold");
  require(iou_threshold > 0 && iou_threshold <= 1, "nms_iou_threshold is {}, expected above 0 and at most 1",
          iou_threshold);
  // A score at the threshold is a candidate, so it is above the float before that.
  const NonMaxSuppression suppression{
      .iou_threshold = iou_threshold,
      .score_threshold = std::nextafter(real_option(op, "nms_score_threshold"), -HUGE_VALF),
      .limit_per_class = std::min(per_class, in_all),
      .limit = in_all};
  const Values kept = op.lowering().evaluate(suppression, {insert_axis(boxes, 1), scores});
  const Dims rows = known_integers(kept[0]);
  const Dims classes = known_integers(kept[1]);
  const std::vector<double> kept_scores = known_floats(kept[2]);
  Detections detections;
  for (std::size_t k = 0; k < rows.size(); ++k) detections.push_back({rows[k], classes[k], kept_scores[k]});
  std::ranges::stable_sort(detections, std::ranges::greater{}, &Detection::score);
  return detections;
}

/// The `count` best classes of a box, the lowest first among equals. A NaN is the worst score.
Detections best_classes(const Tensor& scores, Dim box, Dim count) {
  Detections classes;
  for (Dim c = 0; c < scores.dim(1); ++c) classes.push_back({box, c, scores.data<float>()[box * scores.dim(1) + c]});
  const auto merit = [](const Detection& one) { return std::isnan(one.score) ? -HUGE_VAL : one.score; };
  std::ranges::stable_sort(classes, std::ranges::greater{}, merit);
  classes.resize(std::min(count, scores.dim(1)));
  return classes;
}

/// The first three outputs. A row that is not set holds 0.
class ResultRows {
 public:
  ResultRows(Tensor all_boxes, Dim count)
      : all_boxes_(std::move(all_boxes)), boxes_(4 * count), classes_(count), scores_(count) {}

  void set(Dim row, const Detection& detection) {
    std::copy_n(all_boxes_.data<float>() + 4 * detection.box, 4, boxes_.begin() + 4 * row);
    classes_[row] = static_cast<double>(detection.class_index);
    scores_[row] = detection.score;
  }

  void set_outputs(const Op& op) const {
    const Dim count = std::ssize(scores_);
    op.set_output(op.lowering().constant(tensor_of_floats(float32, {1, count, 4}, boxes_)), 0);
    op.set_output(op.lowering().constant(tensor_of_floats(float32, {1, count}, classes_)), 1);
    op.set_output(op.lowering().constant(tensor_of_floats(float32, {1, count}, scores_)), 2);
  }

 private:
  Tensor all_boxes_;
  std::vector<double> boxes_;
  std::vector<double> classes_;
  std::vector<double> scores_;
};

// The regular form suppresses each class by itself. The fast one suppresses boxes by their best scores, and gives each
// box that stays a row for each of its best classes.
void lower_detection_post_process(Op& op) {
  const Value codes = real_rows(op, 0, {1, kUnknownExtent, kUnknownExtent});
  require(codes.dim(1) >= 4, "the codes have shape {}, expected 4 or more for each box", op.input(0).shape());
  const Value all_scores = real_rows(op, 1, {1, codes.dim(0), kUnknownExtent});
  const Value boxes = decode_boxes(op, codes, real_rows(op, 2, {codes.dim(0), 4}));
  op.lowering().expose_state("decoded_boxes", boxes);

  const Dim class_count = count_option(op, "num_classes", 1);
  const Dim background = all_scores.dim(1) - class_count;
  require(background == 0 || background == 1, "each box has {} scores, expected num_classes, {}, or one more",
          all_scores.dim(1), class_count);
  const Value scores = slice(all_scores, 1, background, class_count);
  const Dim most = count_option(op, "max_detections", 0);
  const Dim rows_per_box = count_option(op, "max_classes_per_detection", 1);
  check_limits({float64, {most, rows_per_box, 4}}, op.lowering().limits());

  const bool is_regular = option(op, "use_regular_nms", 0) != 0;
  const Detections kept = is_regular
                              ? suppress(op, boxes, scores, count_option(op, "detections_per_class", 1, 100), most)
                              : suppress(op, boxes, reduce(ops::Binary::maximum_number, scores, {1}), most, most);
  const std::vector<Tensor> known = op.lowering().tensors({boxes, scores});
  ResultRows rows(known[0], most * rows_per_box);
  for (Dim k = 0; k < std::ssize(kept); ++k) {
    if (is_regular) {
      rows.set(k, kept[k]);
    } else {
      Dim row = k * rows_per_box;
      for (const Detection& detection : best_classes(known[1], kept[k].box, rows_per_box)) rows.set(row++, detection);
    }
  }
  rows.set_outputs(op);
  op.set_output(op.lowering().constant(tensor_of_integers(float32, {1}, {std::ssize(kept)})), 3);
}

}  // namespace

Rows detection_rows() { return {{"TFLite_Detection_PostProcess", 3, 4, lower_detection_post_process}}; }

}  // namespace qref::tflite
