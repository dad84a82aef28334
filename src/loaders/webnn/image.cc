// Operations on images: convolution, pooling and resampling.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "ops/pool.h"
#include "ops/products.h"
#include "recipes/rearrange.h"
#include "recipes/statistics.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

using enum ElementType;

bool is_nchw(const Call& op) { return op.layout() == ImageLayout::nchw; }

// The input, and the declared shape of the output, as [N, H, W, C].
Value input_image(const Call& op) {
  const Value x = op.input_of_rank("input", 4);
  return is_nchw(op) ? to_channels_last(x) : x;
}

Shape output_image(const Call& op) {
  const Shape shape = op.output().shape;
  require(shape.size() == 4, "output has shape {}, expected rank 4", shape);
  return is_nchw(op) ? Shape{shape[0], shape[2], shape[3], shape[1]} : shape;
}

// The reverse, from [N, H, W, C] to the graph's layout.
void check_output_image(const Call& op, const Shape& shape) {
  op.check_output_shape(is_nchw(op) ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape);
}

Values result_image(const Call& op, Value y) { return {is_nchw(op) ? to_channels_first(y) : y}; }

ops::WindowAxis window_axis(const Call& op, std::string_view side, Dim size) {
  const ops::WindowAxis axis{.size = size,
                             .stride = op["strides"][side].integer(),
                             .dilation = op["dilations"][side].integer(),
                             .pad_before = op["padding"]["beginning"][side].integer(),
                             .pad_after = op["padding"]["ending"][side].integer()};
  require(axis.size > 0 && axis.stride > 0 && axis.dilation > 0,
          "the window's {} is {}, with stride {} and dilation {}: expected positive numbers", side, axis.size,
          axis.stride, axis.dilation);
  require(axis.size - 1 <= (UINT32_MAX - 1) / axis.dilation,
          "the window's {} is {}, with dilation {}: expected a span below 2^32", side, axis.size, axis.dilation);
  return axis;
}

ops::Window window_of(const Call& op, Dim height, Dim width) {
  return {window_axis(op, "height", height), window_axis(op, "width", width)};
}

Dim groups_of(const Call& op, Value x) {
  const Dim groups = op["groups"].integer();
  require(groups > 0 && x.dim(3) % groups == 0, "groups is {}, expected a divisor of the input's {} channels", groups,
          x.dim(3));
  return groups;
}

Values lower_conv2d(const Call& op) {
  const Value x = input_image(op);
  const Dim groups = groups_of(op, x);
  Value filter = op.input_of_rank("filter", 4, {x.type()});  // It becomes [O, H, W, I / groups].
  if (is_nchw(op)) {
    filter = to_channels_last(filter);
  } else if (groups > 1 && groups == x.dim(3) && groups == output_image(op)[3]) {
    filter = transpose(filter, {3, 1, 2, 0});  // A depthwise filter is [1, H, W, O].
  }
  require(filter.dim(3) == x.dim(3) / groups, "filter has {} input channels, expected {}: the input's {} in {} groups",
          filter.dim(3), x.dim(3) / groups, x.dim(3), groups);
  const Value bias = op.input("bias", x.type(), {filter.dim(0)});
  const ops::Window window = window_of(op, filter.dim(1), filter.dim(2));
  check_output_image(op, ops::windowed_shape(x.shape(), window, filter.dim(0)));
  return result_image(op, emit(ops::Conv{window, groups, x.type()}, {x, filter, bias, {}, {}}));
}

Values lower_conv_transpose2d(const Call& op) {
  const Value x = input_image(op);
  const Dim groups = groups_of(op, x);
  Value filter = op.input_of_rank("filter", 4, {x.type()});
  if (is_nchw(op)) filter = move_axis(filter, 0, 3);
  const Shape given = filter.shape();  // [O / groups, H, W, I], and the IR's is [O, H, W, I / groups].
  require(given[3] == x.dim(3), "filter has {} input channels, expected the input's {}", given[3], x.dim(3));
  filter = move_axis(reshape(filter, {given[0], given[1], given[2], groups, given[3] / groups}), 3, 0);
  filter = reshape(filter, {groups * given[0], given[1], given[2], given[3] / groups});
  const Value bias = op.input("bias", x.type(), {filter.dim(0)});

  ops::Window window = window_of(op, given[1], given[2]);
  const Shape declared = output_image(op);
  for (const Dim axis : {1, 2}) {
    ops::WindowAxis& along = window[axis - 1];
    const Dim least = (x.dim(axis) - 1) * along.stride + along.span() - along.pad_before - along.pad_after;
    require(least >= 0 && declared[axis] >= least && declared[axis] - least < along.stride,
            "the output's {} is {}, expected {} plus an output padding below the stride, {}",
            axis == 1 ? "height" : "width", declared[axis], least, along.stride);
    along.pad_after -= declared[axis] - least;
  }
  return result_image(op, emit(ops::TransposeConv{window, groups, x.type()}, {x, filter, bias, {}, {}}));
}

// The output's extents are both rounded down or both rounded up, as its declared shape shows.
ops::Window pool_window(const Call& op, Value x) {
  const Field& size = op["window_dimensions"];
  const ops::Window rounding_down = window_of(op, size["height"].integer(), size["width"].integer());
  ops::Window rounding_up = rounding_down;
  for (ops::WindowAxis& axis : rounding_up) axis.pad_after += axis.stride - 1;
  if (ops::windowed_shape(x.shape(), rounding_up, x.dim(3)) == output_image(op)) return rounding_up;
  check_output_image(op, ops::windowed_shape(x.shape(), rounding_down, x.dim(3)));
  return rounding_down;
}

// WebNN defines neither the mean nor the maximum of nothing.
void check_no_window_is_empty(Value x, const ops::Window& window) {
  check_range(window_sizes(x, window, int64), "the number of input elements in a window", 1, HUGE_VAL);
}

Values lower_average_pool2d(const Call& op) {
  const Value x = input_image(op);
  const ops::Window window = pool_window(op, x);
  const Value y = average_pool(x, window);
  check_no_window_is_empty(x, window);
  return result_image(op, y);
}

Values lower_max_pool2d(const Call& op) {
  const Value x = input_image(op);
  const ops::Window window = pool_window(op, x);
  const Value y = emit(ops::Pool{ops::Binary::maximum, window, x.type()}, {x});
  check_no_window_is_empty(x, window);
  return result_image(op, y);
}

Values lower_l2_pool2d(const Call& op) {
  const Value x = to_float64(input_image(op));
  const Value squares = emit(ops::Pool{ops::Binary::add, pool_window(op, x), float64}, {x * x});
  return result_image(op, cast(unary(ops::Unary::sqrt, squares), op.input().type()));
}

// Output index i samples the input at clamp((i + 1/2) * extent / size - 1/2, 0, extent - 1). That is kept exact, as a
// count of units of 1 / (2 * size).
Value resample_axis(Value x, Dim axis, Dim size, bool linear) {
  const Dim extent = x.dim(axis);
  const Dim one = 2 * size;
  Dims nearest;
  std::vector<InterpolationTerm> terms(2);
  for (Dim i = 0; i < size; ++i) {
    const Dim position = std::clamp<Dim>((2 * i + 1) * extent - size, 0, (extent - 1) * one);
    const Dim below = position / one;
    const Dim fraction = position % one;
    if (linear) {
      const double t = static_cast<double>(fraction) / static_cast<double>(one);
      terms[0].indices.push_back(below);
      terms[0].weights.push_back(1 - t);
      terms[1].indices.push_back(fraction == 0 ? below : below + 1);
      terms[1].weights.push_back(t);
    } else {
      nearest.push_back(2 * fraction > one ? below + 1 : below);  // A tie goes down.
    }
  }
  return linear ? interpolate(x, axis, terms) : take(x, axis, nearest);
}

Values lower_resample2d(const Call& op) {
  const Value x = op.input_of_rank("input", 4);
  const Dims axes = op.axes("axes", 4);
  const Shape declared = op.output().shape;
  require(declared.size() == 4, "output has shape {}, expected rank 4", declared);
  Shape shape = x.shape();
  for (const int i : {0, 1}) {
    shape[axes[i]] = declared[axes[i]];
    if (!op["scales"]) continue;
    const double scale = op["scales"].parts[i].real();
    require(scale > 0, "scale {} is {}, expected a positive number", i, scale);
    const double size = std::floor(static_cast<double>(x.dim(axes[i])) * scale);
    require(size == static_cast<double>(declared[axes[i]]), "output has shape {}, expected {} on axis {}", declared,
            size, axes[i]);
  }
  op.check_output_shape(shape);
  check_limits({float64, shape}, op.lowering().limits());

  const bool linear = op["mode"].word() == "kLinear";
  Value y = linear ? to_float64(x) : x;
  for (const Dim axis : {std::ranges::max(axes), std::ranges::min(axes)}) {
    y = resample_axis(y, axis, shape[axis], linear);
  }
  if (linear && is_integer(x.type())) y = unary(ops::Unary::round_half_even, y);
  return {cast(y, x.type())};
}

}  // namespace

Rows image_rows() {
  return {
      {"conv2d.kDirect", floats(), lower_conv2d},
      {"conv2d.kTransposed", floats(), lower_conv_transpose2d},
      {"pool2d.kAveragePool2d", floats(), lower_average_pool2d},
      {"pool2d.kL2Pool2d", floats(), lower_l2_pool2d},
      {"pool2d.kMaxPool2d", {}, lower_max_pool2d},
      {"resample2d", {float32, float16, int8, uint8}, lower_resample2d},
  };
}

}  // namespace qref::webnn
