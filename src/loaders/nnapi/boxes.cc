#include "loaders/nnapi/boxes.h"

#include <cmath>

#include "loaders/nnapi/quantization.h"
#include "ops/quantize.h"
#include "tensor/elements.h"

namespace qref::nnapi {

using enum ElementType;

Value to_float32(const Op& op, Key key, Value x) {
  return op.is_quantized(key) ? dequantized(quantized_as(op, key, x)) : cast(x, float32);
}

Value from_float32(const Op& op, Key key, Value x) {
  const ElementType type = op.element_type(key);
  if (!op.is_quantized(key)) return cast(x, type);
  op.lowering().record_fixed({SiteKind::quantize},
                             "divides in float32, adds the zero point, and rounds ties away from zero");
  return emit(ops::Quantize{.type = type, .rounding = Rounding::half_away, .zero_before_round = true},
              {x, scalar_like(x, op.scale(key)), scalar(x, type, op.zero_point(key))});
}

void require_eighths(const Declaration& op, std::initializer_list<Key> coordinates) {
  for (const Key key : coordinates) {
    if (op.is_quantized(key)) op.require_quantization(key, 0.125F, 0);
  }
}

Value low_corners(Value boxes) { return slice(boxes, boxes.rank() - 1, 0, 2); }

Value high_corners(Value boxes) { return slice(boxes, boxes.rank() - 1, 2, 2); }

void check_corner_order(const Op& op, Key key, Value boxes) {
  check_range(high_corners(boxes) - low_corners(boxes), text("a width or height in {}", op.describe(key)), 0, HUGE_VAL,
              Verdict::invalid);
}

Value point(Value beside, double x, double y) { return constant(beside, tensor_of_floats(float32, {2}, {x, y})); }

}  // namespace qref::nnapi
