// Operations that combine elements along axes: reductions, normalizations and matrix products.
#include <algorithm>

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "ops/products.h"
#include "ops/reduce.h"
#include "recipes/statistics.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

Value drop_unless_kept(const Call& op, Value reduced, const Dims& axes) {
  return op["keep_dimensions"].flag() ? reduced : remove_axes(reduced, axes);
}

template <Statistic which>
Values lower_statistic(const Call& op) {
  const Value x = op.input();
  return {statistic(which, x, op.axes("axes", x.rank()), op["keep_dimensions"].flag())};
}

// The statistics that take integers. WebNN does not say that these wrap, so an overflow is unpredictable.
template <Statistic which>
Values lower_total(const Call& op) {
  Value x = op.input();
  if (is_float(x.type())) return lower_statistic<which>(op);
  const Dims axes = op.axes("axes", x.rank());
  if (which == Statistic::l1) x = unary(ops::Unary::abs, x);
  if (which == Statistic::sum_of_squares) x = x * x;
  const auto function = which == Statistic::product ? ops::Binary::multiply : ops::Binary::add;
  return {drop_unless_kept(op, reduce(function, x, axes), axes)};
}

template <bool largest>
Values lower_arg_min_max(const Call& op) {
  const Dim axis = op.axis(op.input().rank());
  const ElementType type = op.output().type;
  require(type == ElementType::int32 || type == ElementType::int64, "output has type {}, expected int32 or int64",
          type);
  return {drop_unless_kept(op, emit(ops::ArgReduce{largest, axis, type}, {op.input()}), {axis})};
}

Values lower_cumulative_sum(const Call& op) {
  const ops::Cumulate sum{.function = ops::Binary::add,
                          .axis = op.axis(op.input().rank()),
                          .exclusive = op["exclusive"].flag(),
                          .reverse = op["reversed"].flag(),
                          .overflow = Overflow::unpredictable};
  return {emit(sum, {op.input()})};
}

// An operand whose axis i lies along axis axes[i] of the input, shaped to broadcast to the input. It may be null.
Value laid_along(const Call& op, std::string_view name, const Dims& axes) {
  const Value x = op.input();
  Shape expected;
  Shape laid(x.rank(), 1);
  for (const Dim axis : axes) expected.push_back(laid[axis] = x.dim(axis));
  const Value parameter = op.input(name, x.type(), expected);
  if (!parameter) return parameter;
  Dims ascending = iota(std::ssize(axes));
  std::ranges::sort(ascending, {}, [&](Dim i) { return axes[i]; });
  return reshape(transpose(parameter, ascending), laid);
}

Values normalized(const Call& op, const Moments& of, const Dims& parameter_axes) {
  const Value scale = laid_along(op, "scale", parameter_axes);
  return {normalize(op.input(), of, op["epsilon"].real(), scale, laid_along(op, "bias", parameter_axes))};
}

Values lower_batch_normalization(const Call& op) {
  const Dims axes{op.axis(op.input().rank())};
  return normalized(op, {laid_along(op, "mean", axes), laid_along(op, "variance", axes)}, axes);
}

Values lower_instance_normalization(const Call& op) {
  const Value x = op.input_of_rank("input", 4);
  if (op.layout() == ImageLayout::nchw) return normalized(op, moments(x, {2, 3}), {1});
  return normalized(op, moments(x, {1, 2}), {3});
}

Values lower_layer_normalization(const Call& op) {
  const Dims axes = op.axes("axes", op.input().rank());
  return normalized(op, moments(op.input(), axes), axes);
}

Value product(Value a, Value b, ElementType type) { return emit(ops::MatMul{type}, {a, b, {}, {}, {}}); }

Values lower_matmul(const Call& op) {
  const Value a = op.input("a");
  const Value b = op.input("b", {a.type()});
  require(a.rank() >= 2 && b.rank() >= 2, "a has shape {} and b {}, expected rank 2 or more", a.shape(), b.shape());
  return {product(a, b, a.type())};
}

// alpha * (a b) + beta * c
Values lower_gemm(const Call& op) {
  const ElementType type = op.input("a").type();
  Value a = op.input_of_rank("a", 2);
  Value b = op.input_of_rank("b", 2, {type});
  if (op["a_transpose"].flag()) a = transpose(a, {1, 0});
  if (op["b_transpose"].flag()) b = transpose(b, {1, 0});
  const Value y = op["alpha"].real() * product(a, b, ElementType::float64);
  const Value c = op.input("c", {type});
  if (!c) return {cast(y, type)};
  ops::check_broadcasts("c", c.spec(), y.shape());
  return {cast(y + op["beta"].real() * to_float64(c), type)};
}

}  // namespace

Rows reduction_rows() {
  return {
      {"arg_min_max.kMin", {}, lower_arg_min_max<false>},
      {"arg_min_max.kMax", {}, lower_arg_min_max<true>},
      {"batch_normalization", floats(), lower_batch_normalization},
      {"cumulative_sum", wide_numbers(), lower_cumulative_sum},
      {"gemm", floats(), lower_gemm},
      {"instance_normalization", floats(), lower_instance_normalization},
      {"layer_normalization", floats(), lower_layer_normalization},
      {"matmul", floats(), lower_matmul},
      {"reduce.kL1", wide_numbers(), lower_total<Statistic::l1>},
      {"reduce.kL2", floats(), lower_statistic<Statistic::l2>},
      {"reduce.kLogSum", floats(), lower_statistic<Statistic::log_sum>},
      {"reduce.kLogSumExp", floats(), lower_statistic<Statistic::log_sum_exp>},
      {"reduce.kMax", {}, lower_statistic<Statistic::maximum>},
      {"reduce.kMean", floats(), lower_statistic<Statistic::mean>},
      {"reduce.kMin", {}, lower_statistic<Statistic::minimum>},
      {"reduce.kProduct", wide_numbers(), lower_total<Statistic::product>},
      {"reduce.kSum", wide_numbers(), lower_total<Statistic::sum>},
      {"reduce.kSumSquare", wide_numbers(), lower_total<Statistic::sum_of_squares>},
  };
}

}  // namespace qref::webnn
