// Quantized average pools.
#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "loaders/onnx/operators/windows.h"
#include "loaders/onnx/quantized/qlinear.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "recipes/rearrange.h"
#include "recipes/requantize.h"

namespace qref::onnx {
namespace {

using enum ElementType;

template <Value (*pool)(Lowering&, const OnnxNode&, const Quantized&, const Encoding&)>
void lower_pool(Lowering& op, const OnnxNode& node) {
  const Quantized x = per_tensor("X", quantized_input(op, 0));
  require_rank_from("X", x.stored, 3);
  op.set_output(0, pool(op, node, x, output_encoding(op, 3, x.stored.type())));
}

bool covers_whole_image(const ops::Window& window, const Shape& extents) {
  for (std::size_t i = 0; i < window.size(); ++i) {
    const ops::WindowAxis& axis = window[i];
    if (axis.size != extents[i] || axis.span() != extents[i] || axis.pad_before != 0 || axis.pad_after != 0)
      return false;
  }
  return true;
}

// With count_include_pad, onnxruntime's operator counts even what ceil_mode adds. A QDQ group keeps AveragePool's rule.
Value divisors(const OnnxNode& node, Value x) {
  if (node.domain.empty() || !node.flag("count_include_pad")) return average_divisors(node, x, float32);
  return scalar(x, float32, static_cast<double>(element_count(node.integers("kernel_shape"))));
}

constexpr OperatorRow kRows[] = {
    {"com.microsoft.QLinearAveragePool", "X:T x_scale:float32 x_zero_point:T? y_scale:float32 y_zero_point:T? -> Y:T",
     "auto_pad:string ceil_mode:int channels_last:int count_include_pad:int kernel_shape:ints! pads:ints strides:ints",
     "T=bytes", lower_pool<qlinear_average_pool>},
    {"com.microsoft.QLinearGlobalAveragePool",
     "X:T x_scale:float32 x_zero_point:T y_scale:float32 y_zero_point:T -> Y:T", "channels_last:int", "T=bytes",
     lower_pool<qlinear_global_average_pool>},
};

}  // namespace

// The sum of x - x_zero over an image of n elements, requantized by x_scale / (y_scale * n).
Value qlinear_global_average_pool(Lowering& op, const OnnxNode& node, const Quantized& x, const Encoding& y) {
  require_rank_from("X", x.stored, 2);
  const Dim first = node.flag("channels_last") ? 1 : 2;
  const Dims axes = iota(x.stored.rank() - 2, first);
  const auto n = static_cast<double>(element_count(x.stored.shape(), first, first + std::ssize(axes)));
  const Value total = emit(ops::Reduce{ops::Binary::add, axes, int32}, {x.stored});
  const Value sum = total - cast(cast(x.zero, int64) * n, int32);
  op.expose(InnerRole::accumulator, sum);
  return requantize(op, {SiteKind::mean, y.type()}, sum, Scales{.first = x.scale, .divisor = y.scale * n}, y.zero);
}

// saturate(round_half_even(sum of the dequantized window / n / y_scale + y_zero))
Value qlinear_average_pool(Lowering& op, const OnnxNode& node, const Quantized& x, const Encoding& y) {
  const bool channels_last = node.flag("channels_last");
  const Value planes = channels_last ? to_channels_first(x.stored) : x.stored;
  const ops::Window window = pool_window(node, planes);
  if (covers_whole_image(window, spatial_shape("X", planes))) return qlinear_global_average_pool(op, node, x, y);

  const Value image = channels_last ? x.stored : to_channels_last(x.stored);
  const Value sums = emit(ops::StepwiseSum{window}, {dequantized({image, x.scale, x.zero})});
  const Value means = sums / divisors(node, planes);
  const Value result = quantized(op, SiteKind::average_pool, means, y);
  return channels_last ? result : to_channels_first(result);
}

OperatorRows qlinear_pool_operators() { return kRows; }

}  // namespace qref::onnx
