// Operations on two or three tensors, element by element.
#include <algorithm>

#include "loaders/nnapi/quantization.h"
#include "ops/quantize.h"
#include "recipes/activations.h"
#include "recipes/quantized_elementwise.h"

namespace qref::nnapi {
namespace {

using enum OperationType;
using ops::Binary;
using ops::Compare;

// NNAPI wants the factor from the common unit of Addition::headroom to the output below 1.
void check_sum_scale(const Declaration& op) {
  if (const double least = 2.0 * std::max(op.scale("a"), op.scale("b")) / (1 << 20); op.scale("y") <= least) {
    invalid("{} has scale {}, expected more than {}: the output multiplier must be below 1", op.describe("y"),
            op.scale("y"), least);
  }
}

void check_product_scale(const Declaration& op) {
  if (const float product = op.scale("a") * op.scale("b"); op.scale("y") <= product) {
    invalid("{} has scale {}, expected more than {}, the product of the inputs' scales", op.describe("y"),
            op.scale("y"), product);
  }
}

// It rounds down. Android's test suite requires a division by zero to run, and its CPU code gives 0.
Value integer_quotient(Value a, Value b) {
  const Value by_zero = compare(Compare::equal, b, scalar_like(b, 0));
  const Value quotient = binary(Binary::floor_divide, a, select(by_zero, scalar_like(b, 1), b));
  return select(by_zero, scalar_like(a, 0), quotient);
}

template <Binary::Function function>
void lower_arithmetic(Op& op) {
  if (op.element_type("y") == ElementType::int32) {
    if (const Dim code = op.integer("activation"); code != 0) {
      invalid("{} is {}, expected 0: int32 tensors take no activation", op.describe("activation"), code);
    }
    const Value a = op.input("a");
    const Value b = op.input("b");
    op.set_output("y", function == Binary::divide ? integer_quotient(a, b) : binary(function, a, b));
  } else {
    op.set_output("y", activate(op, binary(function, op.input("a"), op.input("b"))));
  }
}

template <Combination combination>
void lower_quantized_sum(Op& op) {
  const Quantized a = quantized_input(op, "a");
  const Quantized b = quantized_input(op, "b");
  op.set_output("y", activate(op, quantized_sum(op.lowering(), combination, a, b, encoding_of(op, "y"))));
}

void lower_quantized_mul(Op& op) {
  const Quantized a = quantized_input(op, "a");
  const Quantized b = quantized_input(op, "b");
  op.set_output("y", activate(op, quantized_multiply(op.lowering(), a, b, encoding_of(op, "y"))));
}

// A quantized input with the output's scale and zero point: round(f32(s * (x - z)) / so + zo), in binary64.
Value in_output_units(const Op& op, Key key) {
  if (!op.is_quantized(key)) return op.input(key);
  op.lowering().record_fixed({SiteKind::rescale}, "dequantizes, then divides in binary64, with ties away from zero");
  const Encoding y = encoding_of(op, "y");
  const ops::Quantize to_output{
      .type = y.type(), .precision = ElementType::float64, .rounding = Rounding::half_away, .zero_before_round = true};
  return emit(to_output, {dequantized(quantized_input(op, key)), y.scale, y.zero});
}

template <Binary::Function function>
void lower_binary(Op& op) {
  const Value a = in_output_units(op, "a");
  op.set_output("y", binary(function, a, in_output_units(op, "b")));
}

template <Compare::Relation relation>
void lower_comparison(Op& op) {
  const auto real = [&](Key key) {
    return op.is_quantized(key) ? dequantized(quantized_input(op, key)) : op.input(key);
  };
  const Value a = real("a");
  op.set_output("y", compare(relation, a, real("b")));
}

void lower_select(Op& op) {
  const Value condition = op.input("condition");
  op.input_of_shape("a", condition.shape());
  op.input_of_shape("b", condition.shape());
  const Value a = in_output_units(op, "a");
  op.set_output("y", select(condition, a, in_output_units(op, "b")));
}

void lower_prelu(Op& op) {
  if (!op.is_quantized("x")) return op.set_output("y", prelu(op.input("x"), op.input("alpha")));
  const Quantized x = quantized_input(op, "x");
  const Quantized alpha = quantized_input(op, "alpha");
  op.set_output("y", quantized_prelu(op.lowering(), x, alpha, encoding_of(op, "y")));
}

}  // namespace

Rows arithmetic_rows() {
  constexpr std::string_view kFused = "a:T b:T activation -> y:T";
  constexpr std::string_view kPlain = "a:T b:T -> y:T";
  constexpr std::string_view kComparison = "a:T b:T -> y:TENSOR_BOOL8";
  return {
      {ADD, kFloats | kInt32, kFused, lower_arithmetic<Binary::add>, 4},
      {ADD, kQuant8, kFused, lower_quantized_sum<Combination::add>, 4, check_sum_scale},
      {SUB, kFloats | kInt32, kFused, lower_arithmetic<Binary::subtract>, 4},
      {SUB, kQuant8, kFused, lower_quantized_sum<Combination::add_negated>, 4, check_sum_scale},
      {MUL, kFloats | kInt32, kFused, lower_arithmetic<Binary::multiply>, 4},
      {MUL, kQuant8, kFused, lower_quantized_mul, 4, check_product_scale},
      {DIV, kFloats | kInt32, kFused, lower_arithmetic<Binary::divide>, 4},
      {MAXIMUM, kNumbers, kPlain, lower_binary<Binary::maximum>},
      {MINIMUM, kNumbers, kPlain, lower_binary<Binary::minimum>},
      {POW, kFloats, kPlain, lower_binary<Binary::power>},
      {LOGICAL_AND, kBool, kPlain, lower_binary<Binary::bitwise_and>},
      {LOGICAL_OR, kBool, kPlain, lower_binary<Binary::bitwise_or>},
      {EQUAL, kNumbers | kBool, kComparison, lower_comparison<Compare::equal>},
      {NOT_EQUAL, kNumbers | kBool, kComparison, lower_comparison<Compare::not_equal>},
      {LESS, kNumbers | kBool, kComparison, lower_comparison<Compare::less>},
      {LESS_EQUAL, kNumbers | kBool, kComparison, lower_comparison<Compare::less_equal>},
      {GREATER, kNumbers | kBool, kComparison, lower_comparison<Compare::greater>},
      {GREATER_EQUAL, kNumbers | kBool, kComparison, lower_comparison<Compare::greater_equal>},
      {SELECT, kNumbers, "condition:TENSOR_BOOL8 a:T b:T -> y:T", lower_select},
      {PRELU, kReals, "x:T alpha:T -> y:T", lower_prelu},
  };
}

}  // namespace qref::nnapi
