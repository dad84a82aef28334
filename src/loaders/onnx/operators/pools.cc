// Pools, over windows and over whole images.
#include <algorithm>

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "loaders/onnx/operators/windows.h"
#include "ops/indexing.h"
#include "ops/pool.h"
#include "recipes/rearrange.h"
#include "recipes/statistics.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

using ops::Binary;

// The binary64 sum of each window of x, with its channels last.
Value window_sums(const OnnxNode& node, Value x) {
  const ops::Pool sum{Binary::add, pool_window(node, x), ElementType::float64};
  return emit(sum, {to_channels_last(x)});
}

void lower_average_pool(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const Value sums = window_sums(node, x);
  op.set_output(0, to_channels_first(cast(sums / average_divisors(node, x, sums.type()), x.type())));
}

// From row-major positions in an image of these extents to column-major ones.
Value column_major(const Lowering& op, Value positions, Shape extents) {
  const Dim size = element_count(extents);
  Dims reversed = iota(std::ssize(extents));
  std::ranges::reverse(reversed);
  std::ranges::reverse(extents);
  const Value table = reshape(transpose(reshape(counting(op.builder(), size), extents), reversed), {size});
  return emit(ops::Gather{.rule = {.clamp = true}}, {table, positions});
}

void max_pool(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const ops::Window window = pool_window(node, x);
  const Value image = to_channels_last(x);
  op.set_output(0, to_channels_first(emit(ops::Pool{Binary::maximum, window, x.type()}, {image})));
  if (!op.has_output(1)) return;

  // An index is a flat position in all of x. storage_order reorders only the spatial axes.
  const Shape extents = spatial_shape("X", x);
  const Value found = to_channels_first(emit(ops::ArgMaxPool{window}, {image}));
  const Value in_image = node.flag("storage_order") ? column_major(op, found, extents) : found;
  Shape per_image{x.dim(0), x.dim(1)};
  per_image.resize(x.rank(), 1);
  const Value images_before = reshape(counting(op.builder(), element_count(per_image)), per_image);
  const Value index = images_before * int64_scalar(op, element_count(extents)) + in_image;
  op.set_output(1, select(compare(ops::Compare::less, found, int64_scalar(op, 0)), found, index));
}

// The p of (sum of |x|^p)^(1/p), which is a float in opset 1.
double norm_order(const OnnxNode& node) {
  const double p = node.opset == 1 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  require(p > 0, "p is {}, expected a positive number", p);
  return p;
}

Value raised(Value x, double p) {
  if (p == 1) return x;
  if (p == 2) return x * x;
  if (p == 0.5) return unary(ops::Unary::sqrt, x);
  return binary(Binary::power, x, scalar_like(x, p));
}

Value magnitude(Value x) { return unary(ops::Unary::abs, to_float64(x)); }

void lp_pool(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const double p = norm_order(node);
  op.set_output(0, to_channels_first(cast(raised(window_sums(node, raised(magnitude(x), p)), 1 / p), x.type())));
}

Dims spatial_axes(Value x) {
  require_rank_from("X", x, 2);
  return iota(x.rank() - 2, 2);
}

template <Statistic which>
void global_pool(Lowering& op, const OnnxNode& /*node*/) {
  op.set_output(0, statistic(which, op.input(0), spatial_axes(op.input(0)), true));
}

void global_lp_pool(Lowering& op, const OnnxNode& node) {
  const Value x = op.input(0);
  const double p = norm_order(node);
  op.set_output(0, cast(raised(reduce(Binary::add, raised(magnitude(x), p), spatial_axes(x)), 1 / p), x.type()));
}

constexpr std::string_view kFloats = "T=floats|bfloat16@22";

constexpr OperatorRow kRows[] = {
    {"AveragePool", "X:T -> Y:T",
     "auto_pad:string kernel_shape:ints! pads:ints strides:ints count_include_pad@7:int ceil_mode@10:int "
     "dilations@19:ints",
     kFloats, lower_average_pool},
    {"MaxPool", "X:T -> Y:T Indices@8:int64?",
     "auto_pad:string kernel_shape:ints! pads:ints strides:ints storage_order@8:int ceil_mode@10:int dilations@10:ints",
     "T=floats|bytes@12|bfloat16@22", max_pool},
    {"LpPool", "X:T -> Y:T",
     "auto_pad:string kernel_shape@1-1:ints kernel_shape@2:ints! pads:ints strides:ints p@1-1:float p@2:int "
     "ceil_mode@18:int dilations@18:ints",
     kFloats, lp_pool},
    {"GlobalAveragePool", "X:T -> Y:T", "", kFloats, global_pool<Statistic::mean>},
    {"GlobalMaxPool", "X:T -> Y:T", "", kFloats, global_pool<Statistic::maximum>},
    {"GlobalLpPool", "X:T -> Y:T", "p@1-1:float p@2:int", kFloats, global_lp_pool},
};

}  // namespace

OperatorRows pool_operators() { return kRows; }

}  // namespace qref::onnx
