// NonMaxSuppression, RoiAlign and MaxRoiPool.
#include <algorithm>

#include "graph/expressions.h"
#include "loaders/onnx/operators/operators.h"
#include "ops/regions.h"
#include "ops/suppression.h"
#include "recipes/rearrange.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

using enum ElementType;

/// The low corner and then the high one, from any two opposite corners or from a centre and a size.
Value ordered_corners(Value boxes, const OnnxNode& node) {
  const Dim format = node.integer("center_point_box", 0);
  require(format == 0 || format == 1, "center_point_box is {}, expected 0 or 1", format);
  const Value first = slice(boxes, 2, 0, 2);
  const Value second = slice(boxes, 2, 2, 2);
  if (format == 1) return concat({first - second / 2, first + second / 2}, 2);
  return concat({binary(ops::Binary::minimum, first, second), binary(ops::Binary::maximum, first, second)}, 2);
}

void non_max_suppression(Lowering& op, const OnnxNode& node) {
  const Value scores = op.input(1);
  require(scores.rank() == 3, "scores has shape {}, expected [batch, classes, boxes]", scores.shape());
  const Shape boxes_shape{scores.dim(0), scores.dim(2), 4};
  require(op.input(0).shape() == boxes_shape, "boxes has shape {}, expected {}", op.input(0).shape(), boxes_shape);
  const Value boxes = ordered_corners(op.input(0), node);

  ops::NonMaxSuppression suppression{.rule = ops::NonMaxSuppression::drop_above, .limit_per_class = 0};
  if (const Value limit = op.optional_input(2)) suppression.limit_per_class = std::max<Dim>(known_integer(limit), 0);
  if (const Value threshold = op.optional_input(3)) suppression.iou_threshold = known_float(threshold);
  if (const Value threshold = op.optional_input(4)) suppression.score_threshold = known_float(threshold);
  require(suppression.iou_threshold >= 0 && suppression.iou_threshold <= 1, "iou_threshold is {}, expected 0 to 1",
          suppression.iou_threshold);

  Values selected{op.constant(tensor_of_integers(int64, {0, 3}, {}))};
  for (Dim b = 0; b < scores.dim(0) && scores.size() > 0; ++b) {
    const auto of_image = [&](Value x) { return remove_axes(slice(x, 0, b, 1), {0}); };
    const Values kept =
        op.evaluate(suppression, {insert_axis(of_image(boxes), 1), transpose(of_image(scores), {1, 0})});
    const Value rows = insert_axis(cast(kept[0], int64), 1);
    const Value classes = insert_axis(cast(kept[1], int64), 1);
    selected.push_back(concat({broadcast(scalar_like(rows, static_cast<double>(b)), rows.shape()), classes, rows}, 1));
  }
  op.set_output(0, concat(selected, 0));
}

Value channels_last_image(const Lowering& op) {
  require(op.input(0).rank() == 4, "X has shape {}, expected rank 4", op.input(0).shape());
  return to_channels_last(op.input(0));
}

void roi_align(Lowering& op, const OnnxNode& node) {
  const bool half_pixel = node.opset >= 16 && node.string("coordinate_transformation_mode") != "output_half_pixel";
  const Value given = op.input(1);
  const Value scaled = cast(given, given.type() == float64 ? float64 : float32) * node.real("spatial_scale", 1);
  const ops::RoiAlign align{.height = node.integer("output_height", 1),
                            .width = node.integer("output_width", 1),
                            .samples_y = node.integer("sampling_ratio", 0),
                            .samples_x = node.integer("sampling_ratio", 0),
                            .at_least_one_pixel = !half_pixel,
                            .zero_outside = true,
                            .largest_term = node.string("mode") == "max",
                            .most_terms = op.limits().work};
  const Value pooled = emit(align, {channels_last_image(op), half_pixel ? scaled - 0.5 : scaled, op.input(2)});
  op.set_output(0, to_channels_first(pooled));
}

void max_roi_pool(Lowering& op, const OnnxNode& node) {
  const Value given = op.input(1);
  require(given.rank() == 2 && given.dim(1) == 5, "rois has shape {}, expected [regions, 5]", given.shape());
  const Dims size = node.integers("pooled_shape");
  require(size.size() == 2, "pooled_shape is {}, expected a height and a width", size);
  const double scale = node.real("spatial_scale", 1);
  require(scale > 0, "spatial_scale is {}, expected more than 0", scale);
  const Value batches = cast(remove_axes(slice(given, 1, 0, 1), {1}), int64);
  const Value regions = unary(ops::Unary::round_half_away, cast(slice(given, 1, 1, 4), float32) * scale);
  const Value pooled = emit(ops::RoiMaxPool{size[0], size[1]}, {channels_last_image(op), regions, batches});
  op.set_output(0, to_channels_first(pooled));
}

constexpr OperatorRow kRows[] = {
    {"NonMaxSuppression@10",
     "boxes:float32 scores:float32 max_output_boxes_per_class:int64? iou_threshold:float32? score_threshold:float32? "
     "-> selected_indices:int64",
     "center_point_box:int", "", non_max_suppression},
    {"RoiAlign@10", "X:T rois:T batch_indices:int64 -> Y:T",
     "coordinate_transformation_mode@16:half_pixel|output_half_pixel mode:avg|max output_height:int output_width:int "
     "sampling_ratio:int spatial_scale:float",
     "T=floats|bfloat16@22", roi_align},
    {"MaxRoiPool", "X:T rois:T -> Y:T", "pooled_shape:ints! spatial_scale:float", "T=floats|bfloat16@22", max_roi_pool},
};

}  // namespace

OperatorRows detection_operators() { return kRows; }

}  // namespace qref::onnx
