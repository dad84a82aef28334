// Quantized values, as every recipe takes them.
#pragma once

#include <functional>
#include <optional>

#include "graph/lowering.h"

namespace qref {

/// real = scale * (stored - zero). Either may be a run-time value.
struct Encoding {
  Value scale;  ///< A float32 scalar.
  Value zero;   ///< A scalar of the stored type.

  ElementType type() const { return zero.type(); }
};

struct Quantized {
  Value stored;
  Value scale;  ///< float32. A scalar, unless a recipe says that it takes one for each channel. Absent if none is read.
  Value zero;   ///< Of the stored type, and likewise.

  Encoding encoding() const { return {scale, zero}; }
};

// For formats whose scales and zero points are numbers in the file.
Encoding constant_encoding(Value beside, ElementType type, float scale, Dim zero);
Quantized with_encoding(Value stored, float scale, Dim zero);

/// Gives an inner value the layout that the source model has, for users to see.
using SourceLayout = std::function<Value(Value)>;

/// stored - zero, as int32.
Value centered(const Quantized& x);

/// f32(f32(stored - zero) * scale)
Value dequantized(const Quantized& x);

/// A scalar scale, as the float that it is.
float known_scale(Value scale);

/// p, if log2(scale) is within 0.001 of the whole number p.
std::optional<int> power_of_two_exponent(float scale);

/// The activation that an operation applies to its result. NNAPI and TFLite number these alike.
enum class FusedActivation { none, relu, relu1, relu6 };

/// Clamps y. If it is quantized, and so has an encoding, a bound b is zero + round(f32(b / scale)).
Value activate(FusedActivation activation, Value y, const Encoding& encoding = {});

/// The same for a quantized y, but with Quirk::bound_rounded_to_even at `site` the bound is f32(f32(b / scale) + zero),
/// rounded to even.
Value activate(Lowering& op, const Site& site, FusedActivation activation, Value y, const Encoding& encoding);

/// A function of the 8-bit x as a table of x's type. `entry` gives a stored value's result, which is then saturated.
Value look_up(Value x, const std::function<double(Dim)>& entry);

}  // namespace qref
