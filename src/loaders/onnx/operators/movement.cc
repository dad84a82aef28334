// Operators that rearrange, repeat, cut and pad.
#include "ops/movement.h"

#include <algorithm>

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "recipes/rearrange.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

void require_entries(std::string_view role, const Dims& list, std::size_t count) {
  require(list.size() == count, "{} has {} entries, expected {}", role, list.size(), count);
}

void lower_transpose(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  Dims reversed = iota(x.rank());
  std::ranges::reverse(reversed);
  const Dims permutation = node.integers("perm", reversed);
  require(std::ranges::is_permutation(permutation, reversed), "perm is {}, expected each of the {} axes once",
          permutation, x.rank());
  op.set_output(0, transpose(x, permutation));
}

void expand(Lowering& op, const OnnxNode& /*node*/) {
  const Value x = op.input(0);
  op.set_output(0, broadcast(x, broadcast_shapes(x.shape(), known_list("shape", op.input(1)))));
}

void tile(Lowering& op, const OnnxNode& /*node*/) {
  const Value x = op.input(0);
  const Value repeats = op.input(1);
  require(repeats.shape() == Shape{x.rank()}, "repeats has shape {}, expected [{}]: one entry per input axis",
          repeats.shape(), x.rank());
  op.set_output(0, emit(ops::Tile{known_integers(repeats)}, {x}));
}

void tile_one_axis(Lowering& op, const OnnxNode& /*node*/) {
  const Value x = op.input(0);
  Dims multiples(x.rank(), 1);
  const Dim axis = resolve_axis(known_integer(cast(op.input(2), ElementType::int64)), x.rank());
  multiples[axis] = known_integer(cast(op.input(1), ElementType::int64));
  op.set_output(0, emit(ops::Tile{multiples}, {x}));
}

void lower_concat(Lowering& op, const OnnxNode& node) {
  Values parts;
  for (Dim i = 0; i < op.input_count(); ++i) parts.push_back(op.input(i));
  op.set_output(0, concat(parts, resolve_axis(node.integer("axis", 1), parts[0].rank())));
}

Dims split_extents(const Lowering& op, const OnnxNode& node, Dim extent) {
  const Dim count = op.output_count();
  const Value given = op.optional_input(1);
  if (node.opset >= 18) {
    require(node.has("num_outputs") != static_cast<bool>(given), "it needs exactly one of split and num_outputs");
  }
  if (given) return known_list("split", cast(given, ElementType::int64));
  if (node.has("split")) return node.integers("split");
  require(node.integer("num_outputs", count) == count, "num_outputs is {}, but it has {} outputs",
          node.integer("num_outputs", count), count);
  // From opset 18 the last part may be smaller.
  const bool even = extent % count == 0;
  Dims extents(count, extent / count + (even ? 0 : 1));
  extents.back() = extent - checked_multiply(extents[0], count - 1);
  require(even || (node.opset >= 18 && extents.back() >= 0), "an extent of {} does not split into {} parts", extent,
          count);
  return extents;
}

void lower_split(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Dim axis = resolve_axis(node.integer("axis", 0), x.rank());
  const Dims extents = split_extents(op, node, x.dim(axis));
  require_entries("split", extents, op.output_count());
  const Values parts = split(x, axis, extents);
  for (Dim i = 0; i < op.output_count(); ++i) op.set_output(i, parts[i]);
}

// Negative bounds count from the end. Both are then clamped to the axis, or to just before it when stepping back.
void slice_axis(ops::Slice& cut, Dim axis, Dim start, Dim end, Dim step) {
  require(step != 0, "the step of axis {} is 0", axis);
  const Dim extent = cut.shape[axis];
  if (extent == 0) return;
  const Dim highest = step > 0 ? extent : extent - 1;
  start = std::clamp<Dim>(start < 0 ? start + extent : start, 0, highest);
  end = std::clamp<Dim>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, highest);
  const Dim direction = step > 0 ? 1 : -1;
  const Dim count = (end - start) * direction > 0 ? (end - start - direction) / step + 1 : 0;
  cut.start[axis] = count > 0 ? start : 0;
  cut.step[axis] = count > 1 ? step : 1;
  cut.shape[axis] = count;
}

void lower_slice(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Dims starts = list_parameter(op, node, "starts", 1).value_or(Dims{});
  const Dims ends = list_parameter(op, node, "ends", 2).value_or(Dims{});
  const Dims axes = resolve_axes(list_parameter(op, node, "axes", 3).value_or(iota(std::ssize(starts))), x.rank());
  const Dims steps = list_parameter(op, node, "steps", 4).value_or(Dims(starts.size(), 1));
  require_entries("ends", ends, starts.size());
  require_entries("axes", axes, starts.size());
  require_entries("steps", steps, starts.size());
  ops::Slice cut{Dims(x.rank(), 0), Dims(x.rank(), 1), x.shape()};
  for (std::size_t i = 0; i < axes.size(); ++i) slice_axis(cut, axes[i], starts[i], ends[i], steps[i]);
  op.set_output(0, emit(cut, {x}));
}

ops::Pad::Mode pad_mode(const std::string& name) {
  if (name == "reflect") return ops::Pad::reflect;
  if (name == "edge") return ops::Pad::edge;
  return name == "wrap" ? ops::Pad::wrap : ops::Pad::constant;
}

void pad(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Dims pads = list_parameter(op, node, node.opset == 1 ? "paddings" : "pads", 1).value_or(Dims{});
  const Dims axes = resolve_axes(list_parameter(op, node, "axes", 3).value_or(iota(x.rank())), x.rank());
  require_entries("pads", pads, 2 * axes.size());
  ops::Pad padding{Dims(x.rank(), 0), Dims(x.rank(), 0), pad_mode(node.string("mode"))};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    padding.before[axes[i]] = pads[i];
    padding.after[axes[i]] = pads[axes.size() + i];
  }
  const Value fill =
      node.has("value") ? scalar_like(x, node.real("value")) : as_scalar("constant_value", op.optional_input(2));
  op.set_output(0, emit(padding, {x, fill}));
}

// An odd element is added or removed at the end.
void center_crop_pad(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Dims extents = known_list("shape", op.input(1));
  const Dims axes = resolve_axes(node.integers("axes", iota(x.rank())), x.rank());
  require_entries("shape", extents, axes.size());
  ops::Pad padding{Dims(x.rank(), 0), Dims(x.rank(), 0)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require(extents[i] >= 0, "shape is {}, expected no negative extent", extents);
    const Dim growth = extents[i] - x.dim(axes[i]);
    padding.before[axes[i]] = growth / 2;
    padding.after[axes[i]] = growth - growth / 2;
  }
  op.set_output(0, emit(padding, {x, {}}));
}

Dim block_size(const OnnxNode& node, Value x) {
  require_rank("the input", x, 4);
  const Dim block = node.integer("blocksize");
  require(block >= 1, "blocksize is {}, expected 1 or more", block);
  return block;
}

void lower_depth_to_space(Lowering& op, const OnnxNode& node) {
  Value x = op.input(0);
  const Dim block = block_size(node, x);
  const Dim cells = checked_multiply(block, block);
  require(x.dim(1) % cells == 0, "the input has {} channels, expected a multiple of {}", x.dim(1), cells);
  if (node.string("mode") == "CRD") {
    // The channels run through (depth, row, column), and not (row, column, depth).
    const Value by_depth = reshape(x, {x.dim(0), x.dim(1) / cells, cells, x.dim(2), x.dim(3)});
    x = reshape(move_axis(by_depth, 1, 2), x.shape());
  }
  op.set_output(0, to_channels_first(depth_to_space(to_channels_last(x), block)));
}

void lower_space_to_depth(Lowering& op, const OnnxNode& node) {
  const Dim block = block_size(node, op.input(0));
  Value y = to_channels_first(space_to_depth(to_channels_last(op.input(0)), block));
  if (node.string("mode") == "CRD") {
    // The channels run through (depth, row, column), and not (row, column, depth).
    const Value by_cell =
        reshape(y, {y.dim(0), checked_multiply(block, block), op.input(0).dim(1), y.dim(2), y.dim(3)});
    y = reshape(move_axis(by_cell, 1, 2), y.shape());
  }
  op.set_output(0, y);
}

void trilu(Lowering& op, const OnnxNode& node) {
  require_rank_from("the input", op.input(0), 2);
  const Value k = as_scalar("k", op.optional_input(1));
  op.set_output(0, triangle(op.input(0), node.flag("upper", true), k ? known_integer(k) : 0));
}

constexpr OperatorRow kRows[] = {
    {"Transpose", "data:T -> transposed:T", "perm:ints", "T=common|any@21", lower_transpose},
    {"Expand@8", "input:T shape:int64 -> output:T", "", "T=common", expand},
    {"Tile@1-5", "input:T tiles:T axis:T -> output:T", "", "T=floats", tile_one_axis},
    {"Tile@6", "input:T repeats:int64 -> output:T", "", "T=common", tile},
    {"Concat", "inputs:T* -> result:T", "axis@1-3:int axis@4:int!", "T=floats|common@4", lower_concat},
    {"Split", "input:T split@1-1:T? split@13:int64? -> outputs:T*", "axis:int split@1-12:ints num_outputs@18:int",
     "T=floats|common@2", lower_split},
    {"Slice", "data:T starts@10:I ends@10:I axes@10:I? steps@10:I? -> output:T",
     "starts@1-9:ints! ends@1-9:ints! axes@1-9:ints", "T=common I=index", lower_slice},
    {"Pad", "data:T pads@11:int64 constant_value@11:T? axes@18:index? -> output:T",
     "paddings@1-1:ints! pads@2-10:ints! value@1-10:float mode:constant|reflect|edge|wrap@19",
     "T=floats|integers@11|common@13|any@21", pad},
    {"CenterCropPad@18", "input_data:T shape:index -> output_data:T", "axes:ints", "T=common", center_crop_pad},
    {"DepthToSpace", "input:T -> output:T", "blocksize:int! mode@11:DCR|CRD", "T=common", lower_depth_to_space},
    {"SpaceToDepth", "input:T -> output:T", "blocksize:int! mode@28:DCR|CRD", "T=common", lower_space_to_depth},
    {"Trilu@14", "input:T k:int64? -> output:T", "upper:int", "T=common", trilu},
};

}  // namespace

OperatorRows movement_operators() { return kRows; }

}  // namespace qref::onnx
