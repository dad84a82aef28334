// Operations that reshape, repeat, cut, join or pad tensors.
#include "ops/movement.h"

#include <algorithm>
#include <cmath>

#include "loaders/nnapi/codes.h"
#include "loaders/nnapi/operands.h"
#include "loaders/nnapi/quantization.h"
#include "recipes/quantized_functions.h"
#include "recipes/rearrange.h"
#include "tensor/element_type.h"

namespace qref::nnapi {
namespace {

using enum OperationType;

void lower_reshape(Op& op) {
  const Value x = op.input("x");
  const Dims given = op.integers("shape");
  Shape shape = given;
  const auto inferred = std::ranges::find(shape, -1);
  if (inferred != shape.end()) *inferred = 1;
  if (std::ranges::any_of(shape, [](Dim extent) { return extent < 0; })) {
    invalid("{} is {}, but only one entry may be negative, and that is -1", op.describe("shape"), given);
  }
  if (inferred != shape.end() && element_count(shape) > 0) *inferred = x.size() / element_count(shape);
  if (element_count(shape) != x.size()) {
    invalid("{} is {}, which does not fit the {} elements of {}", op.describe("shape"), given, x.size(), x.shape());
  }
  op.set_raw_output("y", reshape(x, shape), "x");
}

void lower_squeeze(Op& op) {
  const Value x = op.input("x");
  Dims axes;
  if (op.optional_input("axes")) {
    axes = op.axes("axes", x.rank());
  } else {
    std::ranges::copy_if(iota(x.rank()), std::back_inserter(axes), [&](Dim axis) { return x.dim(axis) == 1; });
  }
  for (const Dim axis : axes) {
    if (x.dim(axis) != 1)
      invalid("{} names axis {} of {}, whose extent is not 1", op.describe("axes"), axis, x.shape());
  }
  op.set_raw_output("y", without_axes(x, axes), "x");
}

void lower_expand_dims(Op& op) {
  const Value x = op.input("x");
  op.set_raw_output("y", insert_axis(x, op.axis("axis", x.rank() + 1)), "x");
}

void lower_transpose(Op& op) {
  const Value x = op.input("x");
  const Dims axes = iota(x.rank());
  const Dims permutation =
      op.optional_input("permutation") ? op.integers("permutation", x.rank()) : Dims(axes.rbegin(), axes.rend());
  if (!std::ranges::is_permutation(permutation, axes)) {
    invalid("{} is {}, expected each of {} once", op.describe("permutation"), permutation, axes);
  }
  op.set_raw_output("y", transpose(x, permutation), "x");
}

void lower_reverse(Op& op) {
  const Value x = op.input("x");
  op.input_of_shape("axis", {1});
  op.set_raw_output("y", reverse(x, {op.integer_from("axis", 0, x.rank() - 1)}), "x");
}

void lower_channel_shuffle(Op& op) {
  const Value x = op.input("x");
  const Dim groups = op.integer_from("groups", 1);
  const AxisSplit split = split_at(x.shape(), op.axis("axis", x.rank()));
  if (split.extent % groups != 0)
    invalid("{} is {}, which does not divide {} channels", op.describe("groups"), groups, split.extent);
  const Value grouped = reshape(x, {split.outer, groups, split.extent / groups, split.inner});
  op.set_raw_output("y", reshape(transpose(grouped, {0, 2, 1, 3}), x.shape()), "x");
}

void lower_tile(Op& op) {
  const Value x = op.input("x");
  const Dims multiples = op.integers("multiples", x.rank());
  Shape shape = x.shape();
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    if (multiples[axis] < 0) invalid("{} is {}, but none may be negative", op.describe("multiples"), multiples);
    shape[axis] = checked_multiply(shape[axis], multiples[axis]);
  }
  if (const std::optional<Shape> declared = declared_shape(op.operand("y")); declared && !matches(shape, declared)) {
    invalid("{} is {}, which gives shape {}, but {} is declared as {}", op.describe("multiples"), multiples, shape,
            op.describe("y"), *declared);
  }
  op.set_raw_output("y", emit(ops::Tile{multiples}, {x}), "x");
}

void lower_fill(Op& op) {
  const Shape shape = op.integers("shape");
  if (std::ranges::any_of(shape, [](Dim extent) { return extent < 0; })) {
    invalid("{} is {}, but no extent may be negative", op.describe("shape"), shape);
  }
  op.set_output("y", broadcast(op.input("value"), shape));
}

void lower_rank(Op& op) {
  const Value x = op.input("x");
  op.set_output("y", scalar(x, ElementType::int32, static_cast<double>(x.rank())));
}

void lower_slice(Op& op) {
  const Value x = op.input("x");
  const Dims begin = op.integers("begin", x.rank());
  const Dims size = op.integers("size", x.rank());
  Shape shape = size;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    if (size[axis] == -1) shape[axis] = x.dim(axis) - begin[axis];
    if (begin[axis] < 0 || shape[axis] < 0 || begin[axis] + shape[axis] > x.dim(axis)) {
      invalid("{} is {} and {} is {}, which leave axis {} of {}", op.describe("begin"), begin, op.describe("size"),
              size, axis, x.shape());
    }
  }
  op.set_raw_output("y", emit(ops::Slice{.start = begin, .step = Dims(x.rank(), 1), .shape = shape}, {x}), "x");
}

// As Python's begin:end:stride on each axis. A bit of begin_mask or end_mask leaves that bound out.
void lower_strided_slice(Op& op) {
  const Value x = op.input("x");
  const Dims begin = op.integers("begin", x.rank());
  const Dims end = op.integers("end", x.rank());
  ops::Slice cut{.step = op.integers("strides", x.rank())};
  Dims shrunk;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    const Dim extent = x.dim(axis);
    const Dim stride = cut.step[axis];
    if (stride == 0) invalid("{} is {}, but none may be 0", op.describe("strides"), cut.step);
    const auto masked = [&](Key mask) { return (op.integer(mask) >> axis & 1) != 0; };
    const Dim low = stride > 0 ? 0 : -1;
    const Dim high = low + extent;
    const auto bound = [&](Dim index) { return std::clamp(index < 0 ? index + extent : index, low, high); };
    const Dim first = masked("begin_mask") ? (stride > 0 ? low : high) : bound(begin[axis]);
    const Dim last = masked("end_mask") ? (stride > 0 ? high : low) : bound(end[axis]);
    const Dim distance = stride > 0 ? last - first : first - last;
    const Dim count = distance > 0 ? (distance - 1) / std::abs(stride) + 1 : 0;
    cut.start.push_back(count > 0 ? first : 0);
    cut.shape.push_back(count);
    if (!masked("shrink_axis_mask")) continue;
    require(stride > 0, "axis {} is shrunk, so its stride must be positive, but is {}", axis, stride);
    require(count == 1, "axis {} is shrunk, so its slice must have one element, but has {}", axis, count);
    shrunk.push_back(axis);
  }
  op.set_raw_output("y", without_axes(emit(cut, {x}), shrunk), "x");
}

void lower_split(Op& op) {
  const Value x = op.input("x");
  const Dim axis = op.axis("axis", x.rank());
  const Dim count = op.integer("count");
  if (count != op.output_count())
    invalid("{} is {}, but there are {} outputs", op.describe("count"), count, op.output_count());
  if (x.dim(axis) % count != 0)
    invalid("{} is {}, which does not divide axis {} of {}", op.describe("count"), count, axis, x.shape());
  const Values parts = split(x, axis, Dims(count, x.dim(axis) / count));
  for (Dim i = 0; i < count; ++i) op.set_raw_output(Key::output(i), parts[i], "x");
}

void lower_concatenation(Op& op) {
  Shape shape = op.input("x").shape();
  const Dim axis = op.integer_from("axis", 0, std::ssize(shape) - 1);
  shape[axis] = kUnknownExtent;
  const Encoding y = encoding_of(op, "y");
  Values parts;
  for (Dim i = 0; i < op.input_count() - 1; ++i) {
    const Value part = op.input_of_shape(i, shape);
    parts.push_back(y.scale ? concatenation_part(op.lowering(), quantized_as(op, i, part), y) : part);
  }
  op.set_output("y", concat(parts, axis));
}

void lower_pack(Op& op) {
  const Shape shape = op.input("x").shape();
  const Dim axis = op.integer_from("axis", 0, std::ssize(shape));
  Values parts;
  for (Dim i = 1; i < op.input_count(); ++i) {
    if (op.is_quantized(i)) op.require_same_quantization(i, Key::output(0));
    parts.push_back(insert_axis(op.input_of_shape(i, shape), axis));
  }
  op.set_output("y", concat(parts, axis));
}

// The counts of "paddings", which has a row for each of `rows` axes from `first_axis` on.
ops::Pad padding_of(const Op& op, Dim rank, Dim first_axis, Dim rows) {
  const Dims counts = known_integers(op.input_of_shape("paddings", {rows, 2}));
  ops::Pad pad{.before = Dims(rank), .after = Dims(rank)};
  for (Dim row = 0; row < rows; ++row) {
    pad.before[first_axis + row] = counts[2 * row];
    pad.after[first_axis + row] = counts[2 * row + 1];
    if (counts[2 * row] < 0 || counts[2 * row + 1] < 0)
      invalid("{} is {}, but none may be negative", op.describe("paddings"), counts);
  }
  return pad;
}

void lower_pad(Op& op) {
  const Value x = op.input("x");
  const Value fill =
      op.lists("value") ? cast(op.input("value"), x.type(), Overflow::wrap) : scalar_like(x, op.zero_point("x"));
  op.set_raw_output("y", emit(padding_of(op, x.rank(), 0, x.rank()), {x, fill}), "x");
}

void lower_mirror_pad(Op& op) {
  const Value x = op.input("x");
  ops::Pad pad = padding_of(op, x.rank(), 0, x.rank());
  pad.mode = op.integer_from("mode", 0, 1) == 0 ? ops::Pad::reflect : ops::Pad::symmetric;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    const Dim mirrored = x.dim(axis) - (pad.mode == ops::Pad::reflect ? 1 : 0);
    if (const Dim count = std::max(pad.before[axis], pad.after[axis]); count > mirrored) {
      invalid("{} pads axis {} by {}, but it has only {} elements to mirror", op.describe("paddings"), axis, count,
              mirrored);
    }
  }
  op.set_raw_output("y", emit(pad, {x, Value()}), "x");
}

void lower_depth_to_space(Op& op) {
  op.set_raw_output("y", op.in_layout(depth_to_space(op.image("x"), op.integer_from("block", 1))), "x");
}

void lower_space_to_depth(Op& op) {
  op.set_raw_output("y", op.in_layout(space_to_depth(op.image("x"), op.integer_from("block", 1))), "x");
}

// A block's height and width.
std::pair<Dim, Dim> block_of(const Op& op) {
  const Dims block = op.integers("block", 2);
  if (block[0] < 1 || block[1] < 1) invalid("{} is {}, expected positive extents", op.describe("block"), block);
  return {block[0], block[1]};
}

// y[(i * columns + j) * N + n, h, w, c] = padded x[n, h * rows + i, w * columns + j, c]
void lower_space_to_batch(Op& op) {
  const auto [rows, columns] = block_of(op);
  const Value image = op.image("x");
  const Value x = emit(padding_of(op, 4, 1, 2), {image, scalar_like(image, op.zero_point("x"))});
  require(x.dim(1) % rows == 0 && x.dim(2) % columns == 0,
          "the padded image is {} by {}, which blocks of {} by {} do not fill", x.dim(1), x.dim(2), rows, columns);
  const Dim height = x.dim(1) / rows;
  const Dim width = x.dim(2) / columns;
  const Value y = transpose(reshape(x, {x.dim(0), height, rows, width, columns, x.dim(3)}), {2, 4, 0, 1, 3, 5});
  op.set_raw_output("y", op.in_layout(reshape(y, {element_count(y.shape(), 0, 3), height, width, x.dim(3)})), "x");
}

// The inverse, with no padding.
void lower_batch_to_space(Op& op) {
  const auto [rows, columns] = block_of(op);
  const Value x = op.image("x");
  require(x.dim(0) % (rows * columns) == 0, "there are {} batches, which blocks of {} by {} do not divide", x.dim(0),
          rows, columns);
  const Dim batches = x.dim(0) / (rows * columns);
  const Value y = transpose(reshape(x, {rows, columns, batches, x.dim(1), x.dim(2), x.dim(3)}), {2, 3, 0, 4, 1, 5});
  const Shape shape{batches, checked_multiply(x.dim(1), rows), checked_multiply(x.dim(2), columns), x.dim(3)};
  op.set_raw_output("y", op.in_layout(reshape(y, shape)), "x");
}

void check_rank_operand(const Declaration& op) {
  if (facts(op.operand("x").type).kind == TypeFacts::scalar)
    invalid("{} is a scalar, expected a tensor", op.describe("x"));
}

}  // namespace

Rows movement_rows() {
  return {
      {RESHAPE, kNumbers, "x:T shape:TENSOR_INT32 -> y:T", lower_reshape, 4},
      {SQUEEZE, kReals, "x:T axes?:TENSOR_INT32 -> y:T", lower_squeeze, 4},
      {EXPAND_DIMS, kNumbers, "x:T axis -> y:T", lower_expand_dims},
      {TRANSPOSE, kReals, "x:T permutation?:TENSOR_INT32 -> y:T", lower_transpose, 4},
      {REVERSE, kNumbers, "x:T axis:TENSOR_INT32 -> y:T", lower_reverse, 8},
      {CHANNEL_SHUFFLE, kReals, "x:T groups axis -> y:T", lower_channel_shuffle, 4},
      {TILE, kNumbers, "x:T multiples:TENSOR_INT32 -> y:T", lower_tile},
      {FILL, kFloats | kInt32, "shape:TENSOR_INT32 value:ELEMENT -> y:T", lower_fill},
      {RANK, {}, "x:ANY -> y", lower_rank, 0, check_rank_operand},
      {SLICE, kNumbers, "x:T begin:TENSOR_INT32 size:TENSOR_INT32 -> y:T", lower_slice},
      {STRIDED_SLICE, kReals,
       "x:T begin:TENSOR_INT32 end:TENSOR_INT32 strides:TENSOR_INT32 begin_mask end_mask shrink_axis_mask -> y:T",
       lower_strided_slice, 4},
      {SPLIT, kNumbers, "x:T axis count -> y:T y*:T", lower_split},
      {CONCATENATION, kReals, "x:T x*:T axis -> y:T", lower_concatenation, 4},
      {PACK, kNumbers, "axis x:T x*:T -> y:T", lower_pack},
      {PAD, kReals, "x:T paddings:TENSOR_INT32 -> y:T", lower_pad, 4},
      {PAD_V2, kReals, "x:T paddings:TENSOR_INT32 value:ELEMENT -> y:T", lower_pad, 4},
      {MIRROR_PAD, kNumbers, "x:T paddings:TENSOR_INT32 mode -> y:T", lower_mirror_pad},
      {DEPTH_TO_SPACE, kReals, "x:T block | nchw:BOOL -> y:T", lower_depth_to_space},
      {SPACE_TO_DEPTH, kReals, "x:T block | nchw:BOOL -> y:T", lower_space_to_depth},
      {SPACE_TO_BATCH_ND, kReals, "x:T block:TENSOR_INT32 paddings:TENSOR_INT32 | nchw:BOOL -> y:T",
       lower_space_to_batch},
      {BATCH_TO_SPACE_ND, kReals, "x:T block:TENSOR_INT32 | nchw:BOOL -> y:T", lower_batch_to_space},
  };
}

}  // namespace qref::nnapi
