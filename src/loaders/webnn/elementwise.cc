// Arithmetic, logic and conversion of single elements. WebNN's booleans are uint8, and any but 0 is true.
#include <cmath>

#include "graph/expressions.h"
#include "loaders/webnn/call.h"
#include "ops/quantize.h"
#include "recipes/rearrange.h"
#include "recipes/requantize.h"
#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

using enum ElementType;
using ops::Binary;
using ops::Compare;
using ops::Unary;

Value right_side(const Call& op) { return op.input("rhs", {op.input("lhs").type()}); }

template <Binary::Function function>
Values lower_binary(const Call& op) {
  return {binary(function, op.input("lhs"), right_side(op))};
}

template <Compare::Relation relation>
Values lower_comparison(const Call& op) {
  return {cast(compare(relation, op.input("lhs"), right_side(op)), uint8)};
}

template <Binary::Function function>
Values lower_logical(const Call& op) {
  const Value a = cast(op.input("lhs"), boolean);
  return {cast(binary(function, a, cast(right_side(op), boolean)), uint8)};
}

template <Unary::Function function>
Values lower_unary(const Call& op) {
  return {unary(function, op.input())};
}

Values lower_logical_not(const Call& op) {
  return {cast(compare(Compare::equal, op.input(), scalar_like(op.input(), 0)), uint8)};
}

Values lower_is_nan(const Call& op) { return {cast(compare(Compare::not_equal, op.input(), op.input()), uint8)}; }

Values lower_is_infinite(const Call& op) {
  const Value magnitude = unary(Unary::abs, to_float64(op.input()));
  return {cast(compare(Compare::equal, magnitude, scalar_like(magnitude, HUGE_VAL)), uint8)};
}

// An integer keeps its low bits. A float outside an integer type's range is left to the implementation.
Values lower_cast(const Call& op) {
  const Value x = op.input();
  return {cast(x, op.output().type, is_float(x.type()) ? Overflow::unpredictable : Overflow::wrap)};
}

Values lower_where(const Call& op) {
  const Value if_true = op.input("true_value");
  return {select(cast(op.input("condition"), boolean), if_true, op.input("false_value", {if_true.type()}))};
}

Types quantized_types() { return {int4, uint4, int8, uint8, int32, uint32}; }

// The operands of Quantize or Dequantize. Each element of the scale and zero point serves one block of the input.
Values with_blockwise_parameters(const Call& op, const Types& scale_types, ElementType zero_point_type) {
  const Value x = op.input();
  Value scale = op.input_of_rank("scale", x.rank(), scale_types);
  Value zero_point = op.input("zero_point", zero_point_type, scale.shape());
  const Shape blocks = scale.shape();
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    require(x.dim(axis) % blocks[axis] == 0, "scale has shape {}, expected dimensions that divide the input's, {}",
            blocks, x.shape());
    if (blocks[axis] == 1 || blocks[axis] == x.dim(axis)) continue;
    scale = repeat_blocks(scale, axis, x.dim(axis) / blocks[axis], x.dim(axis));
    zero_point = repeat_blocks(zero_point, axis, x.dim(axis) / blocks[axis], x.dim(axis));
  }
  return {x, scale, zero_point};
}

Values lower_quantize_linear(const Call& op) {
  const ElementType real = op.input().type();
  const ElementType type = op.input("zero_point", quantized_types()).type();
  const Values operands = with_blockwise_parameters(op, {real}, type);
  check_range(operands[0] / operands[1], "input / scale", -HUGE_VAL, HUGE_VAL);  // A NaN has no quantized value.
  return {quantize(op.lowering(), {SiteKind::quantize, type}, {.type = type, .precision = real}, operands[0],
                   operands[1], operands[2])};
}

Values lower_dequantize_linear(const Call& op) {
  const Values operands = with_blockwise_parameters(op, floats(), op.input().type());
  return {emit(ops::Dequantize{.type = operands[1].type(), .precision = float64}, operands)};
}

}  // namespace

Rows elementwise_rows() {
  return {
      {"element_wise_binary.kAdd", {}, lower_binary<Binary::add>},
      {"element_wise_binary.kSub", {}, lower_binary<Binary::subtract>},
      {"element_wise_binary.kMul", {}, lower_binary<Binary::multiply>},
      {"element_wise_binary.kDiv", {}, lower_binary<Binary::divide>},
      {"element_wise_binary.kMax", {}, lower_binary<Binary::maximum>},
      {"element_wise_binary.kMin", {}, lower_binary<Binary::minimum>},
      {"element_wise_binary.kPow", {}, lower_binary<Binary::power>},
      {"element_wise_binary.kEqual", {}, lower_comparison<Compare::equal>},
      {"element_wise_binary.kGreater", {}, lower_comparison<Compare::greater>},
      {"element_wise_binary.kGreaterOrEqual", {}, lower_comparison<Compare::greater_equal>},
      {"element_wise_binary.kLesser", {}, lower_comparison<Compare::less>},
      {"element_wise_binary.kLesserOrEqual", {}, lower_comparison<Compare::less_equal>},
      {"element_wise_binary.kNotEqual", {}, lower_comparison<Compare::not_equal>},
      {"element_wise_binary.kLogicalAnd", {uint8}, lower_logical<Binary::bitwise_and>},
      {"element_wise_binary.kLogicalOr", {uint8}, lower_logical<Binary::bitwise_or>},
      {"element_wise_binary.kLogicalXor", {uint8}, lower_logical<Binary::bitwise_xor>},
      {"element_wise_unary.kAbs", signed_numbers(), lower_unary<Unary::abs>},
      {"element_wise_unary.kCeil", floats(), lower_unary<Unary::ceil>},
      {"element_wise_unary.kCos", floats(), lower_unary<Unary::cos>},
      {"element_wise_unary.kExp", floats(), lower_unary<Unary::exp>},
      {"element_wise_unary.kFloor", floats(), lower_unary<Unary::floor>},
      {"element_wise_unary.kLog", floats(), lower_unary<Unary::log>},
      {"element_wise_unary.kNeg", signed_numbers(), lower_unary<Unary::negate>},
      {"element_wise_unary.kSign", signed_numbers(), lower_unary<Unary::sign>},
      {"element_wise_unary.kRoundEven", floats(), lower_unary<Unary::round_half_even>},
      {"element_wise_unary.kSin", floats(), lower_unary<Unary::sin>},
      {"element_wise_unary.kTan", floats(), lower_unary<Unary::tan>},
      {"element_wise_unary.kIsNaN", {}, lower_is_nan},
      {"element_wise_unary.kIsInfinite", {}, lower_is_infinite},
      {"element_wise_unary.kLogicalNot", {uint8}, lower_logical_not},
      {"element_wise_unary.kIdentity", {}, [](const Call& op) { return Values{op.input()}; }},
      {"element_wise_unary.kSqrt", floats(), lower_unary<Unary::sqrt>},
      {"element_wise_unary.kErf", floats(), lower_unary<Unary::erf>},
      {"element_wise_unary.kReciprocal", floats(), [](const Call& op) { return Values{1 / op.input()}; }},
      {"element_wise_unary.kCast", {}, lower_cast},
      {"where", {uint8}, lower_where},
      {"quantize_linear", floats(), lower_quantize_linear},
      {"dequantize_linear", quantized_types(), lower_dequantize_linear},
  };
}

}  // namespace qref::webnn
