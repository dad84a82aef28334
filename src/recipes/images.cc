#include "recipes/images.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/expressions.h"
#include "ops/interpolated.h"
#include "ops/pool.h"
#include "recipes/statistics.h"
#include "tensor/elements.h"

namespace qref {
namespace {

using enum ElementType;

/// Where the output's indices along one axis lie in the input.
struct Sampling {
  Sampling(Value x, Dim along, const Resize& resize)
      : axis(along), from(x.dim(axis)), to(axis == 1 ? resize.height : resize.width), how(resize) {
    check_limits({int64, {4, to}},
                 x.builder().limits());  // The lists of indices and weights are built before the result.
  }

  /// Of output index i, or with half-pixel centres, of its middle.
  float position(Dim i) const {
    const Dim ends = how.align_corners && to > 1 ? 1 : 0;
    const float step = static_cast<float>(from - ends) / static_cast<float>(to - ends);
    return (static_cast<float>(i) + (how.half_pixel_centers ? 0.5F : 0.0F)) * step;
  }

  Dim inside(float whole) const { return std::clamp<Dim>(static_cast<Dim>(whole), 0, from - 1); }

  Dim axis;
  Dim from;
  Dim to;
  Resize how;
};

Value nearest_along(Value x, const Sampling& sampling) {
  Dims indices(sampling.to);
  for (Dim i = 0; i < sampling.to; ++i) {
    const float position = sampling.position(i);
    indices[i] = sampling.inside(sampling.how.align_corners ? std::round(position) : std::floor(position));
  }
  return take(x, sampling.axis, indices);
}

struct Neighbour {
  Dims indices;
  Value weights;
};

// The neighbours below and above each output index, with weights of x's type.
std::array<Neighbour, 2> neighbours_along(Value x, const Sampling& sampling) {
  Dims below(sampling.to);
  Dims above(sampling.to);
  std::vector<double> distances(sampling.to);
  for (Dim i = 0; i < sampling.to; ++i) {
    const float position = sampling.position(i) - (sampling.how.half_pixel_centers ? 0.5F : 0.0F);
    below[i] = sampling.inside(std::floor(position));
    above[i] = sampling.inside(std::ceil(position));
    distances[i] = position - static_cast<float>(below[i]);
  }
  const Value distance =
      along_axis(constant(x, tensor_of_floats(x.type(), {sampling.to}, distances)), sampling.axis, 4);
  return {{{below, 1 - distance}, {above, distance}}};
}

}  // namespace

Value quantized_average_pool(Lowering& op, Value x, const ops::Window& window, const SourceLayout& to_source_layout) {
  op.record_fixed({SiteKind::average_pool}, "divides the sum of the stored values, with ties away from zero");
  const Value sum = emit(ops::Pool{ops::Binary::add, window, int32}, {x});
  op.expose(InnerRole::accumulator, to_source_layout(sum));
  const Value count = window_sizes(x, window, int32);
  return cast((sum + unary(ops::Unary::sign, sum) * (count / 2)) / count, x.type());
}

Value resize_nearest(Value x, const Resize& how) {
  const Sampling rows(x, 1, how);
  const Sampling columns(x, 2, how);
  return nearest_along(nearest_along(x, rows), columns);
}

Value resize_bilinear(Lowering& op, Value x, const Resize& how) {
  const bool is_quantized = !is_float(x.type());
  if (is_quantized) op.record_fixed({SiteKind::resize}, "blends the stored values in float32, adds 0.5 and truncates");
  const Value image = cast(x, is_quantized ? float32 : float64);
  const std::array<Neighbour, 2> rows = neighbours_along(image, {x, 1, how});
  const std::array<Neighbour, 2> columns = neighbours_along(image, {x, 2, how});
  Value sum;
  for (const Neighbour& column : columns) {
    for (const Neighbour& row : rows) {
      const Value term = take(take(image, 1, row.indices), 2, column.indices) * row.weights * column.weights;
      sum = sum ? sum + term : term;
    }
  }
  if (!is_quantized) emit_all(ops::Interpolated{{{1, rows[0].indices}, {2, columns[0].indices}}}, {sum, image});
  return cast(is_quantized ? sum + 0.5 : sum, x.type(), Overflow::saturate);
}

}  // namespace qref
