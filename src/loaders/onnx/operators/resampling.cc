#include "loaders/onnx/operators/resampling.h"

#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "recipes/rearrange.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

// Where output index `index` lies on the input's axis.
double source_position(Dim index, const ResizedAxis& axis, const std::string& coordinates) {
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  const auto unscaled = [&](double position) { return position * axis.denominator / axis.numerator; };
  if (coordinates == "asymmetric") return unscaled(x);
  if (coordinates == "tf_half_pixel_for_nn") return unscaled(x + 0.5);
  if (coordinates == "align_corners") return output > 1 ? x * (input - 1) / (output - 1) : 0;
  if (coordinates == "tf_crop_and_resize") {
    return output > 1 ? axis.start * (input - 1) + x * (axis.end - axis.start) * (input - 1) / (output - 1)
                      : 0.5 * (axis.start + axis.end) * (input - 1);
  }
  if (coordinates == "pytorch_half_pixel" && output == 1) return 0;
  const double offset = coordinates == "half_pixel_symmetric" ? (input - unscaled(output)) / 2 : 0;
  return offset + unscaled(x + 0.5) - 0.5;
}

std::vector<double> source_positions(const ResizedAxis& axis, const Resampling& how) {
  std::vector<double> positions(axis.output);
  for (Dim i = 0; i < axis.output; ++i) positions[i] = source_position(i, axis, how.coordinates);
  return positions;
}

// The index of a whole position. One outside the axis takes the element at its edge.
Dim clamped_index(double position, const ResizedAxis& axis) {
  return static_cast<Dim>(std::clamp(position, 0.0, static_cast<double>(axis.input - 1)));
}

Dim nearest_index(double position, const ResizedAxis& axis, const std::string& rule) {
  const double below = std::floor(position);
  const double fraction = position - below;
  bool up = false;
  if (rule == "round_prefer_floor") up = fraction > 0.5;
  if (rule == "round_prefer_ceil") up = fraction >= 0.5;
  if (rule == "ceil" || (rule.empty() && axis.scale() < 1)) up = fraction > 0;
  return clamped_index(up ? below + 1 : below, axis);
}

// The weight of an element at this distance: a triangle, or Keys' cubic.
double filter(double distance, const Resampling& how) {
  const double d = std::abs(distance);
  const double a = how.cubic_a;
  if (how.mode != "cubic") return std::max(1 - d, 0.0);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

// With antialias, the filter of a shrinking axis is stretched by 1 / scale.
std::vector<InterpolationTerm> interpolation_terms(const std::vector<double>& positions, const ResizedAxis& axis,
                                                   const Resampling& how, const Limits& limits) {
  const double squeeze = how.antialias ? std::min(axis.scale(), 1.0) : 1;
  const auto reach = static_cast<Dim>(std::min(std::ceil((how.mode == "cubic" ? 2 : 1) / squeeze), 0x1p60));
  // The 8-byte words that one term's IR nodes take, besides an index and a weight for each output.
  constexpr Dim kWordsPerTerm = 256;
  check_limits({ElementType::float64, {2 * reach, 2 * axis.output + kWordsPerTerm}}, limits);
  std::vector<InterpolationTerm> terms(2 * reach);
  for (const double position : positions) {
    double element = std::floor(position) - static_cast<double>(reach);
    double total = 0;
    for (InterpolationTerm& term : terms) {
      ++element;
      const bool excluded = how.exclude_outside && (element < 0 || element >= static_cast<double>(axis.input));
      term.indices.push_back(clamped_index(element, axis));
      term.weights.push_back(excluded ? 0 : filter((element - position) * squeeze, how));
      total += term.weights.back();
    }
    if (!how.antialias && !how.exclude_outside) continue;
    for (InterpolationTerm& term : terms) term.weights.back() /= total;
  }
  return terms;
}

}  // namespace

Resampling::Resampling(const OnnxNode& node)
    : mode(node.string("mode", "nearest")),
      coordinates(node.string("coordinate_transformation_mode", node.opset >= 11 ? "half_pixel" : "asymmetric")),
      nearest(node.string("nearest_mode", node.opset >= 11 ? "round_prefer_floor" : "")),
      cubic_a(node.real("cubic_coeff_a", -0.75F)),
      extrapolation(node.real("extrapolation_value", 0)),
      antialias(node.flag("antialias")),
      exclude_outside(node.flag("exclude_outside")) {}

Value resample(Value x, Dim axis, const ResizedAxis& extents, const Resampling& how) {
  check_limits({ElementType::float64, {extents.output}}, x.builder().limits());
  const std::vector<double> positions = source_positions(extents, how);
  bool unchanged = extents.input == extents.output && extents.scale() >= 1;
  for (Dim i = 0; unchanged && i < extents.output; ++i) unchanged = positions[i] == static_cast<double>(i);
  if (unchanged) return x;
  if (how.mode != "nearest") {
    return interpolate(x, axis, interpolation_terms(positions, extents, how, x.builder().limits()));
  }
  Dims indices;
  for (const double position : positions) indices.push_back(nearest_index(position, extents, how.nearest));
  return take(x, axis, indices);
}

Value extrapolate(Value y, Dim axis, const ResizedAxis& extents, const Resampling& how) {
  if (how.coordinates != "tf_crop_and_resize") return y;
  Dims outside;
  for (const double position : source_positions(extents, how)) {
    outside.push_back(position < 0 || position > static_cast<double>(extents.input - 1) ? 1 : 0);
  }
  const Value mask = constant(y, tensor_of_integers(ElementType::boolean, {extents.output}, outside));
  const Value fill = cast(scalar(y, ElementType::float32, how.extrapolation), y.type(), Overflow::saturate);
  return select(along_axis(mask, axis, y.rank()), fill, y);
}

}  // namespace qref::onnx
