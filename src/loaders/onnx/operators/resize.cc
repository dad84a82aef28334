// Resize and Upsample: from scales or sizes to the extents of each axis.
#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "loaders/onnx/operators/resampling.h"
#include "ops/cast.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref::onnx {
namespace {

using Plan = std::vector<ResizedAxis>;

Plan unchanged(Value x) {
  Plan plan;
  for (const Dim extent : x.shape()) plan.push_back({.input = extent, .output = extent});
  return plan;
}

Dim whole_extent(double extent) {
  require(extent >= 0, "an output extent would be {}", extent);
  if (extent >= 0x1p62) unsupported("an output extent would be {}", extent);
  return static_cast<Dim>(extent);
}

void apply_region(Plan& plan, const Dims& axes, Value roi) {
  require(roi && roi.shape() == Shape{2 * std::ssize(axes)}, "tf_crop_and_resize needs a roi of {} entries",
          2 * axes.size());
  const std::vector<double> bounds = known_floats(roi);
  for (const double bound : bounds) require(std::abs(bound) < 0x1p128, "roi has an entry of {}", bound);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    plan[axes[i]].start = bounds[i];
    plan[axes[i]].end = bounds[axes.size() + i];
  }
}

// output = floor(input * (end - start) * scale), with the product in float32: 10 * 0.7 is meant to be 7.
void apply_scales(Plan& plan, const Dims& axes, const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "scales has {} entries, expected {}", scales.size(), axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require(scales[i] > 0, "scales has an entry of {}, expected positive ones", scales[i]);
    ResizedAxis& axis = plan[axes[i]];
    const double extent = static_cast<double>(axis.input) * (axis.end - axis.start) * scales[i];
    axis.numerator = scales[i];
    axis.output = whole_extent(extent < 0x1p24 ? round_to(ElementType::float32, extent) : extent);
  }
}

void apply_sizes(Plan& plan, const Dims& axes, const Dims& sizes, const std::string& policy) {
  require(sizes.size() == axes.size(), "sizes has {} entries, expected {}", sizes.size(), axes.size());
  Plan asked;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = plan[axes[i]];
    require(sizes[i] == 0 || (sizes[i] > 0 && axis.input > 0), "an extent of {} cannot become {}", axis.input,
            sizes[i]);
    axis.output = sizes[i];
    if (axis.input == 0) continue;
    axis.numerator = static_cast<double>(axis.output);
    axis.denominator = static_cast<double>(axis.input);
    asked.push_back(axis);
  }
  if (policy == "stretch" || asked.empty()) return;
  const auto [least, greatest] = std::ranges::minmax(asked, {}, &ResizedAxis::scale);
  const ResizedAxis& common = policy == "not_larger" ? least : greatest;
  for (const Dim index : axes) {
    ResizedAxis& axis = plan[index];
    axis.numerator = common.numerator;
    axis.denominator = common.denominator;
    axis.output = whole_extent(static_cast<double>(axis.input) * axis.numerator / axis.denominator + 0.5);
  }
}

// ONNX does not say how an interpolated value becomes an integer. As in onnxruntime, plain linear interpolation
// truncates a float32 result, and the other filters round.
Value narrowed(Value y, ElementType type, const Resampling& how) {
  if (!is_integer(type) || y.type() == type) return cast(y, type);
  if (how.mode == "cubic" || how.antialias) return emit(ops::Cast{type, Overflow::saturate, Rounding::half_away}, {y});
  return cast(bit_width(type) <= 16 ? cast(y, ElementType::float32) : y, type, Overflow::saturate);
}

Value resized(Value x, const Plan& plan, const Resampling& how) {
  Shape shape;
  for (const ResizedAxis& axis : plan) shape.push_back(axis.output);
  check_limits({x.type(), shape}, x.builder().limits());
  if (element_count(shape) == 0) return constant(x, allocate(x.type(), shape));
  Value y = how.mode == "nearest" ? x : to_float64(x);
  for (Dim axis = x.rank() - 1; axis >= 0; --axis) y = resample(y, axis, plan[axis], how);
  for (Dim axis = 0; axis < x.rank(); ++axis) y = extrapolate(y, axis, plan[axis], how);
  return narrowed(y, x.type(), how);
}

// An input with no elements counts as left out.
Value unless_empty(Value x) { return x && x.size() > 0 ? x : Value{}; }

std::vector<double> known_scales(Value scales) {
  require_rank("scales", scales, 1);
  return known_floats(scales);
}

void resize(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Resampling how(node);
  const Value scales = unless_empty(op.optional_input(node.opset >= 11 ? 2 : 1));
  const Value sizes = unless_empty(op.optional_input(3));
  require(static_cast<bool>(scales) != static_cast<bool>(sizes), "it needs exactly one of scales and sizes");
  const Dims axes = resolve_axes(node.integers("axes", iota(x.rank())), x.rank());
  Plan plan = unchanged(x);
  if (how.coordinates == "tf_crop_and_resize") apply_region(plan, axes, op.optional_input(1));
  if (scales) {
    apply_scales(plan, axes, known_scales(scales));
  } else {
    apply_sizes(plan, axes, known_list("sizes", sizes), node.string("keep_aspect_ratio_policy", "stretch"));
  }
  op.set_output(0, resized(x, plan, how));
}

void upsample(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  std::vector<double> scales = node.opset >= 9 ? known_scales(op.input(1)) : node.reals("scales");
  if (node.opset < 7) scales = {1, 1, node.real("height_scale"), node.real("width_scale")};
  for (const double scale : scales) require(scale >= 1, "a scale is {}, expected 1 or more", scale);
  Plan plan = unchanged(x);
  apply_scales(plan, iota(x.rank()), scales);
  op.set_output(0, resized(x, plan, Resampling(node)));
}

constexpr OperatorRow kRows[] = {
    {"Resize@10-10", "X:T scales:float32 -> Y:T", "mode:nearest|linear", "T=basic", resize},
    {"Resize@11", "X:T roi@11-12:floats scales@11-12:float32 roi@13:floats? scales@13:float32? sizes:int64? -> Y:T",
     "mode:nearest|linear|cubic nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode:half_pixel|half_pixel_symmetric@19|pytorch_half_pixel|align_corners|asymmetric|"
     "tf_half_pixel_for_nn@11-12|tf_crop_and_resize cubic_coeff_a:float exclude_outside:int extrapolation_value:float "
     "antialias@18:int axes@18:ints keep_aspect_ratio_policy@18:stretch|not_larger|not_smaller",
     "T=common", resize},
    {"Upsample@1-9", "X:T scales@9:float32 -> Y:T",
     "mode:nearest|bilinear@1-6|linear@7 height_scale@1-6:float! width_scale@1-6:float! scales@7-8:floats!",
     "T=floats|bool|index|basic@7", upsample},
};

}  // namespace

OperatorRows resize_operators() { return kRows; }

}  // namespace qref::onnx
