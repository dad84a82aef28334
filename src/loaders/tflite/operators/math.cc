// Elementwise operators that read no scale: float functions, integer arithmetic, logic and casts.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "loaders/tflite/op.h"
#include "ops/movement.h"
#include "recipes/rearrange.h"
#include "recipes/statistics.h"
#include "tensor/elements.h"

namespace qref::tflite {
namespace {

using enum ElementType;
using ops::Binary;
using ops::Compare;
using ops::Unary;

Value compare_to(Compare::Relation relation, Value x, double number) {
  return compare(relation, x, scalar_like(x, number));
}

template <Unary::Function kFunction>
void lower_unary(Op& op) {
  op.set_output(unary(kFunction, op.input_like_output(), Overflow::wrap));
}

void lower_square(Op& op) {
  const Value x = op.input_of_type(0, {float16, bfloat16, float32});
  op.set_output(x * x);
}

// Ties go to even. LiteRT adds 1 to the floor to round up, so a negative number that becomes 0 loses its sign.
void lower_round(Op& op) {
  const Value x = op.input_like_output();
  op.set_output(select(compare_to(Compare::equal, x, 0), x, unary(Unary::round_half_even, x) + 0.0));
}

// Of two floats, the first if it beats the second, and otherwise the second: so also for a NaN, and for 0 and -0.
template <Binary::Function kFunction>
void lower_extreme(Op& op) {
  const Value a = op.input_like_output(0);
  const Value b = op.input_like_output(1);
  const Compare::Relation beats = kFunction == Binary::maximum ? Compare::greater : Compare::less;
  op.set_output(is_float(a.type()) ? select(compare(beats, a, b), a, b) : binary(kFunction, a, b));
}

void lower_pow(Op& op) {
  const Value base = op.input_of_type(0, {float16, float32, int32});
  const Value exponent = op.input_like_output(1);
  if (base.type() == int32) check_range(exponent, "an exponent", 0, HUGE_VAL, Verdict::invalid);
  op.set_output(binary(Binary::power, base, exponent));
}

void check_divisor(Value divisor) {
  const Value wide = to_float64(divisor);
  const Value magnitude = binary(Binary::minimum_number, unary(Unary::abs, wide), scalar_like(wide, HUGE_VAL));
  check_range(magnitude, "the divisor's magnitude", is_float(divisor.type()) ? 0x1p-149 : 1, HUGE_VAL,
              Verdict::invalid);
}

void lower_floor_div(Op& op) {
  const Value b = op.input_like_output(1);
  check_divisor(b);
  op.set_output(binary(Binary::floor_divide, op.input_like_output(0), b, Overflow::wrap));
}

// A float remainder of 0 keeps the dividend's sign.
void lower_floor_mod(Op& op) {
  const Value a = op.input_like_output(0);
  const Value b = op.input_like_output(1);
  if (!is_float(a.type())) {
    check_divisor(b);
    return op.set_output(binary(Binary::modulo, a, b));
  }
  const Value rest = binary(Binary::remainder, a, b);
  op.set_output(select(compare_to(Compare::equal, rest, 0), rest, binary(Binary::modulo, a, b)));
}

// (y, x): the angle of the point, in binary64 and rounded once.
void lower_atan2(Op& op) {
  op.input_of_type(0, {float16, bfloat16, float32, float64});
  const Value y = to_float64(op.input_like_output(0));
  const Value x = to_float64(op.input_like_output(1));
  op.input_of_shape(1, y.shape());
  const auto has_sign_bit = [](Value v) { return compare_to(Compare::less, emit(ops::Bitcast{int64}, {v}), 0); };
  const Value height = unary(Unary::abs, y);
  const Value width = unary(Unary::abs, x);
  // Two zeros have a slope of 0, and two infinities a slope of 1.
  const Value slope = select(compare(Compare::equal, height, width), unary(Unary::sign, height), height / width);
  const Value acute = unary(Unary::atan, slope);
  const Value upper = select(has_sign_bit(x), std::numbers::pi - acute, acute);
  op.set_output(cast(select(has_sign_bit(y), -upper, upper), op.output_type()));
}

template <Binary::Function kFunction>
void lower_logic(Op& op) {
  op.set_output(binary(kFunction, op.input_of_type(0, {boolean}), op.input_like_output(1)));
}

void lower_logical_not(Op& op) { op.set_output(unary(Unary::bitwise_not, op.input_of_type(0, {boolean}))); }

constexpr Types kBitTypes = {int8, uint8, int16, uint16, int32, uint32};

void lower_bitwise_xor(Op& op) {
  op.set_output(binary(Binary::bitwise_xor, op.input_of_type(0, kBitTypes), op.input_like_output(1)));
}

void lower_right_shift(Op& op) {
  const Value x = op.input_of_type(0, kBitTypes);
  op.set_output(binary(Binary::shift_right, x, clamp(op.input_like_output(1), 0, bit_width(x.type()) - 1)));
}

// Scales are ignored. Integers wrap; floats are cut toward zero and saturate, and a NaN gives the highest value.
void lower_cast(Op& op) {
  const Value x = op.input();
  if (!is_float(x.type()) || !is_integer(op.output_type())) {
    return op.set_output(cast(x, op.output_type(), Overflow::wrap));
  }
  const Value wide = to_float64(x);
  const Value without_nan = binary(Binary::minimum_number, wide, scalar_like(wide, HUGE_VAL));
  op.set_output(cast(without_nan, op.output_type(), Overflow::saturate));
}

ElementType unsigned_of_width(ElementType type) {
  switch (bit_width(type)) {
    case 8: return uint8;
    case 16: return uint16;
    case 32: return uint32;
    case 64: return uint64;
    default: unsupported("the bits of {} cannot be cast", type);
  }
}

// A wider type's element is a last axis of narrower ones, the lowest bits first.
void lower_bitcast(Op& op) {
  const ElementType to = unsigned_of_width(op.output_type());
  Value bits = emit(ops::Bitcast{unsigned_of_width(op.input().type())}, {op.input()});
  const int from_width = bit_width(bits.type());
  const int to_width = bit_width(to);
  const auto shifts = [&](int narrow_width, ElementType wide) {
    return cast(counting(bits.builder(), bit_width(wide) / narrow_width) * narrow_width, wide);
  };
  if (from_width > to_width) {
    const Value parts = binary(Binary::shift_right, insert_axis(bits, bits.rank()), shifts(to_width, bits.type()));
    bits = cast(parts, to, Overflow::wrap);
  } else if (from_width < to_width) {
    require(bits.dim(-1) == to_width / from_width, "the input has shape {}, expected a last extent of {}", bits.shape(),
            to_width / from_width);
    const Value parts = binary(Binary::shift_left, cast(bits, to), shifts(from_width, to));
    bits = remove_axes(reduce(Binary::add, parts, {bits.rank() - 1}), {bits.rank() - 1});
  }
  op.set_output(emit(ops::Bitcast{op.output_type()}, {bits}));
}

// The number of boundaries that x is not below. Integers are compared as float32.
void lower_bucketize(Op& op) {
  Value x = op.input_of_type(0, {float32, float64, int32, int64});
  if (is_integer(x.type())) x = cast(x, float32);
  const std::vector<float>& boundaries = op.reals("boundaries");
  require(std::ranges::is_sorted(boundaries), "the boundaries are not in ascending order");
  const Dim count = std::ssize(boundaries);
  const Value bounds = constant(x, tensor_of_floats(x.type(), {count}, {boundaries.begin(), boundaries.end()}));
  const Value below = cast(compare(Compare::less, insert_axis(x, x.rank()), bounds), int32);
  op.set_output(static_cast<double>(count) - remove_axes(reduce(Binary::add, below, {x.rank()}), {x.rank()}));
}

// Rounds to one of 2^num_bits levels, after moving their range so that 0 is one of them. Every step is in float32.
void lower_fake_quant(Op& op) {
  const Value x = op.input_of_type(0, {float32});
  if (op.flag("narrow_range")) unsupported("narrow_range is set, which LiteRT does not run either");
  const Dim bits = op.integer("num_bits");
  require(1 <= bits && bits <= 16, "num_bits is {}, expected 1 to 16", bits);
  const auto top = static_cast<float>((1 << bits) - 1);
  const float step = (op.real("max") - op.real("min")) / top;
  require(step > 0 && std::isfinite(step), "min is {} and max {}, expected a finite range", op.real("min"),
          op.real("max"));
  const float zero = std::round(std::clamp(0 - op.real("min") / step, 0.0F, top));
  const float low = (0 - zero) * step;
  const float high = (top - zero) * step;
  op.set_output(unary(Unary::round_half_away, (clamp(x, low, high) - low) * (1 / step)) * step + low);
}

// LiteRT's reference kernel leaves out the window's last cell. This is the documented formula, as its other kernels.
void lower_local_response_normalization(Op& op) {
  op.input_of_rank(0, 4);
  const Dim radius = op.integer_from("radius", 0);
  op.set_output(normalize_locally(op.input_of_type(0, {float32}),
                                  {3, radius, radius, op.real("bias"), op.real("alpha"), op.real("beta")}));
}

}  // namespace

Rows math_rows() {
  return {
      {"ATAN2", 2, 1, lower_atan2},
      {"BITCAST", 1, 1, lower_bitcast},
      {"BITWISE_XOR", 2, 1, lower_bitwise_xor},
      {"BUCKETIZE", 1, 1, lower_bucketize, "BucketizeOptions"},
      {"CAST", 1, 1, lower_cast},
      {"CEIL", 1, 1, lower_unary<Unary::ceil>},
      {"COS", 1, 1, lower_unary<Unary::cos>},
      {"FAKE_QUANT", 1, 1, lower_fake_quant, "FakeQuantOptions"},
      {"FLOOR", 1, 1, lower_unary<Unary::floor>},
      {"FLOOR_DIV", 2, 1, lower_floor_div},
      {"FLOOR_MOD", 2, 1, lower_floor_mod},
      {"LOCAL_RESPONSE_NORMALIZATION", 1, 1, lower_local_response_normalization, "LocalResponseNormalizationOptions"},
      {"LOGICAL_AND", 2, 1, lower_logic<Binary::bitwise_and>},
      {"LOGICAL_NOT", 1, 1, lower_logical_not},
      {"LOGICAL_OR", 2, 1, lower_logic<Binary::bitwise_or>},
      {"MAXIMUM", 2, 1, lower_extreme<Binary::maximum>},
      {"MINIMUM", 2, 1, lower_extreme<Binary::minimum>},
      {"NEG", 1, 1, lower_unary<Unary::negate>},
      {"POW", 2, 1, lower_pow},
      {"RIGHT_SHIFT", 2, 1, lower_right_shift},
      {"ROUND", 1, 1, lower_round},
      {"SIGN", 1, 1, lower_unary<Unary::sign>},
      {"SIN", 1, 1, lower_unary<Unary::sin>},
      {"SQUARE", 1, 1, lower_square},
  };
}

}  // namespace qref::tflite
