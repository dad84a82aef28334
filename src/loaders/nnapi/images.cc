// Pooling and resizing.
#include <algorithm>
#include <array>
#include <cmath>

#include "loaders/nnapi/quantization.h"
#include "loaders/nnapi/window.h"
#include "ops/interpolated.h"
#include "ops/pool.h"
#include "recipes/statistics.h"
#include "tensor/elements.h"

namespace qref::nnapi {
namespace {

using enum OperationType;
using ops::Binary;

// Stored values are summed, and the quotient's halves go away from zero.
Value average(const Op& op, Value x, const ops::Window& window) {
  if (!op.is_quantized("x")) return average_pool(x, window);
  const Value sum = emit(ops::Pool{Binary::add, window, ElementType::int32}, {x});
  op.lowering().expose("accumulator", op.in_layout(sum));
  const Value count = window_sizes(x, window, ElementType::int32);
  return cast((sum + unary(ops::Unary::sign, sum) * (count / 2)) / count, x.type());
}

Value largest(const Op& /*op*/, Value x, const ops::Window& window) {
  return emit(ops::Pool{Binary::maximum, window, x.type()}, {x});
}

Value root_mean_square(const Op& /*op*/, Value x, const ops::Window& window) {
  const Value wide = to_float64(x);
  return cast(unary(ops::Unary::sqrt, average_pool(wide * wide, window)), x.type());
}

template <Value (*pool)(const Op&, Value, const ops::Window&)>
void lower_pool(Op& op) {
  const Value x = filled_image(op);
  const Dim width = op.integer_from("filter_width", 1);
  const ops::Window window = sliding_window(op, x, op.integer_from("filter_height", 1), width);
  op.set_raw_output("y", op.in_layout(activate(op, pool(op, x, window))), "x");
}

// How one axis is resized. Positions are float32 whatever the image's type.
struct Resizing {
  Dim from;
  Dim to;
  bool align_corners;
  bool half_pixel;

  // Where output index i, or with half-pixel centres its middle, lies in the input.
  float position(Dim i) const {
    const Dim ends = align_corners && to > 1 ? 1 : 0;
    const float step = static_cast<float>(from - ends) / static_cast<float>(to - ends);
    return (static_cast<float>(i) + (half_pixel ? 0.5F : 0.0F)) * step;
  }

  Dim inside(float whole) const { return std::clamp<Dim>(static_cast<Dim>(whole), 0, from - 1); }
};

// "height" and "width" are extents, or if they are floats, factors.
Resizing resizing(const Op& op, Value x, Dim axis) {
  const Key size = axis == 1 ? "height" : "width";
  const bool is_factor = is_float(op.element_type(size));
  const double extent = is_factor ? std::floor(static_cast<float>(x.dim(axis)) * static_cast<float>(op.real(size)))
                                  : static_cast<double>(op.integer(size));
  if (!(extent >= 1 && extent <= INT32_MAX))
    invalid("{} gives an extent of {}, expected a positive int32", op.describe(size), extent);
  // Lists of this length are built before the result is, so a wrong one is refused now.
  const Key y = Key::output(0);
  const std::vector<std::uint32_t>& declared = op.operand(y).dimensions;
  if (const Dim wanted = declared.size() == 4 ? declared[op.flag("nchw") ? axis + 1 : axis] : 0;
      wanted != 0 && wanted != static_cast<Dim>(extent)) {
    invalid("{} gives an extent of {}, but {} declares {}", op.describe(size), extent, op.describe(y), wanted);
  }
  const Resizing result{x.dim(axis), static_cast<Dim>(extent), op.flag("align_corners"), op.flag("half_pixel_centers")};
  require(!result.align_corners || !result.half_pixel, "align_corners and half_pixel_centers may not both be true");
  check_limits({ElementType::int64, {4, result.to}}, op.lowering().limits());  // The lists of indices and weights.
  return result;
}

Value nearest_along(Value x, Dim axis, const Resizing& how) {
  Dims indices(how.to);
  for (Dim i = 0; i < how.to; ++i)
    indices[i] = how.inside(how.align_corners ? std::round(how.position(i)) : std::floor(how.position(i)));
  return take(x, axis, indices);
}

void lower_resize_nearest(Op& op) {
  const Value x = filled_image(op);
  const Resizing rows = resizing(op, x, 1);
  const Resizing columns = resizing(op, x, 2);
  op.set_raw_output("y", op.in_layout(nearest_along(nearest_along(x, 1, rows), 2, columns)), "x");
}

struct Neighbour {
  Dims indices;
  Value weights;
};

// The neighbours below and above each output index, with weights of x's type.
std::array<Neighbour, 2> neighbours_along(Value x, Dim axis, const Resizing& how) {
  Dims below(how.to);
  Dims above(how.to);
  std::vector<double> distances(how.to);
  for (Dim i = 0; i < how.to; ++i) {
    const float position = how.position(i) - (how.half_pixel ? 0.5F : 0.0F);
    below[i] = how.inside(std::floor(position));
    above[i] = how.inside(std::ceil(position));
    distances[i] = position - static_cast<float>(below[i]);
  }
  const Value distance = along_axis(constant(x, tensor_of_floats(x.type(), {how.to}, distances)), axis, 4);
  return {{{below, 1 - distance}, {above, distance}}};
}

// Quantized images are blended as stored, in float32, and then a half is added and the fraction cut off.
void lower_resize_bilinear(Op& op) {
  const bool is_quantized = op.is_quantized("x");
  const Value x = cast(filled_image(op), is_quantized ? ElementType::float32 : ElementType::float64);
  const std::array<Neighbour, 2> rows = neighbours_along(x, 1, resizing(op, x, 1));
  const std::array<Neighbour, 2> columns = neighbours_along(x, 2, resizing(op, x, 2));
  Value sum;
  for (const Neighbour& column : columns) {
    for (const Neighbour& row : rows) {
      const Value term = take(take(x, 1, row.indices), 2, column.indices) * row.weights * column.weights;
      sum = sum ? sum + term : term;
    }
  }
  if (!is_quantized) emit_all(ops::Interpolated{{{1, rows[0].indices}, {2, columns[0].indices}}}, {sum, x});
  op.set_raw_output("y", op.in_layout(cast(is_quantized ? sum + 0.5 : sum, op.element_type("y"), Overflow::saturate)),
                    "x");
}

}  // namespace

Rows image_rows() {
  constexpr std::string_view kExplicit =
      "x:T left right top bottom stride_width stride_height filter_width filter_height activation | nchw:BOOL -> y:T";
  constexpr std::string_view kImplicit =
      "x:T padding stride_width stride_height filter_width filter_height activation | nchw:BOOL -> y:T";
  return {
      {AVERAGE_POOL_2D, kReals, kExplicit, lower_pool<average>},
      {AVERAGE_POOL_2D, kReals, kImplicit, lower_pool<average>},
      {MAX_POOL_2D, kReals, kExplicit, lower_pool<largest>},
      {MAX_POOL_2D, kReals, kImplicit, lower_pool<largest>},
      {L2_POOL_2D, kFloats, kExplicit, lower_pool<root_mean_square>},
      {L2_POOL_2D, kFloats, kImplicit, lower_pool<root_mean_square>},
      {RESIZE_BILINEAR, kReals, "x:T width height | nchw:BOOL | align_corners:BOOL | half_pixel_centers:BOOL -> y:T",
       lower_resize_bilinear},
      {RESIZE_BILINEAR, kReals,
       "x:T width:F height:F | nchw:BOOL | align_corners:BOOL | half_pixel_centers:BOOL -> y:T", lower_resize_bilinear},
      {RESIZE_NEAREST_NEIGHBOR, kReals,
       "x:T width height nchw:BOOL | align_corners:BOOL | half_pixel_centers:BOOL -> y:T", lower_resize_nearest},
      {RESIZE_NEAREST_NEIGHBOR, kReals,
       "x:T width:F height:F nchw:BOOL | align_corners:BOOL | half_pixel_centers:BOOL -> y:T", lower_resize_nearest},
  };
}

}  // namespace qref::nnapi
