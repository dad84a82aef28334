#include "recipes/requantize.h"

#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

using enum ElementType;

bool is_fixed_point(Arithmetic::Scaling scaling) {
  return scaling == Arithmetic::single_rounding || scaling == Arithmetic::double_rounding;
}

// Keeps the top 16 of a multiplier's 32 bits.
std::int64_t cut_to_16_bits(std::int64_t multiplier, Rounding rounding) {
  return std::min<std::int64_t>(shift_right(multiplier, 16, rounding), INT16_MAX) * 65536;
}

// multiplier / 2^shift for each element of their common shape. A shift that Rescale will refuse is kept harmless.
Value real_factors(Lowering& op, Value multiplier, Value shift, ElementType type) {
  const Shape shape = broadcast_shapes(multiplier.shape(), shift.shape());
  std::vector<double> reals = widen<double>(op.builder().known(multiplier), shape);
  const Dims shifts = widen<std::int64_t>(op.builder().known(shift), shape);
  for (std::size_t i = 0; i < reals.size(); ++i)
    reals[i] = std::ldexp(reals[i], -static_cast<int>(std::clamp<Dim>(shifts[i], -64, 64)));
  return op.constant(tensor_of_floats(type, shape, reals));
}

// The zero points and the result's type are those of `like`.
Value by_float_factor(Lowering& op, const ops::Rescale& like, Value x, Value factor, std::string_view prefix) {
  op.expose(text("{}multiplier", prefix), factor);
  if (like.input_zero != 0)
    x = cast(x, bit_width(x.type()) < 32 ? int32 : int64) - static_cast<double>(like.input_zero);
  const Value zero = op.constant(tensor_of_integers(like.type, {}, {like.output_zero}));
  return quantize(op, {.type = like.type, .precision = factor.type(), .multiply = true}, x, factor, zero, prefix);
}

// A direction of rounding asks for one rounding, unless two are asked for as well. A tie rule keeps the format's count.
ops::Rescale switched(ops::Rescale attributes, const Arithmetic& arithmetic) {
  const bool directed = arithmetic.rounding == Rounding::down || arithmetic.rounding == Rounding::toward_zero;
  const bool twice = arithmetic.scaling ? arithmetic.scaling == Arithmetic::double_rounding
                                        : attributes.rounding == Rounding::twice && !directed;
  const Rounding own_single = attributes.rounding == Rounding::twice ? Rounding::half_up : attributes.rounding;
  attributes.rounding = twice ? Rounding::twice : arithmetic.rounding.value_or(own_single);
  if (twice) attributes.second_rounding = arithmetic.rounding.value_or(attributes.second_rounding);
  attributes.zero_before_round = arithmetic.zero_before_round.value_or(attributes.zero_before_round);
  return attributes;
}

}  // namespace

ops::Accumulation accumulation(const Lowering& op, ops::Accumulation formats_own) {
  return op.arithmetic().accumulation.value_or(formats_own);
}

Value rescale(Lowering& op, const ops::Rescale& attributes, Value x, Value multiplier, Value shift,
              std::string_view prefix) {
  const Arithmetic& arithmetic = op.arithmetic();
  if (arithmetic.multiplier_cut && attributes.domain != ops::Rescale::scale16) {
    Dims cut = known_integers(multiplier);
    for (Dim& each : cut) each = cut_to_16_bits(each, *arithmetic.multiplier_cut);
    multiplier = op.constant(tensor_of_integers(multiplier.type(), multiplier.shape(), cut));
  }
  if (arithmetic.scaling && !is_fixed_point(*arithmetic.scaling)) {
    const ElementType precision = arithmetic.scaling == Arithmetic::float32 ? float32 : float64;
    return by_float_factor(op, attributes, x, real_factors(op, multiplier, shift, precision), prefix);
  }
  const Value y = emit(switched(attributes, arithmetic), {x, multiplier, shift});
  op.expose(text("{}multiplier", prefix), multiplier);
  op.expose(text("{}shift", prefix), shift);
  const std::string unrounded = text("{}unrounded", prefix);
  if (op.is_kept(unrounded) && op.builder().is_constant(multiplier) && op.builder().is_constant(shift)) {
    const Value zero = scalar(x, int64, static_cast<double>(attributes.input_zero));
    op.expose(unrounded,
              emit(ops::Dequantize{float64, float64}, {x, real_factors(op, multiplier, shift, float64), zero}));
  }
  return y;
}

Value rescale(Lowering& op, ops::Quantize attributes, Value x, Value multiplier, Value zero, std::string_view prefix) {
  const Arithmetic& arithmetic = op.arithmetic();
  const bool in_bits = arithmetic.multiplier_cut || (arithmetic.scaling && is_fixed_point(*arithmetic.scaling));
  if (in_bits && !is_float(x.type()) && !is_float(attributes.type) && (!zero || zero.size() == 1)) {
    Requantization how{Requantization::float32, Derivation::float32, {}, multiplier.shape(), attributes.type};
    for (const double real : known_floats(multiplier)) how.ratios.push_back({real});
    how.output_zero = zero ? known_integer(zero) : 0;
    return requantize(op, how, x, prefix);
  }
  op.expose(text("{}multiplier", prefix), multiplier);
  attributes.multiply = true;
  return quantize(op, attributes, x, multiplier, zero, prefix);
}

Value quantize(Lowering& op, ops::Quantize attributes, Value x, Value scale, Value zero, std::string_view prefix) {
  const Arithmetic& arithmetic = op.arithmetic();
  attributes.rounding = arithmetic.rounding.value_or(attributes.rounding);
  attributes.zero_before_round = arithmetic.zero_before_round.value_or(attributes.zero_before_round);
  if (arithmetic.scaling == Arithmetic::float32) attributes.precision = float32;
  if (arithmetic.scaling == Arithmetic::binary64) attributes.precision = float64;
  const Value y = emit(attributes, {x, scale, zero});
  if (const std::string unrounded = text("{}unrounded", prefix); op.is_kept(unrounded)) {
    attributes.type = float64;
    attributes.saturate_float = false;
    op.expose(unrounded, emit(attributes, {x, scale, Value()}));
  }
  return y;
}

Value requantize(Lowering& op, const Requantization& how, Value x, std::string_view prefix) {
  const Arithmetic& arithmetic = op.arithmetic();
  const Arithmetic::Scaling scaling = arithmetic.scaling.value_or(
      how.method == Requantization::fixed_point ? Arithmetic::double_rounding : Arithmetic::float32);
  const Derivation derivation = arithmetic.derivation.value_or(how.derivation);
  const ops::Rescale attributes{.type = how.type, .input_zero = how.input_zero, .output_zero = how.output_zero};
  std::vector<double> reals;
  reals.reserve(how.ratios.size());
  for (const ScaleRatio& ratio : how.ratios) reals.push_back(derive(ratio, derivation));

  Dims multipliers;
  Dims shifts;
  if (is_fixed_point(scaling) || arithmetic.multiplier_cut) {
    for (double& real : reals) {
      require(std::isfinite(real), "the scales give a multiplier of {}, expected a finite one", real);
      const Multiplier factor = quantize_multiplier(real);
      multipliers.push_back(factor.multiplier);
      shifts.push_back(factor.shift);
      if (arithmetic.multiplier_cut) {
        real = std::ldexp(static_cast<double>(cut_to_16_bits(factor.multiplier, *arithmetic.multiplier_cut)),
                          -factor.shift);
      }
    }
  }
  if (is_fixed_point(scaling)) {
    return rescale(op, attributes, x, op.constant(tensor_of_integers(int32, how.ratio_shape, multipliers)),
                   op.constant(tensor_of_integers(int32, how.ratio_shape, shifts)), prefix);
  }
  const ElementType precision = scaling == Arithmetic::float32 ? float32 : float64;
  return by_float_factor(op, attributes, x, op.constant(tensor_of_floats(precision, how.ratio_shape, reals)), prefix);
}

Rounding inner_rounding(const Lowering& op, Rounding formats_own) {
  if (op.arithmetic().scaling && !is_fixed_point(*op.arithmetic().scaling)) return formats_own;
  return switched({.rounding = formats_own}, op.arithmetic()).rounding;
}

Multiplier inner_multiplier(const Lowering& op, double real) {
  Multiplier factor = quantize_multiplier(real);
  if (const auto cut = op.arithmetic().multiplier_cut) factor.multiplier = cut_to_16_bits(factor.multiplier, *cut);
  return factor;
}

}  // namespace qref
