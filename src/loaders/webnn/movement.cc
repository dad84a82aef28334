// Operations that move elements without computing on them.
#include "ops/movement.h"

#include <algorithm>

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "ops/indexing.h"
#include "recipes/rearrange.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

Values lower_concat(const Call& op) { return {concat(op.inputs(), op.axis(op.input().rank()))}; }

Values lower_expand(const Call& op) {
  const Value x = op.input();
  const Shape shape = op.output().shape;
  require(broadcasts_to(x.shape(), shape), "input has shape {}, expected one that broadcasts to the output's, {}",
          x.shape(), shape);
  return {broadcast(x, shape)};
}

Values lower_pad(const Call& op) {
  const Value x = op.input();
  ops::Pad pad{op.per_axis("beginning_padding", x.rank()), op.per_axis("ending_padding", x.rank())};
  const Field& mode = op["mode"].alternative();
  Shape shape = x.shape();
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    const Dim most = std::max(pad.before[axis], pad.after[axis]);
    require(mode.name != "reflection" || most < x.dim(axis),
            "axis {} is padded by {}, but a reflection must be shorter than the dimension, {}", axis, most,
            x.dim(axis));
    shape[axis] += pad.before[axis] + pad.after[axis];
  }
  op.check_output_shape(shape);
  if (mode.name == "constant") return {emit(pad, {x, op.number(mode["value"], x.type())})};
  pad.mode = mode.name == "edge" ? ops::Pad::edge : ops::Pad::reflect;
  return {emit(pad, {x, Value{}})};
}

Values lower_reverse(const Call& op) { return {reverse(op.input(), op.axes("axes", op.input().rank()))}; }

Values lower_slice(const Call& op) {
  const Value x = op.input();
  const std::vector<Field>& ranges = op["ranges"].parts;
  require(std::ssize(ranges) == x.rank(), "it has {} ranges, expected {}: one for each axis", ranges.size(), x.rank());
  ops::Slice part;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    const Dim start = ranges[axis]["start"].integer();
    const Dim size = ranges[axis]["size"].integer();
    const Dim stride = ranges[axis]["stride"].integer();
    require(size > 0 && stride > 0, "range {} has size {} and stride {}, expected positive ones", axis, size, stride);
    require(start + size <= x.dim(axis), "range {} has start {} and size {}, expected a sum of at most {}", axis, start,
            size, x.dim(axis));
    part.start.push_back(start);
    part.step.push_back(stride);
    part.shape.push_back((size + stride - 1) / stride);
  }
  return {emit(part, {x})};
}

Values lower_split(const Call& op) {
  const Value x = op.input();
  const Dim axis = op.axis(x.rank());
  Dims extents;
  for (Dim i = 0; i < op.lowering().output_count(); ++i) {
    const Spec part = op.output(i);
    require(part.rank() == x.rank(), "output {} has shape {}, expected rank {}", i, part.shape, x.rank());
    extents.push_back(part.dim(axis));
  }
  return split(x, axis, extents);
}

Values lower_tile(const Call& op) {
  const Value x = op.input();
  const Dims repetitions = op.per_axis("repetitions", x.rank());
  require(std::ranges::count(repetitions, 0) == 0, "repetitions is {}, expected positive numbers", repetitions);
  Shape shape = x.shape();
  // Each product is below 2^31 * 2^32, so it fits.
  for (Dim axis = 0; axis < x.rank(); ++axis) shape[axis] *= repetitions[axis];
  op.check_output_shape(shape);
  return {emit(ops::Tile{repetitions}, {x})};
}

Values lower_transpose(const Call& op) {
  const Value x = op.input();
  op.per_axis("permutation", x.rank());
  return {transpose(x, op.axes("permutation", x.rank()))};
}

Values lower_triangular(const Call& op) {
  const Value x = op.input();
  require(x.rank() >= 2, "input has shape {}, expected rank 2 or more", x.shape());
  return {triangle(x, op["upper"].flag(), op["diagonal"].integer())};
}

// An index into n elements is clamped to -n..n-1, and then counts from the end if it is negative.
constexpr ops::IndexRule kClamped{.from_end = true, .clamp = true};

Value indices(const Call& op) {
  return op.input("indices", {ElementType::int32, ElementType::uint32, ElementType::int64});
}

// For gather_elements and scatter_elements: the indices have the input's shape on every other axis.
Dim axis_of_elements(const Call& op) {
  Shape expected = op.input().shape();
  const Dim axis = op.axis(std::ssize(expected));
  expected[axis] = op.input_of_rank("indices", std::ssize(expected)).dim(axis);
  op.input("indices", indices(op).type(), expected);
  return axis;
}

// For gather_nd and scatter_nd: the shape of the slices that the indices name, all together.
Shape shape_of_slices(const Call& op) {
  const Value x = op.input();
  Shape shape = indices(op).shape();
  require(!shape.empty() && shape.back() <= x.rank(),
          "indices has shape {}, expected a last dimension of at most the input's rank, {}", shape, x.rank());
  const Dim depth = shape.back();
  shape.pop_back();
  shape.insert(shape.end(), x.shape().begin() + depth, x.shape().end());
  return shape;
}

Values lower_gather(const Call& op) {
  return {emit(ops::Gather{op.axis(op.input().rank()), kClamped}, {op.input(), indices(op)})};
}

Values lower_gather_elements(const Call& op) {
  return {emit(ops::GatherElements{axis_of_elements(op), kClamped}, op.inputs())};
}

Values lower_gather_nd(const Call& op) {
  op.check_output_shape(shape_of_slices(op));
  return {emit(ops::GatherNd{.rule = kClamped}, op.inputs())};
}

Values lower_scatter_elements(const Call& op) {
  const Dim axis = axis_of_elements(op);
  op.input("updates", op.input().type(), indices(op).shape());
  return {emit(ops::ScatterElements{axis, kClamped}, op.inputs())};
}

Values lower_scatter_nd(const Call& op) {
  op.input("updates", op.input().type(), shape_of_slices(op));
  return {emit(ops::ScatterNd{kClamped}, op.inputs())};
}

}  // namespace

Rows movement_rows() {
  return {
      {"concat", {}, lower_concat},
      {"expand", {}, lower_expand},
      {"gather", {}, lower_gather},
      {"gather_elements", {}, lower_gather_elements},
      {"gather_nd", {}, lower_gather_nd},
      {"pad", {}, lower_pad},
      {"reshape", {}, [](const Call& op) { return Values{reshape(op.input(), op.output().shape)}; }},
      {"reverse", {}, lower_reverse},
      {"scatter_elements", {}, lower_scatter_elements},
      {"scatter_nd", {}, lower_scatter_nd},
      {"slice", {}, lower_slice},
      {"split", {}, lower_split},
      {"tile", {}, lower_tile},
      {"transpose", {}, lower_transpose},
      {"triangular", {}, lower_triangular},
  };
}

}  // namespace qref::webnn
