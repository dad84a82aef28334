// Operations on two or three tensors, element by element.
#include <algorithm>

#include "loaders/nnapi/quantization.h"
#include "recipes/activations.h"

namespace qref::nnapi {
namespace {

using enum OperationType;
using ops::Binary;
using ops::Compare;

// Both inputs go to a common unit, t / 2^20, which leaves room for their sum.
Value quantized_sum(const Op& op, double sign_of_b) {
  constexpr double kHeadroom = 1 << 20;
  const double t = 2.0 * std::max(op.scale("a"), op.scale("b"));
  const ScaleRatio to_output{.first = t, .divisor = kHeadroom * op.scale("y")};
  if (to_output.first >= to_output.divisor) {
    invalid("{} has scale {}, expected more than {}: the output multiplier must be below 1", op.describe("y"),
            op.scale("y"), t / kHeadroom);
  }
  const Value a = scale_to_int32(op, centered(op, "a", op.input("a")) * kHeadroom,
                                 {.first = op.scale("a"), .divisor = t}, Derivation::binary64, "a_");
  const Value b = scale_to_int32(op, centered(op, "b", op.input("b")) * kHeadroom,
                                 {.first = sign_of_b * op.scale("b"), .divisor = t}, Derivation::binary64, "b_");
  const Value sum = a + b;
  op.lowering().expose("accumulator", sum);
  return scale_to_output(op, sum, {to_output}, Derivation::binary64);
}

void check_product_scale(const Declaration& op) {
  if (const float product = op.scale("a") * op.scale("b"); op.scale("y") <= product) {
    invalid("{} has scale {}, expected more than {}, the product of the inputs' scales", op.describe("y"),
            op.scale("y"), product);
  }
}

Value quantized_product(const Op& op) {
  const Value product = centered(op, "a", op.input("a")) * centered(op, "b", op.input("b"));
  op.lowering().expose("accumulator", product);
  return scale_to_output(op, product, {{op.scale("a"), op.scale("b"), op.scale("y")}}, Derivation::float32_product);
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
  } else if (!op.is_quantized("y")) {
    op.set_output("y", activate(op, binary(function, op.input("a"), op.input("b"))));
  } else if (function == Binary::multiply) {
    op.set_output("y", activate(op, quantized_product(op)));
  } else {
    op.set_output("y", activate(op, quantized_sum(op, function == Binary::subtract ? -1 : 1)));
  }
}

template <Binary::Function function>
void lower_binary(Op& op) {
  const Value a = in_output_units(op, "a");
  op.set_output("y", binary(function, a, in_output_units(op, "b")));
}

template <Compare::Relation relation>
void lower_comparison(Op& op) {
  const auto real = [&](Key key) { return op.is_quantized(key) ? dequantized(op, key, op.input(key)) : op.input(key); };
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
  // Each branch sees 0 where the other is taken, so that only a value that is used can overflow.
  const Value x = centered(op, "x", op.input("x"));
  const Value product = clamp(x, INT32_MIN, 0) * centered(op, "alpha", op.input("alpha"));
  op.lowering().expose("accumulator", product);
  const Value negative =
      scale_to_output(op, product, {{op.scale("x"), op.scale("alpha"), op.scale("y")}}, Derivation::float32_product);
  const Value positive =
      scale_to_output(op, clamp(x, 0, INT32_MAX), {{.first = op.scale("x"), .divisor = op.scale("y")}},
                      Derivation::float32, "positive_");
  op.set_output("y", select(compare(Compare::less, x, scalar_like(x, 0)), negative, positive));
}

}  // namespace

Rows arithmetic_rows() {
  constexpr std::string_view kFused = "a:T b:T activation -> y:T";
  constexpr std::string_view kPlain = "a:T b:T -> y:T";
  constexpr std::string_view kComparison = "a:T b:T -> y:TENSOR_BOOL8";
  return {
      {ADD, kNumbers, kFused, lower_arithmetic<Binary::add>, 4},
      {SUB, kNumbers, kFused, lower_arithmetic<Binary::subtract>, 4},
      {MUL, kFloats | kInt32, kFused, lower_arithmetic<Binary::multiply>, 4},
      {MUL, kQuant8, kFused, lower_arithmetic<Binary::multiply>, 4, check_product_scale},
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
