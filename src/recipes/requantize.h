// The lowerings that make and requantize integer accumulators. Every format goes through these, because this is where
// the switches of --arithmetic apply and where the inner values get their names.
#pragma once

#include <string_view>
#include <vector>

#include "graph/lowering.h"
#include "ops/accumulator.h"
#include "ops/quantize.h"
#include "ops/rescale.h"
#include "quant/multiplier.h"

namespace qref {

/// How this operation's integer convolution or matrix product holds its sums, given the format's own rule.
ops::Accumulation accumulation(const Lowering& op, ops::Accumulation formats_own);

/// A Rescale whose multiplier and shift the model gives. Exposes "<prefix>multiplier" and "<prefix>shift",
/// and as all that follow do, "<prefix>unrounded": the float64 value that is rounded.
Value rescale(Lowering& op, const ops::Rescale& attributes, Value x, Value multiplier, Value shift,
              std::string_view prefix = "");

/// A Quantize that multiplies x by a float32 which may be a run-time value. Exposes "<prefix>multiplier".
Value rescale(Lowering& op, ops::Quantize attributes, Value x, Value multiplier, Value zero,
              std::string_view prefix = "");

/// A Quantize to an operation's result. `zero` may be absent.
Value quantize(Lowering& op, ops::Quantize attributes, Value x, Value scale, Value zero, std::string_view prefix = "");

struct Requantization {
  enum Method {
    fixed_point,  ///< Rescale by quantize_multiplier() of the ratio, rounding twice: NNAPI's.
    float32,      ///< saturate(round_half_even(f32(f32(x - input_zero) * f32(ratio))) + output_zero): ONNX's.
  };
  Method method;
  Derivation derivation;
  std::vector<ScaleRatio> ratios;
  Shape ratio_shape;  ///< Broadcasts to x: none for one ratio, {C} for one on each index of the last axis.
  ElementType type;
  std::int64_t input_zero = 0;
  std::int64_t output_zero = 0;
};

/// Scales the integers x by a ratio of scales. Exposes "<prefix>multiplier", and in fixed point "<prefix>shift".
Value requantize(Lowering& op, const Requantization& how, Value x, std::string_view prefix = "");

/// For an operator that applies multipliers inside itself: its rounding and a multiplier, as the switches leave them.
Rounding inner_rounding(const Lowering& op, Rounding formats_own);
Multiplier inner_multiplier(const Lowering& op, double real);

}  // namespace qref
