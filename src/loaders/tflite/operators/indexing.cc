// Operators that read or write where another tensor's values say.
#include "ops/indexing.h"

#include <algorithm>
#include <cmath>

#include "loaders/tflite/op.h"
#include "ops/movement.h"
#include "recipes/rearrange.h"
#include "tensor/elements.h"
#include "tensor/float_format.h"

namespace qref::tflite {
namespace {

using enum ElementType;

Value input_indices(const Op& op, Dim index) { return op.input_of_type(index, {int16, int32, int64}); }

Value input_element(const Op& op, Dim index) {
  const Value value = op.input_like_output(index);
  require(value.size() == 1, "\"{}\" has shape {}, expected one element", op.input_tensor(index).name, value.shape());
  return reshape(value, {});
}

// (x, indices). The first batch_dims axes of the two go together.
void lower_gather(Op& op) {
  const Value x = op.input_like_output();
  const Value indices = input_indices(op, 1);
  const Dim axis = resolve_axis(op.integer("axis"), x.rank());
  const Dim batch_axes = op.integer("batch_dims") + (op.integer("batch_dims") < 0 ? indices.rank() : 0);
  require(0 <= batch_axes && batch_axes <= std::min(axis, indices.rank()) &&
              std::equal(x.shape().begin(), x.shape().begin() + batch_axes, indices.shape().begin()),
          "batch_dims is {}, expected a number of axes before axis {} that {} and the indices {} share",
          op.integer("batch_dims"), axis, x.shape(), indices.shape());
  if (batch_axes == 0) return op.set_output(emit(ops::Gather{axis}, {x, indices}));

  const Dim batch = element_count(x.shape(), 0, batch_axes);
  const Dim outer = element_count(x.shape(), batch_axes, axis);
  const Dim inner = element_count(x.shape(), axis + 1, x.rank());
  const Dim count = element_count(indices.shape(), batch_axes, indices.rank());
  const Value y =
      emit(ops::GatherElements{2}, {reshape(x, {batch, outer, x.dim(axis), inner}),
                                    broadcast(reshape(indices, {batch, 1, count, 1}), {batch, outer, count, inner})});
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin() + batch_axes, indices.shape().end());
  op.set_output(reshape(y, shape));
}

void lower_gather_nd(Op& op) { op.set_output(emit(ops::GatherNd{}, {op.input_like_output(), input_indices(op, 1)})); }

// The scale of each element of the `rows` that `ids` chose from the table, which broadcasts to them.
Value scales_of_rows(const Op& op, Value ids, Value rows) {
  const FileTensor& table = op.input_tensor(1);
  if (!table.blocks) {
    const Quantized weights = op.channel_quantized(1, 0);
    require(table.zero_points[0] == 0, "\"{}\" has the zero point {}, expected 0", table.name, table.zero_points[0]);
    return table.is_per_channel() ? along_axis(emit(ops::Gather{}, {weights.scale, ids}), 0, rows.rank())
                                  : weights.scale;
  }
  const Blocks& blocks = *table.blocks;
  if (blocks.zero_points) unsupported("the blocks of \"{}\" have zero points", table.name);
  const Shape shape = op.input_of_rank(1, 2).shape();
  require(shape[1] % blocks.size == 0 && is_float(blocks.scales.type()) &&
              blocks.scales.size() == shape[0] * (shape[1] / blocks.size),
          "the scales of \"{}\" are {}, expected a float for each block of {} in {}", table.name,
          spec_of(blocks.scales), blocks.size, shape);
  const Value scales = reshape(constant(ids, blocks.scales), {shape[0], shape[1] / blocks.size});
  return repeat_blocks(cast(emit(ops::Gather{}, {scales, ids}), float32), 1, blocks.size, shape[1]);
}

// (ids, table). An integer table gives floats as f32(q * s).
void lower_embedding_lookup(Op& op) {
  op.input_of_rank(0, 1);
  const Value ids = op.input_of_type(0, {int32});
  const Value table = op.input(1);
  require(table.rank() >= 2, "the table has shape {}, expected rank 2 or more", table.shape());
  Value rows = emit(ops::Gather{}, {table, ids});
  if (is_float(table.type()) || !is_float(op.output_type())) return op.set_output(rows);

  op.input_of_type(1, {int2, int4, int8, uint8});
  if (table.type() == uint8) rows = emit(ops::Bitcast{int8}, {rows});  // Old converters called signed bytes UINT8.
  op.set_output(cast(cast(rows, float32) * scales_of_rows(op, ids, rows), op.output_type()));
}

// (indices, updates, shape). Updates of one element add up.
void lower_scatter_nd(Op& op) {
  const Value updates = op.input_like_output(1);
  const Value zeros = broadcast(scalar_like(updates, 0), op.input_extents(2));
  op.set_output(emit(ops::ScatterNd{.update = ops::Update::add}, {zeros, input_indices(op, 0), updates}));
}

// (indices, shape, values, default). The last value for an element stays. LiteRT does not act on validate_indices.
void lower_sparse_to_dense(Op& op) {
  Value indices = input_indices(op, 0);
  if (indices.rank() < 2) indices = reshape(indices, {indices.size(), 1});
  const Shape shape = op.input_extents(1);
  require(indices.rank() == 2 && indices.dim(1) == std::ssize(shape),
          "the indices have shape {}, expected rows of coordinates in {}", op.input(0).shape(), shape);
  const Value values = broadcast(op.input_like_output(2), {indices.dim(0)});
  op.set_output(emit(ops::ScatterNd{}, {broadcast(input_element(op, 3), shape), indices, values}));
}

// (x, update, starts). Each start is clamped so that the update fits.
void lower_dynamic_update_slice(Op& op) {
  const Value x = op.input_like_output();
  op.input_of_rank(1, x.rank());
  const Value update = op.input_like_output(1);
  op.input_of_shape(2, {x.rank()});
  const Value starts = cast(input_indices(op, 2), int64);
  // The row-major position in x of each element of the update.
  Value positions = scalar(x, int64, 0);
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    const Dim room = x.dim(axis) - update.dim(axis);
    require(room >= 0, "the update has shape {}, expected one within {}", update.shape(), x.shape());
    const Value index =
        clamp(slice(starts, 0, axis, 1), 0, static_cast<double>(room)) + counting(x.builder(), update.dim(axis));
    positions = positions * static_cast<double>(x.dim(axis)) + along_axis(index, axis, x.rank());
  }
  const Value y = emit(ops::ScatterNd{}, {reshape(x, {x.size()}), insert_axis(positions, x.rank()), update});
  op.set_output(reshape(y, x.shape()));
}

// (indices, depth, on, off)
void lower_one_hot(Op& op) {
  const Value indices = cast(input_indices(op, 0), int64);
  const Dim depth = op.input_integer(1);
  require(depth >= 0, "the depth is {}, expected 0 or more", depth);
  const Dim axis = resolve_axis(op.integer_from("axis", -1), indices.rank() + 1);
  const Value classes = along_axis(counting(indices.builder(), depth), axis, indices.rank() + 1);
  op.set_output(select(compare(ops::Compare::equal, insert_axis(indices, axis), classes), input_element(op, 2),
                       input_element(op, 3)));
}

// What an empty segment holds.
double identity_of(ops::Update update, ElementType type) {
  if (update == ops::Update::add) return 0;
  if (update == ops::Update::multiply) return 1;
  if (is_float(type)) return update == ops::Update::maximum ? -largest_finite(type) : largest_finite(type);
  return static_cast<double>(update == ops::Update::maximum ? lowest(type) : highest(type));
}

// Combines the slices of the first input that the second gives the same id. Those with a negative id are skipped.
void combine_segments(const Op& op, ops::Update update, Dim count) {
  Value x = op.input_of_type(0, {float32, int32});
  const Value ids = cast(op.input_of_type(1, {int32}), int64);
  require(1 <= ids.rank() && ids.rank() <= x.rank() &&
              std::ranges::equal(ids.shape(), Shape(x.shape().begin(), x.shape().begin() + ids.rank())),
          "the segment ids have shape {}, expected the first extents of {}", ids.shape(), x.shape());
  require(0 <= count && count <= INT32_MAX, "there are {} segments, expected 0 to {}", count, INT32_MAX);
  check_range(ids, "a segment id", -HUGE_VAL, static_cast<double>(count - 1), Verdict::invalid);

  // An added first segment collects what is skipped.
  Shape shape(x.shape().begin() + ids.rank() - 1, x.shape().end());
  shape[0] = count + 1;
  const Value identity = scalar_like(x, identity_of(update, x.type()));
  if (update == ops::Update::maximum || update == ops::Update::minimum) {
    x = select(compare(ops::Compare::equal, x, x), x, identity);  // These two pass over a NaN.
  }
  const Value empty = broadcast(identity, shape);
  const Value targets = insert_axis(clamp(ids + 1, 0, static_cast<double>(count)), ids.rank());
  op.set_output(slice(emit(ops::ScatterNd{.update = update}, {empty, targets, x}), 0, 1, count));
}

// (x, ids, number of segments)
template <ops::Update kUpdate>
void lower_unsorted_segments(Op& op) {
  combine_segments(op, kUpdate, op.input_integer(2));
}

void lower_segment_sum(Op& op) {
  op.input_of_rank(1, 1);
  Dim last = -1;
  for (const Dim id : op.input_integers(1)) {
    require(id >= 0 && (id == last || id == last + 1),
            "segment id {} follows {}, expected ids that count up from 0 without a gap", id, last);
    last = id;
  }
  combine_segments(op, ops::Update::add, last + 1);
}

void lower_select_v2(Op& op) { op.set_output(select(op.input(0), op.input_like_output(1), op.input_like_output(2))); }

// Nothing broadcasts but the condition: as a scalar, or as a vector along axis 0.
void lower_select(Op& op) {
  Value condition = op.input(0);
  const Value a = op.input_like_output(1);
  const Value b = op.input_like_output(2);
  if (condition.size() == 1 && a.size() == 1 && b.size() == 1) {
    return op.set_output(select(reshape(condition, {}), a, reshape(b, {})));
  }
  op.input_of_shape(2, a.shape());
  if (condition.rank() == 1 && a.rank() > 1) {
    condition = along_axis(op.input_of_shape(0, {a.dim(0)}), 0, a.rank());
  } else if (condition.rank() > 0) {
    op.input_of_shape(0, a.shape());
  }
  op.set_output(select(condition, a, b));
}

// The coordinates of each element that is not 0.
void lower_where(Op& op) { op.set_output(transpose(op.lowering().evaluate(ops::NonZero{}, {op.input()})[0], {1, 0})); }

}  // namespace

Rows indexing_rows() {
  using enum ops::Update;
  return {
      {"DYNAMIC_UPDATE_SLICE", 3, 1, lower_dynamic_update_slice},
      {"EMBEDDING_LOOKUP", 2, 1, lower_embedding_lookup},
      {"GATHER", 2, 1, lower_gather, "GatherOptions"},
      {"GATHER_ND", 2, 1, lower_gather_nd},
      {"ONE_HOT", 4, 1, lower_one_hot, "OneHotOptions"},
      {"SCATTER_ND", 3, 1, lower_scatter_nd},
      {"SEGMENT_SUM", 2, 1, lower_segment_sum},
      {"SELECT", 3, 1, lower_select},
      {"SELECT_V2", 3, 1, lower_select_v2},
      {"SPARSE_TO_DENSE", 4, 1, lower_sparse_to_dense, "SparseToDenseOptions"},
      {"UNSORTED_SEGMENT_MAX", 3, 1, lower_unsorted_segments<maximum>},
      {"UNSORTED_SEGMENT_MIN", 3, 1, lower_unsorted_segments<minimum>},
      {"UNSORTED_SEGMENT_PROD", 3, 1, lower_unsorted_segments<multiply>},
      {"UNSORTED_SEGMENT_SUM", 3, 1, lower_unsorted_segments<add>},
      {"WHERE", 1, 1, lower_where},
  };
}

}  // namespace qref::tflite
