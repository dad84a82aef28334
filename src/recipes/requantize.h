// The three steps that a Description decides: how a sum is held, how an integer is scaled, how a float is quantized.
// Every format goes through these, so that each switch reaches it, and its sites and inner values are recorded.
#pragma once

#include <string_view>
#include <variant>

#include "arithmetic/requantizer.h"
#include "graph/lowering.h"
#include "ops/quantize.h"
#include "ops/rescale.h"

namespace qref {

/// How a convolution or matrix product holds its sums, which have this type.
ops::Accumulation accumulation(Lowering& op, const Site& site, ElementType sum_type);

/// A ScaleRatio of floats in the graph, which broadcast together. The last two may be absent, for 1.
struct Scales {
  Value first;
  Value second;
  Value divisor;
};

/// multiplier / 2^shift, for an operation that is given these or computes them from its data.
struct GivenMultiplier {
  Value multiplier;
  Value shift;
  ops::Rescale::Domain domain = ops::Rescale::shifted_int32;
  std::int64_t input_zero = 0;  ///< Taken off x first.
};

/// It broadcasts to the value that is scaled.
using Factor = std::variant<ScaleRatio, Scales, GivenMultiplier>;

/// saturate(round(x * factor) + zero), in the type of the scalar `zero`, as the arithmetic at `site` has it.
/// An int64 x makes it a site with a wide sum. Exposes the multiplier, any shift, and the unrounded value.
Value requantize(Lowering& op, Site site, Value x, const Factor& factor, Value zero);

/// saturate(round(x / scale) + zero) of a float x. `attributes` gives the types, and the arithmetic at `site` the
/// rounding. `zero` may be absent. Exposes the unrounded value.
Value quantize(Lowering& op, const Site& site, ops::Quantize attributes, Value x, Value scale, Value zero);

// For recipes that apply a factor in a way of their own.

/// The arithmetic at a site whose factors have the form of `like`. Records the site, as "<verb> by <switches>".
Requantizer requantizer_at(Lowering& op, const Site& site, const Factor& like, std::string_view verb = "scales");

/// The float that `how`, which is not in fixed point, multiplies by.
Value float_factor(Lowering& op, const Requantizer& how, const Factor& factor);

/// A Rescale with the roundings of `how`, which is in fixed point.
ops::Rescale rescale_for(const Requantizer& how);

}  // namespace qref
