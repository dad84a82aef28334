// Functions of one tensor, element by element. Those on 8-bit values become tables.
#include <algorithm>
#include <cmath>
#include <limits>

#include "loaders/nnapi/quantization.h"
#include "ops/quantize.h"
#include "quant/fixed_point.h"
#include "recipes/activations.h"
#include "tensor/elements.h"

namespace qref::nnapi {
namespace {

using enum OperationType;
using ops::Unary;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <Unary::Function function>
void lower_unary(Op& op) {
  op.set_output("y", unary(function, op.input("x")));
}

template <Activation activation>
void lower_relu(Op& op) {
  op.set_raw_output("y", activate(op, activation, op.input("x")), "x");
}

// The 32-bit curve of x with 4 integer bits, less `dropped_bits` of its fraction.
Value quantized_curve(const Op& op, std::int32_t (*curve)(std::int32_t, int), int dropped_bits) {
  const Value x = op.input("x");
  const FixedPointInput input(op, double{op.scale("x")} * 0x1p27, 4);
  return tabulate(x, [&](Dim value) -> double {
    const Dim d = value - op.zero_point("x");
    const Dim reach = x.type() == ElementType::int8 ? input.radius - 1 : input.radius;
    if (d < -reach) return -kInfinity;
    if (d > reach) return kInfinity;
    return static_cast<double>(shift_right(curve(input.scaled(d), 4), dropped_bits, Rounding::half_away) +
                               op.zero_point("y"));
  });
}

void lower_quantized_logistic(Op& op) { op.set_output("y", quantized_curve(op, fixed_point::sigmoid, 23)); }
void lower_quantized_tanh(Op& op) { op.set_output("y", quantized_curve(op, fixed_point::tanh, 24)); }

// multiplier / 2^15 * 2^exponent
struct Multiplier16 {
  std::int16_t multiplier;
  int exponent;

  explicit Multiplier16(float real) {
    if (!std::isfinite(real)) unpredictable("a ratio of its scales overflows float32");
    const Multiplier wide = quantize_multiplier(real);
    multiplier = saturated(shift_right(wide.multiplier, 16, Rounding::half_up));
    exponent = 31 - wide.shift;
  }

  static std::int16_t saturated(Dim x) { return static_cast<std::int16_t>(saturate(x, ElementType::int16)); }

  // x * 2^e, for an e of either sign. Any shift from 16 up saturates alike.
  static std::int16_t shifted(Dim x, int e) {
    return saturated(e > 0 ? x * (Dim{1} << std::min(e, 16)) : shift_right(x, -e, Rounding::half_away));
  }
};

// x * gate(x), where gate(x) = clamp(x / 3, -1, 1) / 2 + 1 / 2. It all has 16 bits, and x gets 7 more of fraction.
void lower_quantized_hard_swish(Op& op) {
  const float fine_scale = op.scale("x") / 128;
  const Multiplier16 to_output(fine_scale / op.scale("y"));
  const Multiplier16 to_gate(fine_scale / (3.0F / 32768));
  if (to_output.exponent > 0) {
    invalid("{} has scale {}, expected more than {}: the output multiplier must be below 1", op.describe("y"),
            op.scale("y"), fine_scale);
  }
  const auto entry = [&](Dim value) {
    const auto v = static_cast<std::int16_t>(128 * (value - op.zero_point("x")));
    const int early_shift = std::max(to_gate.exponent - 1, 0);
    const std::int16_t product = fixed_point::multiply(Multiplier16::shifted(v, early_shift), to_gate.multiplier);
    const Dim gate = (Multiplier16::shifted(product, to_gate.exponent - early_shift) + 32768) >> 1;
    const Dim y = gate * fixed_point::multiply(v, to_output.multiplier) / 32768;
    return static_cast<double>(Multiplier16::shifted(y, to_output.exponent) + op.zero_point("y"));
  };
  op.set_output("y", tabulate(op.input("x"), entry));
}

void lower_hard_swish(Op& op) { op.set_output("y", hard_swish(op.input("x"))); }
void lower_elu(Op& op) { op.set_output("y", elu(op.input("x"), op.real("alpha"))); }
void lower_rsqrt(Op& op) { op.set_output("y", reciprocal_sqrt(op.input("x"))); }

// Each step is in float32. Below zero the root is NaN, which quantizes to the highest value.
void lower_quantized_rsqrt(Op& op) {
  const auto entry = [&](Dim value) {
    const float real = static_cast<float>(value - op.zero_point("x")) * op.scale("x");
    return real <= 0 ? kInfinity : double{std::round(1 / std::sqrt(real) / op.scale("y"))} + op.zero_point("y");
  };
  op.set_output("y", tabulate(op.input("x"), entry));
}

void lower_quantize(Op& op) {
  const Value x = op.input("x");
  const Value nan_as_infinity = binary(ops::Binary::minimum_number, x, scalar_like(x, kInfinity));
  op.set_output("y", quantized(op, "y", nan_as_infinity));
}

void lower_dequantize(Op& op) {
  const Value x = op.input("x");
  const Operand& declared = op.operand("x");
  if (declared.type != OperandType::TENSOR_QUANT8_SYMM_PER_CHANNEL) {
    return op.set_output("y", cast(dequantized(op, "x", x), op.element_type("y")));
  }
  const std::vector<double> scales(declared.channel_scales.begin(), declared.channel_scales.end());
  const Value scale = constant(x, tensor_of_floats(ElementType::float32, {std::ssize(scales)}, scales));
  op.set_output("y", emit(ops::Dequantize{.type = op.element_type("y")},
                          {x, along_axis(scale, declared.channel_dim, x.rank()), Value()}));
}

void lower_cast(Op& op) {
  const Value x = op.input("x");
  const ElementType type = op.element_type("y");
  const bool clamps = type == ElementType::uint8;
  if (clamps && is_float(x.type())) check_range(x, "x", -kInfinity, kInfinity);  // A NaN has no uint8.
  op.set_output("y", cast(x, type, clamps ? Overflow::saturate : Overflow::unpredictable));
}

}  // namespace

Rows function_rows() {
  using enum OperandType;
  constexpr std::string_view kUnary = "x:T -> y:T";
  return {
      {ABS, kFloats | kInt32, kUnary, lower_unary<Unary::abs>},
      {NEG, kFloats | kInt32, kUnary, lower_unary<Unary::negate>},
      {FLOOR, kFloats, kUnary, lower_unary<Unary::floor>, 4},
      {EXP, kFloats, kUnary, lower_unary<Unary::exp>},
      {LOG, kFloats, kUnary, lower_unary<Unary::log>},
      {SIN, kFloats, kUnary, lower_unary<Unary::sin>},
      {SQRT, kFloats, kUnary, lower_unary<Unary::sqrt>},
      {RSQRT, kFloats, kUnary, lower_rsqrt},
      {RSQRT, kQuant8, kUnary, lower_quantized_rsqrt},
      {LOGICAL_NOT, kBool, kUnary, lower_unary<Unary::bitwise_not>},
      {RELU, kReals, kUnary, lower_relu<Activation::relu>, 4},
      {RELU1, kReals, kUnary, lower_relu<Activation::relu1>, 4},
      {RELU6, kReals, kUnary, lower_relu<Activation::relu6>, 4},
      {LOGISTIC, kFloats, kUnary, lower_unary<Unary::sigmoid>, 4},
      {LOGISTIC, kQuant8, kUnary, lower_quantized_logistic, 4, check_output_spans_0_to_1},
      {TANH, kFloats, kUnary, lower_unary<Unary::tanh>, 4},
      {TANH, kQuant8, kUnary, lower_quantized_tanh, 4, check_output_spans_minus_1_to_1},
      {HARD_SWISH, kFloats, kUnary, lower_hard_swish},
      {HARD_SWISH, kQuant8, kUnary, lower_quantized_hard_swish},
      {ELU, kFloats, "x:T alpha:F -> y:T", lower_elu},
      {QUANTIZE, kFloats, "x:T -> y:TENSOR_QUANT8_ASYMM/TENSOR_QUANT8_ASYMM_SIGNED", lower_quantize},
      {DEQUANTIZE, kQuant8 | TENSOR_QUANT8_SYMM | TENSOR_QUANT8_SYMM_PER_CHANNEL,
       "x:T -> y:TENSOR_FLOAT32/TENSOR_FLOAT16", lower_dequantize, 4},
      {CAST, kFloats | kInt32 | kUint8, "x:T -> y:TENSOR_FLOAT32/TENSOR_FLOAT16/TENSOR_INT32/TENSOR_QUANT8_ASYMM",
       lower_cast},
      {CAST, kBool | kInt8 | TENSOR_QUANT8_SYMM | TENSOR_QUANT16_SYMM | TENSOR_QUANT16_ASYMM, kUnary, lower_cast},
  };
}

}  // namespace qref::nnapi
