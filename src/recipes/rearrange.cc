#include "recipes/rearrange.h"

#include "graph/expressions.h"
#include "ops/remarks.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

void check_blocks(Value x, Dim block) {
  require(x.rank() == 4, "the input has shape {}, expected rank 4", x.shape());
  require(block >= 1, "the block size is {}, expected at least 1", block);
}

}  // namespace

Value counting(Builder& builder, Dim count) {
  check_limits({ElementType::int64, {count}}, builder.limits());
  return builder.constant(tensor_of_integers(ElementType::int64, {count}, iota(count)));
}

Value to_channels_last(Value x) { return move_axis(x, 1, x.rank() - 1); }
Value to_channels_first(Value x) { return move_axis(x, x.rank() - 1, 1); }

Values split(Value x, Dim axis, const Dims& extents) {
  Dim total = 0;
  for (const Dim extent : extents) total = checked_add(total, extent);
  require(total == x.dim(axis), "the parts {} add up to {}, expected the {} of axis {}", extents, total, x.dim(axis),
          axis);
  Values parts;
  Dim start = 0;
  for (const Dim extent : extents) {
    parts.push_back(slice(x, axis, start, extent));
    start += extent;
  }
  return parts;
}

Value depth_to_space(Value x, Dim block) {
  check_blocks(x, block);
  const Dim area = checked_multiply(block, block);
  require(x.dim(3) % area == 0, "there are {} channels, expected a multiple of {} * {}", x.dim(3), block, block);
  const Dim depth = x.dim(3) / area;
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), x.dim(2), block, block, depth});
  return reshape(transpose(blocks, {0, 1, 3, 2, 4, 5}), {x.dim(0), x.dim(1) * block, x.dim(2) * block, depth});
}

Value space_to_depth(Value x, Dim block) {
  check_blocks(x, block);
  require(x.dim(1) % block == 0 && x.dim(2) % block == 0,
          "the image is {} by {}, expected multiples of the block size, {}", x.dim(1), x.dim(2), block);
  const Dim rows = x.dim(1) / block;
  const Dim columns = x.dim(2) / block;
  const Value blocks = reshape(x, {x.dim(0), rows, block, columns, block, x.dim(3)});
  return reshape(transpose(blocks, {0, 1, 3, 2, 4, 5}), {x.dim(0), rows, columns, block * block * x.dim(3)});
}

Value triangle(Value x, bool upper, Dim diagonal) {
  require(x.rank() >= 2, "the input has shape {}, expected rank 2 or more", x.shape());
  const Value offsets = counting(x.builder(), x.dim(-1)) - insert_axis(counting(x.builder(), x.dim(-2)), 1);
  const Value bound = constant(x, tensor_of_integers(ElementType::int64, {}, {diagonal}));
  return select(compare(upper ? ops::Compare::greater_equal : ops::Compare::less_equal, offsets, bound), x,
                scalar_like(x, 0));
}

Value repeat_blocks(Value parameter, Dim axis, Dim block, Dim extent) {
  if (parameter.dim(axis) == 1 || block == 1) return parameter;  // It broadcasts as it is.
  require(block >= 1, "the block size is {}, expected at least 1", block);
  check_limits({ElementType::int64, {extent}}, parameter.builder().limits());
  Dims entries = iota(extent);
  for (Dim& entry : entries) entry /= block;
  return take(parameter, axis, entries);
}

Value interpolate(Value x, Dim axis, const std::vector<InterpolationTerm>& terms) {
  Value total;
  for (const InterpolationTerm& term : terms) {
    const Value weights = constant(x, tensor_of_floats(x.type(), {std::ssize(term.weights)}, term.weights));
    const Value weighted = take(x, axis, term.indices) * along_axis(weights, axis, x.rank());
    total = total ? total + weighted : weighted;
  }
  if (!is_float(x.type())) return total;
  const Dim reach = (std::ssize(terms) - 1) / 2;
  const InterpolationTerm& below = terms[reach];
  std::vector<double> fractions = terms[terms.size() / 2].weights;
  for (std::size_t i = 0; i < fractions.size(); ++i) fractions[i] /= fractions[i] + below.weights[i];
  emit_all(ops::Interpolated{.axes = {{axis, below.indices, fractions, reach}}}, {total, x});
  return total;
}

}  // namespace qref
