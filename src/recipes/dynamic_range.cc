#include "recipes/dynamic_range.h"

#include <cmath>

#include "graph/expressions.h"
#include "ops/products.h"
#include "ops/reduce.h"
#include "recipes/requantize.h"

namespace qref {
namespace {

using enum ElementType;
using ops::Binary;
using ops::Compare;

struct RowEncoding {
  Value scale;
  Value inverse_scale;
  Value zero;
};

// `usual` for a row whose range is not empty, and otherwise `fallback`.
Value unless_flat(Value range, Value usual, double fallback) {
  return select(compare(Compare::equal, range, scalar_like(range, 0)), scalar_like(usual, fallback), usual);
}

RowEncoding symmetric_encoding(Value low, Value high) {
  const Value t = binary(Binary::maximum, -low, high);
  return {unless_flat(t, t / 127, 1), unless_flat(t, 127 / t, 1), scalar(t, int8, 0)};
}

// The zero point is worked out from the end of the range at which its error is the smaller.
RowEncoding asymmetric_encoding(Value low, Value high) {
  const Value range = to_float64(high) - to_float64(low);
  const Value step = range / 255;
  const Value low_steps = to_float64(low) / step;
  const Value high_steps = to_float64(high) / step;
  const Value zero =
      select(compare(Compare::less, 128 - low_steps, 127 + high_steps), -128 - low_steps, 127 - high_steps);
  const Value scale = cast(unless_flat(range, step, 1), float32);
  const Value whole_zero = unary(ops::Unary::round_half_away, unless_flat(range, zero, 0));
  return {scale, 1 / scale, cast(whole_zero, int8, Overflow::saturate)};
}

}  // namespace

Quantized quantize_rows(Lowering& op, Value x, RowRange range, const std::string& label) {
  const Value low = clamp(reduce(Binary::minimum, x, {x.rank() - 1}), -HUGE_VAL, 0);
  const Value high = clamp(reduce(Binary::maximum, x, {x.rank() - 1}), 0, HUGE_VAL);
  const RowEncoding encoding = (range == RowRange::symmetric ? symmetric_encoding : asymmetric_encoding)(low, high);
  const Site site{.kind = SiteKind::quantize,
                  .type = float32,
                  .label = label,
                  .own = {.rounding = Rounding::half_away, .zero_first = range == RowRange::asymmetric}};
  const Value stored = quantize(op, site, {.type = int8, .multiply = true}, x, encoding.inverse_scale, encoding.zero);
  op.expose_state(label, stored);
  return {stored, encoding.scale, encoding.zero};
}

// The sum of (q - z) w is taken as that of q w, less z times that of w, since the tuned kernels have one zero point.
Value sums_of_rows(Lowering& op, SiteKind kind, const Quantized& rows, Value weights) {
  const ops::MatMul product{int32, accumulation(op, {kind, float32}, int32)};
  const Value sums = emit(product, {rows.stored, weights, {}, {}, {}});
  if (rows.zero.rank() == 0) return sums;
  const Value column_sums = emit(ops::Reduce{Binary::add, {weights.rank() - 2}, int32}, {weights});
  return sums - cast(rows.zero, int32) * column_sums;
}

Value dequantized_sums(Value sums, Value input_scale, Value weight_scale) {
  const Value scale = input_scale * weight_scale;
  return cast(sums, float32) * scale;
}

Value dynamic_range_product(Lowering& op, SiteKind kind, const Quantized& rows, const Quantized& weights) {
  return dequantized_sums(sums_of_rows(op, kind, rows, weights.stored), rows.scale, weights.scale);
}

}  // namespace qref
