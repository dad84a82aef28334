// Constants, and the operators that move elements.
#include <algorithm>

#include "loaders/tosa/op.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "tensor/elements.h"

namespace qref::tosa {
namespace {

constexpr ops::IndexRule kInRange{.verdict = Verdict::unpredictable};

void lower_const(Op& op) { op.set_output(op.lowering().constant(op.constant_value())); }

void lower_identity(Op& op) { op.set_output(op.input()); }

void lower_dim(Op& op) {
  const Value x = op.input();
  op.set_output(op.lowering().constant(tensor_of_integers(kShapeType, {}, {x.dim(op.axis(x.rank()))})));
}

void lower_concat(Op& op) {
  Values parts = op.lowering().inputs();
  const Dim rank = op.input().rank();
  require(rank >= 1 || op.version() == Version::v0_80, "the inputs have rank 0, expected 1 or more");
  require(rank <= 1 || op.input().type() != kShapeType, "shapes must have rank 0 or 1, but have rank {}", rank);
  for (Value& part : parts) {
    require(part.rank() == rank, "the inputs have shapes {} and {}, but their ranks must be equal", op.input().shape(),
            part.shape());
    if (rank == 0) part = reshape(part, {1});
  }
  op.set_output(concat(parts, op.axis(parts[0].rank())));
}

void lower_pad(Op& op) {
  const Value x = op.input();
  const Dims padding = op.integers("padding", 2 * x.rank());
  ops::Pad pad;
  Shape shape;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    pad.before.push_back(padding[2 * axis]);
    pad.after.push_back(padding[2 * axis + 1]);
    require(pad.before[axis] >= 0 && pad.after[axis] >= 0, "padding is {}, but may not be negative", padding);
    shape.push_back(checked_add(x.dim(axis), checked_add(pad.before[axis], pad.after[axis])));
  }
  op.check_output_shape(shape);
  op.set_output(emit(std::move(pad), {x, op.element("pad_const")}));
}

void lower_reshape(Op& op) {
  const Value x = op.input();
  const Shape given = op.integers("shape");
  Shape shape = given;
  const auto inferred = std::find(shape.begin(), shape.end(), -1);
  if (inferred != shape.end()) *inferred = 1;
  Dim remaining = x.size();
  for (const Dim extent : shape) {
    require(extent >= 1, "the new shape is {}, but its extents must be positive, apart from one -1", given);
    remaining = remaining % extent == 0 ? remaining / extent : 0;
  }
  require(inferred != shape.end() ? remaining >= 1 : remaining == 1,
          "the new shape {} cannot hold the {} elements of {}", given, x.size(), x.shape());
  if (inferred != shape.end()) *inferred = remaining;
  op.set_output(reshape(x, shape));
}

void lower_reverse(Op& op) { op.set_output(reverse(op.input(), {op.axis(op.input().rank())})); }

void lower_slice(Op& op) {
  const Value x = op.input();
  const Dims start = op.integers("start", x.rank());
  const Dims size = op.integers("size", x.rank());
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    require(start[axis] >= 0 && size[axis] >= 1 && size[axis] <= x.dim(axis) - start[axis],
            "start {} and size {} must select at least one element, inside the shape {}", start, size, x.shape());
  }
  op.set_output(emit(ops::Slice{.start = start, .step = Dims(x.rank(), 1), .shape = size}, {x}));
}

void lower_tile(Op& op) {
  const Value x = op.input();
  const Dims multiples = op.integers("multiples", x.rank());
  Shape shape;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    require(multiples[axis] >= 1, "multiples is {}, but each must be at least 1", multiples);
    shape.push_back(checked_multiply(x.dim(axis), multiples[axis]));
  }
  op.check_output_shape(shape);
  op.set_output(emit(ops::Tile{multiples}, {x}));
}

void lower_transpose(Op& op) {
  const Value x = op.input();
  const Dims perms = op.integers("perms", x.rank());
  require(std::is_permutation(perms.begin(), perms.end(), iota(x.rank()).begin()),
          "perms is {}, but must name each of the {} axes once", perms, x.rank());
  op.set_output(transpose(x, perms));
}

// output[n, w, c] = values[n, indices[n, w], c]
void lower_gather(Op& op) {
  const Value values = op.input(0);
  const Value indices = op.input(1);
  require(indices.dim(0) == values.dim(0), "values {} and indices {} must be [N, K, C] and [N, W]", values.shape(),
          indices.shape());
  op.set_output(emit(ops::GatherNd{.batch_axes = 1, .rule = kInRange}, {values, insert_axis(indices, 2)}));
}

// values_out = values_in, and then values_out[n, indices[n, w], c] = input[n, w, c]
void lower_scatter(Op& op) {
  const Value values = op.input(0);
  const Value indices = op.input(1);
  const Value input = op.input(2);
  require(indices.dim(0) == values.dim(0) && input.shape() == Shape{values.dim(0), indices.dim(1), values.dim(2)},
          "values_in {}, indices {} and input {} must be [N, K, C], [N, W] and [N, W, C]", values.shape(),
          indices.shape(), input.shape());
  op.set_output(emit(ops::ScatterElements{.axis = 1, .rule = kInRange, .update = ops::Update::replace_once},
                     {values, broadcast(insert_axis(indices, 2), input.shape()), input}));
}

}  // namespace

Signatures layout_operators() {
  const std::vector<Mode> data{{kData}};
  const std::vector<Mode> data_or_shapes{{kData}, {.input = kShape, .era = Era::before_1_0}};
  const std::vector<Mode> indexable{{kData & ~kBool}, {.input = kBool, .era = Era::draft}};
  const Operand indices = ranked(2, "indices", TypeOf::index);
  return {
      {"CONST", lower_const, {{kData | kInt4 | kInt48 | kUint8 | kUint16}, data_or_shapes[1]}, {}},
      {"CONST_SHAPE", lower_const, {{kShape}}, {}},
      {"IDENTITY", lower_identity, {{kData}, {.input = kInt4 | kInt48, .era = Era::from_1_0}}},

      {.name = "CONCAT", .lower = lower_concat, .modes = data_or_shapes, .repeats = true},
      {"DIM", lower_dim, {{kData, kShape}}, {kArray}},
      {"PAD", lower_pad, data, {kArray}, {{"padding", TypeOf::shape}, {"pad_const"}}},
      {"RESHAPE", lower_reshape, data, {{"input"}}, {{"shape", TypeOf::shape}}},
      {"REVERSE", lower_reverse, data_or_shapes, {kArray}},
      {"SLICE", lower_slice, data, {kArray}, {{"start", TypeOf::shape}, {"size", TypeOf::shape}}},
      {"TILE", lower_tile, data, {kArray}, {{"multiples", TypeOf::shape}}},
      {"TRANSPOSE", lower_transpose, data, {kArray}},

      {"GATHER", lower_gather, indexable, {ranked(3, "values"), indices}},
      {"SCATTER", lower_scatter, indexable, {ranked(3, "values_in"), indices, ranked(3, "input")}},
  };
}

}  // namespace qref::tosa
