#include "recipes/statistics.h"

#include <algorithm>
#include <limits>

#include "graph/expressions.h"
#include "ops/pool.h"
#include "tensor/elements.h"

namespace qref {
namespace {

using enum ElementType;
using ops::Binary;
using ops::Unary;

double count_along(Value x, const Dims& axes) {
  Dim count = 1;
  for (const Dim axis : axes) count *= x.dim(axis);
  return static_cast<double>(count);
}

Value sum(Value x, const Dims& axes) { return reduce(Binary::add, x, axes, Overflow::wrap); }
Value square(Value x) { return binary(Binary::multiply, x, x, Overflow::wrap); }

// Subtracting the maximum keeps exp from overflowing. An infinite one is made finite first, or inf - inf would be NaN.
Value log_sum_exp(Value x, const Dims& axes) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  const Value most = clamp(reduce(Binary::maximum, x, axes), -kLargest, kLargest);
  return most + unary(Unary::log, sum(unary(Unary::exp, x - most), axes));
}

// In float64, or in x's own type where that is exact.
Value unrounded(Statistic which, Value x, const Dims& axes) {
  const auto exact = [x] { return is_float(x.type()) ? to_float64(x) : x; };
  switch (which) {
    case Statistic::maximum: return reduce(Binary::maximum, x, axes);
    case Statistic::minimum: return reduce(Binary::minimum, x, axes);
    case Statistic::sum: return sum(x, axes);
    case Statistic::product: return reduce(Binary::multiply, x, axes, Overflow::wrap);
    case Statistic::l1: return sum(unary(Unary::abs, x, Overflow::wrap), axes);
    case Statistic::sum_of_squares: return sum(square(exact()), axes);
    case Statistic::l2: return unary(Unary::sqrt, sum(square(to_float64(x)), axes));
    case Statistic::log_sum: return unary(Unary::log, sum(to_float64(x), axes));
    case Statistic::log_sum_exp: return log_sum_exp(to_float64(x), axes);
    case Statistic::mean: break;
  }
  const Value wide = cast(x, is_float(x.type()) ? float64 : is_signed_integer(x.type()) ? int64 : uint64);
  return sum(wide, axes) / count_along(x, axes);
}

}  // namespace

Value statistic(Statistic which, Value x, const Dims& axes, bool keep_axes) {
  const Value y = cast(unrounded(which, x, axes), x.type());
  return keep_axes ? y : remove_axes(y, axes);
}

Moments moments(Value x, const Dims& axes) {
  const Value wide = to_float64(x);
  const Value mean = sum(wide, axes) / count_along(x, axes);
  return {mean, sum(square(wide - mean), axes) / count_along(x, axes)};
}

Value normalize(Value x, const Moments& of, double epsilon, Value scale, Value bias) {
  Value y = (to_float64(x) - to_float64(of.mean)) / unary(Unary::sqrt, to_float64(of.variance) + epsilon);
  if (scale) y = y * to_float64(scale);
  if (bias) y = y + to_float64(bias);
  return cast(y, x.type());
}

// The axis is the one spatial axis of a pool, whose window need not reach further than there are elements.
Value normalize_locally(Value x, const LocalResponse& how) {
  if (x.size() == 0) return x;
  const AxisSplit split = split_at(x.shape(), how.axis);
  const Dim before = std::min(how.before, split.extent);
  const Dim after = std::min(how.after, split.extent);
  const ops::Window window{{.size = before + 1 + after, .pad_before = before, .pad_after = after}};
  const Value wide = to_float64(reshape(x, {split.outer, split.extent, split.inner}));
  const Value base = how.bias + how.alpha * emit(ops::Pool{Binary::add, window, float64}, {square(wide)});
  return reshape(cast(wide / binary(Binary::power, base, scalar_like(base, how.beta)), x.type()), x.shape());
}

Value window_sizes(Value x, const ops::Window& window, ElementType type) {
  Shape shape = ops::windowed_shape(x.shape(), window, 1);
  shape[0] = 1;
  check_limits({int64, shape}, x.builder().limits());
  return constant(x, tensor_of_integers(type, shape, ops::window_counts(window, ops::spatial_extents(x.shape()))));
}

Value average_pool(Value x, const ops::Window& window) {
  const Value sums = emit(ops::Pool{Binary::add, window, float64}, {x});
  return cast(sums / window_sizes(x, window, float64), x.type());
}

}  // namespace qref
