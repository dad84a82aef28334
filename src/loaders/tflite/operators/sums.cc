// Sums and products of many values: along axes, and of several tensors.
#include "loaders/tflite/operators/quantized_operands.h"
#include "ops/reduce.h"
#include "recipes/quantized_reductions.h"
#include "recipes/requantize.h"
#include "recipes/statistics.h"

namespace qref::tflite {
namespace {

using enum ElementType;
using ops::Binary;

template <Statistic kWhich>
Value reduced(const Op& op, Value x, const Dims& axes) {
  // LiteRT gives a stored 0 for a mean of no integers, and for a sum of no quantized values.
  if (x.size() == 0 && kWhich != Statistic::product && is_integer(x.type())) return reduce(Binary::add, x, axes);
  const bool is_plain_product = kWhich == Statistic::product && !op.input_tensor().is_quantized();
  if (is_plain_product || !holds_quantized_values(op.input_tensor())) return statistic(kWhich, x, axes, true);

  delegate_only_if(op, kWhich != Statistic::product && !axes.empty() && x.builder().is_constant(op.input(1)));
  const Quantized operand = quantized_operand(op);
  const Encoding y = result_encoding(op);
  if (kWhich == Statistic::mean) return quantized_mean(op.lowering(), operand, axes, y);
  if (kWhich == Statistic::sum) return quantized_total(op.lowering(), operand, axes, y);
  op.input_of_type(0, {int8, int16});
  return quantized_running_product(op.lowering(), operand, axes, y);
}

// (x, axes)
template <Statistic kWhich>
void lower_reduction(Op& op) {
  op.input_of_type(0, {float16, bfloat16, float32, int8, uint8, int16, int32, int64});
  const Value x = op.input_like_output(0);
  const Dims axes = op.input_axes(1, x.rank());
  const Value y = reduced<kWhich>(op, x, axes);
  op.set_output(op.flag("keep_dims") ? y : remove_axes(y, axes));
}

// Only TFLite Micro takes int8 in ADD_N and CUMSUM. It takes the zero point z off the sums of x^ once more:
// S((sums - z) * 2^19; 2 s / (2^20 s_y)).
Value requantize_as_micro(const Op& op, const Quantized& x, Value sums) {
  delegate_only_if(op, false);
  const Value total = binary(Binary::multiply, sums - known_float(x.zero), scalar_like(sums, 0x1p19), Overflow::wrap);
  op.lowering().expose(InnerRole::accumulator, total);
  const Encoding y = op.output_encoding();
  const ScaleRatio ratio{.first = 2 * known_float(x.scale), .divisor = 0x1p20 * known_float(y.scale)};
  return requantize(op.lowering(), {SiteKind::add, y.type()}, total, ratio, y.zero);
}

// All int8 inputs are read with the scale and zero point of the first.
void lower_add_n(Op& op) {
  const Value first = op.input_of_type(0, {float32, int32, int8});
  const Quantized encoded = first.type() == int8 ? op.quantized(0) : Quantized{};
  Value sum;
  for (Dim i = 0; i < op.input_count(); ++i) {
    op.input_of_shape(i, first.shape());
    const Value x = op.input_like_output(i);
    const Value term = x.type() == int8     ? centered({x, encoded.scale, encoded.zero})
                       : is_float(x.type()) ? to_float64(x)
                                            : x;
    sum = sum ? binary(Binary::add, sum, term, Overflow::wrap) : term;
  }
  op.set_output(first.type() == int8 ? requantize_as_micro(op, encoded, sum) : cast(sum, first.type()));
}

// (x, axis)
void lower_cumsum(Op& op) {
  const Value x = op.input_of_type(0, {float32, int32, int64, int8});
  const ops::Cumulate running_sum{Binary::add, resolve_axis(op.input_integer(1), x.rank()), op.flag("exclusive"),
                                  op.flag("reverse")};
  if (x.type() != int8) return op.set_output(emit(running_sum, {x}));
  op.input_like_output(0);
  const Quantized operand = op.quantized(0);
  op.set_output(requantize_as_micro(op, operand, emit(running_sum, {centered(operand)})));
}

}  // namespace

Rows sum_rows() {
  return {
      {"ADD_N", {2, Count::kAny}, 1, lower_add_n},
      {"CUMSUM", 2, 1, lower_cumsum, "CumsumOptions"},
      {"MEAN", 2, 1, lower_reduction<Statistic::mean>, "ReducerOptions"},
      {"REDUCE_PROD", 2, 1, lower_reduction<Statistic::product>, "ReducerOptions"},
      {"SUM", 2, 1, lower_reduction<Statistic::sum>, "ReducerOptions"},
  };
}

}  // namespace qref::tflite
