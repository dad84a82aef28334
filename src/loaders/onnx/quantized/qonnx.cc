// QONNX's quantizers, which take floats and give floats. They follow the package qonnx: each step is one float32
// operation, and scales and zero points broadcast.
#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "ops/movement.h"
#include "quant/elementary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

using enum ElementType;
using ops::Unary;

// a + b, for a sum that is about to be rounded. `diff` lets a device rearrange a plain Add inside a formula, and would
// then take the wrong rounding of an exact tie for float noise.
Value stated_sum(Value a, Value b) { return emit(ops::MultiplyAdd{}, {a, scalar_like(a, 1), b}); }

Value rounded(Value x, const OnnxNode& node, std::string_view otherwise) {
  const std::string stated = node.string("rounding_mode", otherwise);
  const std::string mode = lower_case(stated);
  if (mode == "round" || mode == "half_even") return unary(Unary::round_half_even, x);
  if (mode == "ceil") return unary(Unary::ceil, x);
  if (mode == "floor") return unary(Unary::floor, x);
  const auto signed_like_x = [&](Unary::Function whole, double offset) {
    const Value size = unary(Unary::abs, x);
    return unary(Unary::sign, x) * unary(whole, offset == 0 ? size : stated_sum(size, scalar_like(x, offset)));
  };
  if (mode == "up") return signed_like_x(Unary::ceil, 0);
  if (mode == "down") return signed_like_x(Unary::floor, 0);
  if (mode == "half_up") return signed_like_x(Unary::floor, 0.5);
  if (mode == "half_down") return signed_like_x(Unary::ceil, -0.5);
  invalid("rounding_mode is \"{}\", expected ROUND, HALF_EVEN, CEIL, FLOOR, UP, DOWN, HALF_UP or HALF_DOWN", stated);
}

// Brevitas writes a width as a float, and some other tools as an integer.
double bit_width_at(const Lowering& op, Dim at) {
  const double bits = known_float(to_float64(as_scalar("a bit width", op.input(at))));
  require(1 <= bits && bits <= 64, "a bit width is {}, expected 1 to 64", bits);
  return bits;
}

// To the integers of this many bits. `narrow` leaves out the lowest of the signed ones, or the highest of the unsigned.
Value clamped(Value x, double bits, bool is_signed, bool narrow) {
  const auto count = static_cast<float>(elementary::pow(2, is_signed ? bits - 1 : bits));
  const float low = is_signed ? (narrow ? 1.0F : 0.0F) - count : 0.0F;
  const float high = count - (narrow && !is_signed ? 2.0F : 1.0F);
  return emit(ops::Clamp{}, {x, scalar_like(x, low), scalar_like(x, high)});
}

// 1 if x >= 0, and otherwise -1.
Value bipolar(Value x) {
  return select(compare(ops::Compare::greater_equal, x, scalar_like(x, 0)), scalar_like(x, 1), scalar_like(x, -1));
}

Value zero_point(const Lowering& op) { return cast(op.input(2), float32); }

// x / scale + zero point
Value in_steps(const Lowering& op) { return stated_sum(op.input(0) / op.input(1), zero_point(op)); }

void int_quant(Lowering& op, const OnnxNode& node) {
  const double bits = bit_width_at(op, 3);
  const bool is_signed = node.flag("signed");
  const Value steps = in_steps(op);
  const Value whole = rounded(clamped(steps, bits, is_signed, node.flag("narrow")), node, "ROUND");
  op.set_output(0, ((bits == 1 && is_signed ? bipolar(steps) : whole) - zero_point(op)) * op.input(1));
}

void bipolar_quant(Lowering& op, const OnnxNode& /*node*/) { op.set_output(0, bipolar(op.input(0)) * op.input(1)); }

// 2^round(log2 x), of each element.
Value nearest_power_of_two(Value x) {
  std::vector<double> values = known_floats(x);
  for (double& value : values) {
    require(value > 0 && std::isfinite(value), "the scales have a ratio of {}, expected a positive one", value);
    value = std::ldexp(1, static_cast<int>(round_whole(elementary::log2(value), Rounding::half_even)));
  }
  return constant(x, tensor_of_floats(float32, x.shape(), values));
}

// The first version drops as many bits as the widths differ by, and keeps its scale. The second has one more input, the
// output's scale, which says how many to drop. Files do not always import the version that they hold.
void trunc(Lowering& op, const OnnxNode& node) {
  const Value stored = unary(Unary::round_half_even, in_steps(op));
  if (!op.optional_input(5)) {
    require(!node.has("signed") && !node.has("narrow"), "signed and narrow need the form with six inputs");
    const double divisor = elementary::pow(2, bit_width_at(op, 3) - bit_width_at(op, 4));
    return op.set_output(0, (rounded(stored / divisor, node, "FLOOR") - zero_point(op)) * op.input(1));
  }
  const Value scale = cast(op.input(4), float32);
  const Value divisor = nearest_power_of_two(scale / op.input(1));
  const Value steps = clamped(stored / divisor, bit_width_at(op, 5), node.flag("signed", true), node.flag("narrow"));
  op.set_output(0, (rounded(steps, node, "FLOOR") - zero_point(op) / divisor) * scale);
}

constexpr std::string_view kQuant = "X:float32 scale:float32 zeropt:numbers bitwidth:numbers -> Y:float32";
constexpr std::string_view kQuantAttributes = "narrow:int! rounding_mode:string signed:int!";

constexpr OperatorRow kRows[] = {
    {"qonnx.custom_op.general.IntQuant", kQuant, kQuantAttributes, "", int_quant},
    {"qonnx.custom_op.general.Quant", kQuant, kQuantAttributes, "", int_quant},
    {"qonnx.custom_op.general.BipolarQuant", "X:float32 scale:float32 -> Y:float32", "", "", bipolar_quant},
    {"qonnx.custom_op.general.Trunc",
     "X:float32 scale:float32 zeropt:numbers in_bitwidth:numbers out_scale_or_bitwidth:numbers out_bitwidth:numbers? "
     "-> Y:float32",
     "narrow:int rounding_mode:string signed:int", "", trunc},
};

}  // namespace

OperatorRows qonnx_operators() { return kRows; }

}  // namespace qref::onnx
