// Operations that read an image within boxes: ROI_ALIGN, ROI_POOLING and HEATMAP_MAX_KEYPOINT.
#include "ops/regions.h"

#include <cmath>

#include "loaders/nnapi/boxes.h"
#include "loaders/nnapi/quantization.h"
#include "ops/heatmap_peak.h"
#include "quant/multiplier.h"
#include "recipes/requantize.h"
#include "tensor/elements.h"

namespace qref::nnapi {
namespace {

using enum OperationType;

float reciprocal_of_stride(const Op& op, Key key) {
  const auto stride = static_cast<float>(op.real(key));
  if (!(stride > 0)) invalid("{} is {}, expected more than 0", op.describe(key), stride);
  return 1 / stride;
}

/// (image, regions in its pixels, batch indices). Every region must lie within the image.
Values region_operands(const Op& op) {
  const Value image = op.image("image");
  const Value given = to_float32(op, "regions", op.input_of_shape("regions", {kUnknownExtent, 4}));
  const Value scales =
      point(given, reciprocal_of_stride(op, "width_stride"), reciprocal_of_stride(op, "height_stride"));
  const Value regions = given * concat({scales, scales}, 0);
  check_corner_order(op, "regions", given);
  const auto check_within = [&](std::string_view coordinate, Dim first, Dim extent) {
    check_range(slice(regions, 1, first, 2, 2), text("{} / stride in {}", coordinate, op.describe("regions")), 0,
                static_cast<double>(extent), Verdict::invalid);
  };
  check_within("x", 0, image.dim(2));
  check_within("y", 1, image.dim(1));
  return {image, regions, op.input_of_shape("batches", {given.dim(0)})};
}

/// Each region has a ratio of its own, as the number of samples in a bin may depend on its size.
Value requantized_mean(const Op& op, const ops::RoiAlign& align, Value regions, Value sums) {
  const bool is_adaptive = align.samples_y == 0 || align.samples_x == 0;
  const Dims counts = is_adaptive ? align.sample_counts(regions.builder().known(regions))
                                  : Dims(regions.dim(0), align.samples_y * align.samples_x);
  const float ratio_of_sum = op.scale("image") * ops::RoiAlign::kWeightScale / op.scale("output");
  std::vector<double> divisors;
  for (const Dim count : counts) {
    divisors.push_back(static_cast<float>(count));
    if (const double ratio = derive({ratio_of_sum, 1, divisors.back()}, Derivation::float32);
        !(ratio > 0 && ratio < 1)) {
      invalid("the image's scale / (255 * the output's scale * {} samples) is {}, expected between 0 and 1", count,
              ratio);
    }
  }
  op.lowering().expose(InnerRole::accumulator, sums);
  const Scales ratios{
      .first = scalar(sums, ElementType::float32, ratio_of_sum),
      .divisor = constant(sums, tensor_of_floats(ElementType::float32, {regions.dim(0), 1, 1, 1}, divisors))};
  const Encoding y = encoding_of(op, "output");
  return requantize(op.lowering(), {SiteKind::average_pool, y.type()}, sums, ratios, y.zero);
}

void lower_roi_align(Op& op) {
  const Values operands = region_operands(op);
  const ops::RoiAlign align{.height = op.integer_from("height", 1),
                            .width = op.integer_from("width", 1),
                            .samples_y = op.integer_from("height_samples", 0),
                            .samples_x = op.integer_from("width_samples", 0),
                            .input_zero = op.zero_point("image"),
                            .most_terms = op.lowering().limits().work};
  const Value pooled = op.in_layout(emit(align, operands));
  op.set_output("output", op.is_quantized("image") ? requantized_mean(op, align, operands[1], pooled) : pooled);
}

void lower_roi_pooling(Op& op) {
  Values operands = region_operands(op);
  operands[1] = unary(ops::Unary::round_half_away, operands[1]);
  const ops::RoiMaxPool pool{.height = op.integer_from("height", 1),
                             .width = op.integer_from("width", 1),
                             .start_inside_rounding = true,
                             .empty_value = static_cast<double>(op.zero_point("image"))};
  op.set_raw_output("output", op.in_layout(emit(pool, operands)), "image");
}

void lower_heatmap_max_keypoint(Op& op) {
  const Value maps = to_float32(op, "heatmaps", op.image("heatmaps"));
  const Value boxes = insert_axis(to_float32(op, "boxes", op.input_of_shape("boxes", {maps.dim(0), 4})), 1);
  check_corner_order(op, "boxes", boxes);
  const float tolerance = op.element_type("heatmaps") == ElementType::float16 ? 1e-3F : 1e-5F;
  const Values peaks = emit_all(ops::HeatmapPeak{tolerance}, {maps});
  const Value keypoints = peaks[1] * (high_corners(boxes) - low_corners(boxes)) + low_corners(boxes);
  op.set_output("scores", from_float32(op, "scores", peaks[0]));
  op.set_output("keypoints", from_float32(op, "keypoints", keypoints));
}

void check_regions(const Declaration& op) { require_eighths(op, {"regions"}); }

void check_keypoints(const Declaration& op) { require_eighths(op, {"boxes", "keypoints"}); }

}  // namespace

Rows regions_rows() {
  constexpr Types kImages = kFloats | kQuant8;
  return {
      {ROI_ALIGN, kImages,
       "image:T regions:BOX batches:TENSOR_INT32 height width height_stride:F width_stride:F height_samples "
       "width_samples nchw:BOOL -> output:T",
       lower_roi_align, 0, check_regions},
      {ROI_POOLING, kImages,
       "image:T regions:BOX batches:TENSOR_INT32 height width height_stride:F width_stride:F nchw:BOOL -> output:T",
       lower_roi_pooling, 0, check_regions},
      {HEATMAP_MAX_KEYPOINT, kImages, "heatmaps:T boxes:BOX nchw:BOOL -> scores:T keypoints:BOX",
       lower_heatmap_max_keypoint, 0, check_keypoints},
  };
}

}  // namespace qref::nnapi
