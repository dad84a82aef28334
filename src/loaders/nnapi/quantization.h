// The steps that NNAPI's quantized operations are made of. Each takes scales and zero points from the named operands.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "loaders/nnapi/op.h"
#include "quant/multiplier.h"

namespace qref::nnapi {

/// The codes of an operation's "activation".
enum class Activation { none, relu, relu1, relu6 };

/// Clamps y, which is a value of the first output. If that is quantized, a bound b is z + round(f32(b / s)).
Value activate(const Op& op, Activation activation, Value y);

/// The same, with the operation's own "activation".
Value activate(const Op& op, Value y);

/// x - z as int32, for a value x of the operand.
Value centered(const Op& op, Key key, Value x);

/// f32(s * (x - z)) as float32.
Value dequantized(const Op& op, Key key, Value x);

/// round(f32(x / s)) + z in the operand's type, saturated. Halves go away from zero.
Value quantized(const Op& op, Key key, Value x);

/// The input with the first output's scale and zero point: round(f32(s * (x - z)) / so + zo), in binary64.
/// One that is not quantized stays as it is.
Value in_output_units(const Op& op, Key key);

/// The int32 x times a ratio, by a 32-bit multiplier and two roundings, plus the first output's zero point and
/// saturated to its type. There is one ratio, or one for each index of the last axis.
Value scale_to_output(const Op& op, Value x, std::vector<ScaleRatio> ratios, Derivation derivation,
                      std::string_view prefix = "");

/// The same with no zero point, to int32.
Value scale_to_int32(const Op& op, Value x, const ScaleRatio& ratio, Derivation derivation, std::string_view prefix);

/// A function of the 8-bit x as a table of x's type. `entry` gives a stored value's result, which is then saturated.
Value tabulate(Value x, const std::function<double(Dim)>& entry);

/// How a difference d of the stored values of "x" enters a 32-bit curve.
struct FixedPointInput {
  /// `ratio` turns d into a number with this many integer bits. It is invalid unless above 1.
  FixedPointInput(const Op& op, double ratio, int integer_bits);

  /// For |d| <= radius.
  std::int32_t scaled(Dim d) const;

  Multiplier factor;
  Dim radius;  ///< Beyond it d would overflow, and the curve is taken to be flat.
};

/// The output "y" has scale 1/256 and the lowest zero point, or scale 1/128 and the middle one.
void check_output_spans_0_to_1(const Declaration& op);
void check_output_spans_minus_1_to_1(const Declaration& op);

}  // namespace qref::nnapi
