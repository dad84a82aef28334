// Operators that read or change only shapes, and those that make a tensor from parameters.
#include <algorithm>
#include <cmath>

#include "loaders/tflite/op.h"
#include "tensor/elements.h"

namespace qref::tflite {
namespace {

using enum ElementType;

void set_integers(const Op& op, Shape shape, const Dims& values) {
  require(is_one_of(op.output_type(), {int32, int64}), "the output has type {}, expected int32 or int64",
          op.output_type());
  op.set_output(cast(op.lowering().constant(tensor_of_integers(int64, std::move(shape), values)), op.output_type()));
}

void lower_shape(Op& op) { set_integers(op, {op.input().rank()}, op.input().shape()); }

void lower_rank(Op& op) { set_integers(op, {}, {op.input().rank()}); }

void lower_reshape(Op& op) {
  const Value x = op.input_like_output();
  const Value given = op.optional_input(1);
  const bool is_operand = given && given.rank() == 1 && given.type() == int32;
  Shape shape = is_operand ? known_integers(given) : op.integers("new_shape");
  if (!is_operand && shape == Shape{0}) shape.clear();  // How old converters wrote a scalar.

  const Shape asked = shape;
  require(std::ranges::count_if(shape, [](Dim extent) { return extent < 0; }) ==
              std::min<Dim>(std::ranges::count(shape, -1), 1),
          "the new shape is {}, expected no negative extent but for one -1", asked);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    // Extents of 0 are left out on both sides, so that they do not hide the open one.
    const auto without_zeros = [](Shape extents) {
      std::erase(extents, 0);
      return element_count(extents);
    };
    *open = 1;
    const bool stays_empty = x.size() == 0 && element_count(shape) > 0;
    *open = stays_empty ? 0 : without_zeros(x.shape()) / without_zeros(shape);
  }
  require(element_count(shape) == x.size(), "the new shape is {}, expected one for the {} elements of {}", asked,
          x.size(), x.shape());
  op.set_output(reshape(x, shape));
}

void lower_squeeze(Op& op) {
  const Value x = op.input_like_output();
  Dims listed = op.integers("squeeze_dims");
  for (Dim& axis : listed) axis = resolve_axis(axis, x.rank());
  Dims axes;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    if (listed.empty() ? x.dim(axis) == 1 : std::ranges::count(listed, axis) > 0) axes.push_back(axis);
  }
  op.set_output(remove_axes(x, axes));
}

void lower_expand_dims(Op& op) {
  const Value x = op.input_like_output();
  op.set_output(insert_axis(x, resolve_axis(op.input_integer(1), x.rank() + 1)));
}

void lower_broadcast_to(Op& op) { op.set_output(broadcast(op.input_like_output(), op.input_extents(1))); }

void lower_broadcast_args(Op& op) {
  const Shape first = op.input_extents(0);
  const Shape shape = broadcast_shapes(first, op.input_extents(1));
  set_integers(op, {std::ssize(shape)}, shape);
}

// (shape, value)
void lower_fill(Op& op) {
  op.input_of_rank(1, 0);
  const Value value = op.input_like_output(1);
  if (is_one_of(value.type(), {int8, int16})) op.check_quantized_like_output(1);
  op.set_output(broadcast(value, op.input_extents(0)));
}

// A stored 0, whatever the zero point.
void lower_zeros_like(Op& op) {
  const Value x = op.input_like_output();
  op.set_output(broadcast(scalar_like(x, 0), x.shape()));
}

// (start, limit, delta). Each element is the one before it plus delta, so float32 roundings add up.
template <class T>
void range_of(const Op& op, T start, T limit, T delta) {
  require(delta > 0 ? start <= limit : delta < 0 && start >= limit, "steps of {} do not lead from {} to {}", delta,
          start, limit);
  double count = 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](T a, T b) {
      return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
    };
    const std::uint64_t steps = start == limit ? 0 : (distance(start, limit) - 1) / distance(0, delta) + 1;
    count = static_cast<double>(steps);
  } else {
    count = std::ceil(std::abs((limit - start) / delta));
  }
  require(count <= INT32_MAX, "the range has {} elements, expected at most {}", count, INT32_MAX);
  const Shape shape{static_cast<Dim>(count)};
  check_limits({int64, shape}, op.lowering().limits());
  op.lowering().builder().spend(shape[0]);

  std::vector<std::conditional_t<std::is_integral_v<T>, Dim, double>> values(shape[0]);
  T value = start;
  for (Dim i = 0; i < shape[0]; ++i) values[i] = i == 0 ? value : value += delta;
  const Tensor range = allocate(op.output_type(), shape);
  narrow(values, range);
  op.set_output(op.lowering().constant(range));
}

void lower_range(Op& op) {
  op.input_of_type(0, {float32, int32, int64});
  for (Dim k = 0; k < 3; ++k) op.input_like_output(k);
  if (op.output_type() != float32) return range_of(op, op.input_integer(0), op.input_integer(1), op.input_integer(2));
  const auto real = [&](Dim k) { return static_cast<float>(known_float(op.input(k))); };
  range_of(op, real(0), real(1), real(2));
}

}  // namespace

Rows shape_rows() {
  return {
      {"BROADCAST_ARGS", 2, 1, lower_broadcast_args},
      {"BROADCAST_TO", 2, 1, lower_broadcast_to},
      {"EXPAND_DIMS", 2, 1, lower_expand_dims},
      {"FILL", 2, 1, lower_fill},
      {"RANGE", 3, 1, lower_range},
      {"RANK", 1, 1, lower_rank},
      {"RESHAPE", {1, 2}, 1, lower_reshape, "ReshapeOptions"},
      {"SHAPE", 1, 1, lower_shape},
      {"SQUEEZE", 1, 1, lower_squeeze, "SqueezeOptions"},
      {"ZEROS_LIKE", 1, 1, lower_zeros_like},
  };
}

}  // namespace qref::tflite
