#include "loaders/nnapi/window.h"

#include <algorithm>
#include <array>

namespace qref::nnapi {
namespace {

struct AxisOperands {
  const char* stride;
  const char* dilation;
  const char* before;
  const char* after;
};
constexpr std::array<AxisOperands, 2> kAxes{{
    {"stride_height", "dilation_height", "top", "bottom"},
    {"stride_width", "dilation_width", "left", "right"},
}};

// The scheme "padding" is 1 for SAME and 2 for VALID.
bool pads_same(const Op& op) { return op.integer_from("padding", 1, 2) == 1; }

ops::WindowAxis unpadded(const Op& op, const AxisOperands& names, Dim size) {
  require(size > 0, "the window has an extent of {}, expected at least 1", size);
  return {.size = size,
          .stride = op.integer_from(names.stride, 1),
          .dilation = op.lists(names.dilation) ? op.integer_from(names.dilation, 1) : 1};
}

ops::WindowAxis sliding_axis(const Op& op, const AxisOperands& names, Dim size, Dim extent) {
  ops::WindowAxis axis = unpadded(op, names, size);
  if (!op.lists("padding")) {
    axis.pad_before = op.integer_from(names.before, 0, axis.span() - 1);
    axis.pad_after = op.integer_from(names.after, 0, axis.span() - 1);
  } else if (pads_same(op)) {
    axis.pad_same(extent);
  }
  return axis;
}

// A negative padding at the end lengthens the output with elements that only the bias feeds.
ops::WindowAxis transposed_axis(const Op& op, std::size_t index, Dim size, Dim extent) {
  const AxisOperands& names = kAxes.at(index);
  ops::WindowAxis axis = unpadded(op, names, size);
  const Dim full = checked_add(checked_multiply(extent - 1, axis.stride), size);
  if (!op.lists("padding")) {
    axis.pad_before = op.integer_from(names.before, 0);
    axis.pad_after = op.integer(names.after);
    require(axis.pad_before + axis.pad_after < full, "paddings of {} and {} leave nothing of an extent of {}",
            axis.pad_before, axis.pad_after, full);
    return axis;
  }
  const Dims shape = op.integers("output_shape", 4);
  const Dim wanted = shape[index + (op.flag("nchw") ? 2 : 1)];
  const bool same = pads_same(op);
  if (same ? (wanted + axis.stride - 1) / axis.stride != extent : wanted != full) {
    invalid("{} is {}, but an input extent of {} cannot give {} with this padding, a window of {} and a stride of {}",
            op.describe("output_shape"), shape, extent, wanted, size, axis.stride);
  }
  axis.pad_before = std::max<Dim>(full - wanted, 0) / 2;
  axis.pad_after = full - wanted - axis.pad_before;
  return axis;
}

}  // namespace

Value filled_image(const Op& op) {
  const Value x = op.image("x");
  if (element_count(x.shape(), 1, 4) == 0) {
    invalid("{} has shape {}, but only its batch may be empty", op.describe("x"), op.input("x").shape());
  }
  return x;
}

ops::Window sliding_window(const Op& op, Value x, Dim height, Dim width) {
  return {sliding_axis(op, kAxes[0], height, x.dim(1)), sliding_axis(op, kAxes[1], width, x.dim(2))};
}

ops::Window transposed_window(const Op& op, Value x, Dim height, Dim width) {
  return {transposed_axis(op, 0, height, x.dim(1)), transposed_axis(op, 1, width, x.dim(2))};
}

}  // namespace qref::nnapi
