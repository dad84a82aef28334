// Arithmetic on two tensors that broadcast together, and comparisons. Plain integers wrap.
#include <algorithm>
#include <cmath>
#include <optional>

#include "loaders/tflite/operators/quantized_operands.h"
#include "recipes/quantized_elementwise.h"

namespace qref::tflite {
namespace {

using enum ElementType;
using ops::Binary;
using ops::Compare;

// Whether the inputs are quantized. Invalid unless both have the output's type, and that is one of these.
bool has_quantized_operands(const Op& op, Types allowed) {
  op.input_like_output(0);
  op.input_like_output(1);
  op.input_of_type(0, allowed);
  return holds_quantized_values(op.input_tensor(0)) || holds_quantized_values(op.output_tensor());
}

Value on_plain_numbers(const Op& op, Binary::Function function) {
  return binary(function, op.input(0), op.input(1), Overflow::wrap);
}

// Whether f32(scale / the output's scale) is in [least, 256), as XNNPACK needs it.
bool is_ratio_from(const Op& op, float scale, float least) {
  const float ratio = scale / op.output_tensor().scale();
  return least <= ratio && ratio < 256;
}

// Whether LiteRT adds by shifting alone.
bool adds_powers_of_two(const Op& op) {
  if (op.output_type() != int16 || !op.flag("pot_scale_int16")) return false;
  const std::optional<int> a = power_of_two_exponent(op.input_tensor(0).scale());
  const std::optional<int> b = power_of_two_exponent(op.input_tensor(1).scale());
  return a && b && power_of_two_exponent(op.output_tensor().scale());
}

template <Combination kCombination>
void lower_sum(Op& op) {
  if (!has_quantized_operands(op, {float16, bfloat16, float32, float64, int8, uint8, int16, int32, int64})) {
    return op.set_output(activated(
        op, SiteKind::add, on_plain_numbers(op, kCombination == Combination::add ? Binary::add : Binary::subtract)));
  }
  const Quantized a = quantized_operand(op, 0);
  const Quantized b = quantized_operand(op, 1);
  delegate_only_if(
      op, is_ratio_from(op, known_scale(a.scale), 0x1p-10F) && is_ratio_from(op, known_scale(b.scale), 0x1p-10F));
  const std::optional<Addition> own = adds_powers_of_two(op) ? std::optional(Addition::powers_of_two) : std::nullopt;
  op.set_output(
      activated(op, SiteKind::add, quantized_sum(op.lowering(), kCombination, a, b, result_encoding(op), own)));
}

void lower_mul(Op& op) {
  const bool narrows = op.input().type() == int16 && is_one_of(op.output_type(), {int8, uint8});
  if (narrows || op.input_tensor().type_name == "COMPLEX64") {
    unsupported("it multiplies {} values to {}", op.input_tensor().type_name, op.output_tensor().type_name);
  }
  if (!has_quantized_operands(op, {float16, bfloat16, float32, float64, int8, uint8, int16, int32, uint32, int64})) {
    return op.set_output(activated(op, SiteKind::multiply, on_plain_numbers(op, Binary::multiply)));
  }
  const Quantized a = quantized_operand(op, 0);
  const Quantized b = quantized_operand(op, 1);
  delegate_only_if(op, is_ratio_from(op, known_scale(a.scale) * known_scale(b.scale), 0x1p-16F));
  op.set_output(activated(op, SiteKind::multiply, quantized_multiply(op.lowering(), a, b, result_encoding(op))));
}

void check_not_zero(Value divisor) {
  check_range(unary(ops::Unary::abs, cast(divisor, int64)), "the divisor's magnitude", 1, HUGE_VAL, Verdict::invalid);
}

void lower_div(Op& op) {
  delegate_only_if(op, false);
  if (!has_quantized_operands(op, {float16, bfloat16, float32, float64, int8, uint8, int16, int32})) {
    if (is_integer(op.output_type())) check_not_zero(op.input(1));
    return op.set_output(activated(op, SiteKind::multiply, on_plain_numbers(op, Binary::divide)));
  }
  const Quantized b = op.quantized(1);
  check_not_zero(centered(b));
  op.set_output(
      activated(op, SiteKind::multiply, quantized_divide(op.lowering(), op.quantized(0), b, op.output_encoding())));
}

void lower_squared_difference(Op& op) {
  delegate_only_if(op, false);
  if (has_quantized_operands(op, {float16, bfloat16, float32, int8, int16, int32})) {
    const Quantized a = quantized_operand(op, 0);
    return op.set_output(quantized_squared_difference(op.lowering(), a, quantized_operand(op, 1), result_encoding(op)));
  }
  const ElementType exact = is_float(op.output_type()) ? float64 : op.output_type();
  const Value a = cast(op.input(0), exact);
  const Value difference = binary(Binary::subtract, a, cast(op.input(1), exact), Overflow::wrap);
  op.set_output(cast(binary(Binary::multiply, difference, difference, Overflow::wrap), op.output_type()));
}

// Quantized values are scaled first, but for the order of int16 ones, in which LiteRT goes by what is stored.
template <Compare::Relation kRelation>
void lower_comparison(Op& op) {
  constexpr bool kIsOrder = kRelation != Compare::equal && kRelation != Compare::not_equal;
  const Value a = op.input_of_type(0, {boolean, float16, bfloat16, float32, int8, uint8, int16, int32, int64});
  const Value b = op.input_of_type(1, {a.type()});
  require(!kIsOrder || a.type() != boolean, "the inputs are bool, expected numbers");
  if (!holds_quantized_values(op.input_tensor(0)) || (kIsOrder && a.type() == int16))
    return op.set_output(compare(kRelation, a, b));
  delegate_only_if(op, false);
  const Quantized first = op.quantized(0);
  op.set_output(quantized_compare(op.lowering(), kRelation, first, op.quantized(1)));
}

}  // namespace

Rows arithmetic_rows() {
  return {
      {"ADD", 2, 1, lower_sum<Combination::add>, "AddOptions"},
      {"DIV", 2, 1, lower_div, "DivOptions"},
      {"EQUAL", 2, 1, lower_comparison<Compare::equal>},
      {"GREATER", 2, 1, lower_comparison<Compare::greater>},
      {"GREATER_EQUAL", 2, 1, lower_comparison<Compare::greater_equal>},
      {"LESS", 2, 1, lower_comparison<Compare::less>},
      {"LESS_EQUAL", 2, 1, lower_comparison<Compare::less_equal>},
      {"MUL", 2, 1, lower_mul, "MulOptions"},
      {"NOT_EQUAL", 2, 1, lower_comparison<Compare::not_equal>},
      {"SQUARED_DIFFERENCE", 2, 1, lower_squared_difference},
      {"SUB", 2, 1, lower_sum<Combination::subtract>, "SubOptions"},
  };
}

}  // namespace qref::tflite
