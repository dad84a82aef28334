// Operators that join, cut, pad and rearrange. They work on stored values, whatever the scales.
#include "ops/movement.h"

#include <algorithm>

#include "loaders/tflite/op.h"
#include "ops/indexing.h"
#include "recipes/quantized_functions.h"
#include "recipes/rearrange.h"
#include "tensor/elements.h"

namespace qref::tflite {
namespace {

using enum ElementType;

// For the operators that refuse an int8 input in other units than their output's.
Value input_in_output_units(const Op& op, Dim index = 0) {
  const Value x = op.input_like_output(index);
  if (x.type() == int8) op.check_quantized_like_output(index);
  return x;
}

Dims input_vector(const Op& op, Dim index, Dim count) {
  op.input_of_shape(index, {count});
  return op.input_integers(index);
}

void set_outputs(const Op& op, const Values& parts) {
  for (Dim k = 0; k < op.output_count(); ++k) op.set_output(parts[k], k);
}

void check_output_count(const Op& op, std::string_view option) {
  require(op.integer(option) == op.output_count(), "{} is {}, but there are {} outputs", option, op.integer(option),
          op.output_count());
}

void lower_concatenation(Op& op) {
  if (op.activation() != FusedActivation::none) unsupported("LiteRT applies no fused activation to a concatenation");
  const bool rescales = op.output_type() == uint8 && op.output_tensor().is_quantized();
  Values parts;
  for (Dim k = 0; k < op.input_count(); ++k) {
    Value x = input_in_output_units(op, k);
    if (rescales) x = concatenation_part(op.lowering(), op.quantized(k), op.output_encoding());
    parts.push_back(x);
  }
  op.set_output(concat(parts, resolve_axis(op.integer("axis"), parts[0].rank())));
}

void lower_pack(Op& op) {
  require(op.integer("values_count") == op.input_count(), "values_count is {}, but there are {} inputs",
          op.integer("values_count"), op.input_count());
  const Dim axis = resolve_axis(op.integer("axis"), op.input().rank() + 1);
  Values parts;
  for (Dim k = 0; k < op.input_count(); ++k) {
    op.input_of_shape(k, op.input().shape());
    parts.push_back(insert_axis(input_in_output_units(op, k), axis));
  }
  op.set_output(concat(parts, axis));
}

void lower_unpack(Op& op) {
  const Value x = input_in_output_units(op);
  const Dim axis = resolve_axis(op.integer("axis"), x.rank());
  require(op.integer("num") == x.dim(axis), "num is {}, expected the extent of axis {} of {}", op.integer("num"), axis,
          x.shape());
  check_output_count(op, "num");
  for (Dim k = 0; k < op.output_count(); ++k) op.set_output(remove_axes(slice(x, axis, k, 1), {axis}), k);
}

// (axis, x)
void lower_split(Op& op) {
  const Value x = op.input_like_output(1);
  const Dim axis = resolve_axis(op.input_integer(0), x.rank());
  check_output_count(op, "num_splits");
  const Dim count = op.output_count();
  require(x.dim(axis) % count == 0, "axis {} of {} does not split into {} equal parts", axis, x.shape(), count);
  set_outputs(op, split(x, axis, Dims(count, x.dim(axis) / count)));
}

// (x, sizes, axis). A size of -1 takes what the others leave.
void lower_split_v(Op& op) {
  const Value x = op.input_like_output();
  const Dim axis = resolve_axis(op.input_integer(2), x.rank());
  check_output_count(op, "num_splits");
  Dims sizes = input_vector(op, 1, op.output_count());
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    Dim others = 1;
    for (const Dim size : sizes) others = checked_add(others, size);
    if (0 <= others && others <= x.dim(axis)) *open = x.dim(axis) - others;
  }
  require(std::ranges::min(sizes) >= 0, "the sizes are {}, expected parts of the {} of axis {}", op.input_integers(1),
          x.dim(axis), axis);
  set_outputs(op, split(x, axis, sizes));
}

// An input of [axes, 2] amounts: before and after each axis.
ops::Pad input_margins(const Op& op, Dim index, Dim axes) {
  op.input_of_shape(index, {axes, 2});
  const Dims amounts = op.input_integers(index);
  require(std::ranges::all_of(amounts, [](Dim amount) { return amount >= 0; }),
          "\"{}\" holds {}, expected no negative amount", op.input_tensor(index).name, amounts);
  ops::Pad margins;
  for (Dim axis = 0; axis < axes; ++axis) {
    margins.before.push_back(amounts[2 * axis]);
    margins.after.push_back(amounts[2 * axis + 1]);
  }
  return margins;
}

// What stands for a real 0 in the output. Absent if that is a stored 0.
Value output_zero(const Op& op) {
  const bool has_zero_point = is_one_of(op.output_type(), {int8, uint8, int16}) && op.output_tensor().is_quantized();
  return has_zero_point ? scalar_like(op.input(), static_cast<double>(op.output_tensor().zero_point())) : Value();
}

// (x, paddings, value?)
void lower_pad(Op& op) {
  const Value x = op.input_like_output();
  if (op.optional_input(2) && is_one_of(x.type(), {int8, uint8, int16})) op.check_quantized_like_output(2);
  const Value fill = op.optional_input(2) ? op.input_like_output(2) : output_zero(op);
  op.set_output(emit(input_margins(op, 1, x.rank()), {x, fill}));
}

void lower_mirror_pad(Op& op) {
  const Value x = input_in_output_units(op);
  ops::Pad pad = input_margins(op, 1, x.rank());
  pad.mode = op.integer("mode") == 0 ? ops::Pad::reflect : ops::Pad::symmetric;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    const Dim most = std::max<Dim>(x.dim(axis) - (pad.mode == ops::Pad::reflect ? 1 : 0), 0);
    require(std::max(pad.before[axis], pad.after[axis]) <= most,
            "axis {} of {} is padded by {} and {}, expected at most {}", axis, x.shape(), pad.before[axis],
            pad.after[axis], most);
  }
  op.set_output(emit(pad, {x, Value()}));
}

// (x, dilations, value): puts dilation - 1 copies of the value between neighbours.
void lower_dilate(Op& op) {
  Value y = op.input_like_output();
  const Dims dilations = input_vector(op, 1, y.rank());
  for (Dim axis = 0; axis < y.rank(); ++axis) {
    require(dilations[axis] >= 1, "the dilations are {}, expected 1 or more", dilations);
    if (dilations[axis] == 1 || y.dim(axis) == 0) continue;
    ops::Pad gaps{Dims(y.rank() + 1, 0), Dims(y.rank() + 1, 0)};
    gaps.after[axis + 1] = dilations[axis] - 1;
    Shape shape = y.shape();
    shape[axis] = checked_multiply(shape[axis], dilations[axis]);
    const Value spread = reshape(emit(gaps, {insert_axis(y, axis + 1), op.input_like_output(2)}), shape);
    y = slice(spread, axis, 0, shape[axis] - gaps.after[axis + 1]);
  }
  op.set_output(y);
}

// (x, begin, size). A size of -1 reaches the end.
void lower_slice(Op& op) {
  const Value x = op.input_like_output();
  ops::Slice part{input_vector(op, 1, x.rank()), Dims(x.rank(), 1), input_vector(op, 2, x.rank())};
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    require(0 <= part.start[axis] && part.start[axis] <= x.dim(axis), "the slice begins at {}, outside shape {}",
            part.start, x.shape());
    if (part.shape[axis] == -1) part.shape[axis] = x.dim(axis) - part.start[axis];
  }
  op.set_output(emit(part, {x}));
}

// (x, begin, end, strides): NumPy's x[begin:end:stride, ...], where bit k of each mask speaks of entry k.
void lower_strided_slice(Op& op) {
  const Value x = op.input_like_output();
  const Dim entries = op.input_of_rank(1, 1).size();
  const Dims begin = input_vector(op, 1, entries);
  const Dims end = input_vector(op, 2, entries);
  const Dims strides = input_vector(op, 3, entries);
  const auto has_bit = [&](std::string_view mask, Dim k) { return k < 32 && (op.integer(mask) >> k) % 2 != 0; };

  Dim ellipses = 0;
  Dim axes_named = 0;
  for (Dim k = 0; k < entries; ++k) {
    ellipses += has_bit("ellipsis_mask", k) ? 1 : 0;
    axes_named += has_bit("ellipsis_mask", k) || has_bit("new_axis_mask", k) ? 0 : 1;
  }
  require(ellipses <= 1, "ellipsis_mask has {} bits set, expected at most 1", ellipses);
  require(axes_named <= x.rank(), "it slices {} axes of {}", axes_named, x.shape());

  ops::Slice part{Dims(x.rank(), 0), Dims(x.rank(), 1), x.shape()};
  Shape result;
  Dim axis = 0;
  const auto keep_whole_axes = [&](Dim count) {
    for (; count > 0; --count) result.push_back(x.dim(axis++));
  };
  for (Dim k = 0; k < entries; ++k) {
    if (has_bit("ellipsis_mask", k)) {
      keep_whole_axes(x.rank() - axes_named);
      continue;
    }
    if (has_bit("new_axis_mask", k)) {
      result.push_back(1);
      continue;
    }
    const Dim extent = x.dim(axis);
    const Dim stride = std::max<Dim>(strides[k], -INT64_MAX);
    require(stride != 0, "the strides are {}, expected no 0", strides);
    // A backward slice runs from the last element to just before the first.
    const Dim first = stride > 0 ? 0 : extent - 1;
    const Dim past = stride > 0 ? extent : -1;
    const auto place = [&](Dim index) {
      return std::clamp(index < 0 ? index + extent : index, std::min(first, past), std::max(first, past));
    };
    const Dim start = has_bit("begin_mask", k) ? first : place(begin[k]);
    part.start[axis] = start;
    if (has_bit("shrink_axis_mask", k)) {
      require(0 <= start && start < extent, "it takes index {} of axis {} of {}", begin[k], axis, x.shape());
      part.shape[axis] = 1;
    } else {
      const Dim stop = has_bit("end_mask", k) ? past : place(checked_add(end[k], op.flag("offset") ? start : 0));
      const Dim distance = stride > 0 ? stop - start : start - stop;
      part.step[axis] = stride;
      part.shape[axis] = distance > 0 ? (distance - 1) / std::abs(stride) + 1 : 0;
      result.push_back(part.shape[axis]);
    }
    ++axis;
  }
  keep_whole_axes(x.rank() - axis);
  op.set_output(reshape(emit(part, {x}), result));
}

void lower_transpose(Op& op) {
  const Value x = op.input_like_output();
  Dims permutation = input_vector(op, 1, x.rank());
  for (Dim& axis : permutation) axis = resolve_axis(axis, x.rank());
  op.set_output(transpose(x, permutation));
}

void lower_tile(Op& op) {
  const Value x = op.input_like_output();
  op.set_output(emit(ops::Tile{input_vector(op, 1, x.rank())}, {x}));
}

void lower_reverse(Op& op) {
  const Value x = op.input_like_output();
  const Dims axes = op.input_axes(1, x.rank());
  require(std::ssize(axes) == op.input(1).size(), "the axes are {}, expected distinct axes of {}", op.input_integers(1),
          x.shape());
  op.set_output(reverse(x, axes));
}

// (x, lengths): for each index b of batch_dim, the first lengths[b] elements along seq_dim are reversed.
void lower_reverse_sequence(Op& op) {
  const Value x = op.input_like_output();
  const Dim sequence = op.integer_from("seq_dim", 0);
  const Dim batch = op.integer_from("batch_dim", 0);
  require(sequence != batch && std::max(sequence, batch) < x.rank(),
          "seq_dim is {} and batch_dim {}, expected two axes of {}", sequence, batch, x.shape());
  op.input_of_shape(1, {x.dim(batch)});
  const Value given = cast(op.input_of_type(1, {int32, int64}), int64);
  check_range(given, "a length", 0, static_cast<double>(x.dim(sequence)), Verdict::invalid);
  const Value lengths = along_axis(given, batch, x.rank());
  const Value i = along_axis(counting(x.builder(), x.dim(sequence)), sequence, x.rank());
  const Value source = select(compare(ops::Compare::less, i, lengths), lengths - 1 - i, i);
  op.set_output(emit(ops::GatherElements{sequence}, {x, broadcast(source, x.shape())}));
}

void lower_depth_to_space(Op& op) { op.set_output(depth_to_space(op.input_like_output(), op.integer("block_size"))); }
void lower_space_to_depth(Op& op) { op.set_output(space_to_depth(op.input_like_output(), op.integer("block_size"))); }

// The operands of the batch-space pair, as those of an image: [N, H, C] has a width of 1.
struct BlockedImage {
  explicit BlockedImage(const Op& op) : x(input_in_output_units(op)), has_width(x.rank() == 4) {
    require(x.rank() == 3 || x.rank() == 4, "the input has shape {}, expected rank 3 or 4", x.shape());
    block = input_vector(op, 1, x.rank() - 2);
    require(std::ranges::min(block) >= 1, "the block is {}, expected extents of 1 or more", block);
    const ops::Pad spatial = input_margins(op, 2, x.rank() - 2);
    std::ranges::copy(spatial.before, margins.before.begin() + 1);
    std::ranges::copy(spatial.after, margins.after.begin() + 1);
    block.resize(2, 1);
    if (!has_width) x = insert_axis(x, 2);
  }

  Value in_given_rank(Value image) const { return has_width ? image : remove_axes(image, {2}); }

  Value x;
  bool has_width;
  Dims block;
  ops::Pad margins{Dims(4, 0), Dims(4, 0)};
};

// (x, block, paddings)
void lower_space_to_batch(Op& op) {
  const BlockedImage image(op);
  const Dims& block = image.block;
  const Value x = emit(image.margins, {image.x, output_zero(op)});
  require(x.dim(1) % block[0] == 0 && x.dim(2) % block[1] == 0,
          "the padded image is {} by {}, expected multiples of the block, {}", x.dim(1), x.dim(2), block);
  const Dim rows = x.dim(1) / block[0];
  const Dim columns = x.dim(2) / block[1];
  const Value cells =
      transpose(reshape(x, {x.dim(0), rows, block[0], columns, block[1], x.dim(3)}), {2, 4, 0, 1, 3, 5});
  op.set_output(image.in_given_rank(reshape(cells, {element_count(cells.shape(), 0, 3), rows, columns, x.dim(3)})));
}

// (x, block, crops)
void lower_batch_to_space(Op& op) {
  const BlockedImage image(op);
  const Dims& block = image.block;
  const Value x = image.x;
  require(x.dim(0) % element_count(block) == 0, "the batch is {}, expected a multiple of the area of the block, {}",
          x.dim(0), block);
  const Dim batch = x.dim(0) / element_count(block);
  const Value cells =
      transpose(reshape(x, {block[0], block[1], batch, x.dim(1), x.dim(2), x.dim(3)}), {2, 3, 0, 4, 1, 5});
  Value y = reshape(cells, {batch, element_count(cells.shape(), 1, 3), element_count(cells.shape(), 3, 5), x.dim(3)});
  for (const Dim axis : {1, 2}) {
    const Dim cropped = checked_add(image.margins.before[axis], image.margins.after[axis]);
    require(cropped <= y.dim(axis), "it crops {} from axis {} of {}", cropped, axis, y.shape());
    y = slice(y, axis, image.margins.before[axis], y.dim(axis) - cropped);
  }
  op.set_output(image.in_given_rank(y));
}

// `matrices` with their diagonals replaced. It broadcasts, and `diagonals` has one entry for each row.
Value with_diagonals(Value matrices, Value diagonals, Dim columns) {
  Builder& builder = diagonals.builder();
  const Value row = insert_axis(counting(builder, diagonals.dim(-1)), 1);
  return select(compare(ops::Compare::equal, row, counting(builder, columns)), insert_axis(diagonals, diagonals.rank()),
                matrices);
}

void lower_matrix_diag(Op& op) {
  const Value x = op.input_like_output();
  op.set_output(with_diagonals(scalar_like(x, 0), x, x.dim(-1)));
}

void lower_matrix_set_diag(Op& op) {
  const Value x = op.input_like_output();
  const Dim length = std::min(x.dim(-2), x.dim(-1));
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  shape.back() = length;
  op.input_of_shape(1, shape);
  ops::Pad to_all_rows{Dims(shape.size(), 0), Dims(shape.size(), 0)};
  to_all_rows.after.back() = x.dim(-2) - length;
  op.set_output(with_diagonals(x, emit(to_all_rows, {op.input_like_output(1), Value()}), x.dim(-1)));
}

// The loader has made every sparse constant dense.
void lower_densify(Op& op) { op.set_output(op.input_like_output()); }

}  // namespace

Rows movement_rows() {
  constexpr Count kSome{1, Count::kAny};
  return {
      {"BATCH_TO_SPACE_ND", 3, 1, lower_batch_to_space},
      {"CONCATENATION", kSome, 1, lower_concatenation, "ConcatenationOptions"},
      {"DENSIFY", 1, 1, lower_densify},
      {"DEPTH_TO_SPACE", 1, 1, lower_depth_to_space, "DepthToSpaceOptions"},
      {"DILATE", 3, 1, lower_dilate},
      {"MATRIX_DIAG", 1, 1, lower_matrix_diag},
      {"MATRIX_SET_DIAG", 2, 1, lower_matrix_set_diag},
      {"MIRROR_PAD", 2, 1, lower_mirror_pad, "MirrorPadOptions"},
      {"PACK", kSome, 1, lower_pack, "PackOptions"},
      {"PAD", {2, 3}, 1, lower_pad},
      {"PADV2", {2, 3}, 1, lower_pad},
      {"REVERSE_SEQUENCE", 2, 1, lower_reverse_sequence, "ReverseSequenceOptions"},
      {"REVERSE_V2", 2, 1, lower_reverse},
      {"SLICE", 3, 1, lower_slice},
      {"SPACE_TO_BATCH_ND", 3, 1, lower_space_to_batch},
      {"SPACE_TO_DEPTH", 1, 1, lower_space_to_depth, "SpaceToDepthOptions"},
      {"SPLIT", 2, kSome, lower_split, "SplitOptions"},
      {"SPLIT_V", 3, kSome, lower_split_v, "SplitVOptions"},
      {"STRIDED_SLICE", 4, 1, lower_strided_slice, "StridedSliceOptions"},
      {"TILE", 2, 1, lower_tile},
      {"TRANSPOSE", 2, 1, lower_transpose},
      {"UNPACK", 1, kSome, lower_unpack, "UnpackOptions"},
  };
}

}  // namespace qref::tflite
