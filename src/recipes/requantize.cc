#include "recipes/requantize.h"

#include <algorithm>
#include <cmath>

#include "arithmetic/settings.h"
#include "graph/expressions.h"
#include "quant/multiplier.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref {
namespace {

using enum ElementType;

/// A real factor for each element of a shape.
struct Reals {
  Shape shape;
  std::vector<double> values;
};

// The factors that scales give. Run-time scales are read, so the graph then holds only while they stay the same.
Reals derived_factors(const Factor& factor, Derivation derivation) {
  if (const auto* ratio = std::get_if<ScaleRatio>(&factor)) return {{}, {derive(*ratio, derivation)}};
  const auto& scales = std::get<Scales>(factor);
  Reals reals;
  for (const Value scale : {scales.first, scales.second, scales.divisor}) {
    if (scale) reals.shape = broadcast_shapes(reals.shape, scale.shape());
  }
  const auto elements = [&](Value scale) {
    return scale ? widen<double>(scale.builder().known(scale), reals.shape)
                 : std::vector<double>(element_count(reals.shape), 1);
  };
  const std::vector<double> first = elements(scales.first);
  const std::vector<double> second = elements(scales.second);
  const std::vector<double> divisor = elements(scales.divisor);
  for (std::size_t i = 0; i < first.size(); ++i)
    reals.values.push_back(derive({first[i], second[i], divisor[i]}, derivation));
  return reals;
}

bool varies(const Scales& scales) {
  return std::ranges::any_of(Values{scales.first, scales.second, scales.divisor},
                             [](Value scale) { return scale && !scale.builder().is_constant(scale); });
}

// The steps of derive() as nodes, so that scales may change from run to run at no cost.
Value derived_in_graph(const Scales& scales, Derivation derivation) {
  const auto in_float32 = [](Value x) { return to_float64(cast(x, float32)); };
  Value ratio = to_float64(scales.first);
  if (scales.second) ratio = ratio * to_float64(scales.second);
  if (derivation != Derivation::binary64) ratio = in_float32(ratio);
  if (scales.divisor) ratio = ratio / to_float64(scales.divisor);
  return derivation == Derivation::float32 ? in_float32(ratio) : ratio;
}

void require_finite(const Reals& reals) {
  for (const double real : reals.values)
    require(std::isfinite(real), "the scales give a multiplier of {}, expected a finite one", real);
}

// The multiplier and shift that a site works with.
GivenMultiplier fixed_point_factor(Lowering& op, const Requantizer& how, const Factor& factor) {
  if (const auto* given = std::get_if<GivenMultiplier>(&factor)) {
    if (!how.multiplier_cut) return *given;
    Dims multipliers = known_integers(given->multiplier);
    for (Dim& multiplier : multipliers) multiplier = how.cut(multiplier);
    GivenMultiplier cut = *given;
    cut.multiplier = op.constant(tensor_of_integers(given->multiplier.type(), given->multiplier.shape(), multipliers));
    return cut;
  }
  const Reals reals = derived_factors(factor, *how.derivation);
  require_finite(reals);
  Dims multipliers;
  Dims shifts;
  for (const double real : reals.values) {
    const Multiplier fixed = how.fixed_point_factor(real);
    multipliers.push_back(fixed.multiplier);
    shifts.push_back(fixed.shift);
  }
  return {op.constant(tensor_of_integers(int32, reals.shape, multipliers)),
          op.constant(tensor_of_integers(int32, reals.shape, shifts))};
}

// multiplier / 2^shift as a float. The shift is limited only to keep it an int: Rescale refuses one that large.
Value as_float(Lowering& op, const GivenMultiplier& factor, ElementType type) {
  const Shape shape = broadcast_shapes(factor.multiplier.shape(), factor.shift.shape());
  std::vector<double> reals = widen<double>(op.builder().known(factor.multiplier), shape);
  const Dims shifts = widen<std::int64_t>(op.builder().known(factor.shift), shape);
  for (std::size_t i = 0; i < reals.size(); ++i)
    reals[i] = std::ldexp(reals[i], -static_cast<int>(std::clamp<Dim>(shifts[i], -64, 64)));
  return op.constant(tensor_of_floats(type, shape, reals));
}

Value emit_quantize(Lowering& op, const Site& site, ops::Quantize attributes, Value x, Value scale, Value zero) {
  const Value y = emit(attributes, {x, scale, zero});
  if (op.is_kept(InnerRole::unrounded, site)) {
    attributes.type = float64;
    attributes.saturate_float = false;
    op.expose(InnerRole::unrounded, emit(attributes, {x, scale, Value()}), site);
  }
  return y;
}

Value in_floats(Lowering& op, const Site& site, const Requantizer& how, Value x, const Factor& factor, Value zero) {
  const Value multiplier = float_factor(op, how, factor);
  op.expose(InnerRole::multiplier, multiplier, site);
  if (const auto* given = std::get_if<GivenMultiplier>(&factor); given != nullptr && given->input_zero != 0)
    x = cast(x, bit_width(x.type()) < 32 ? int32 : int64) - static_cast<double>(given->input_zero);
  const ops::Quantize attributes{.type = zero.type(),
                                 .precision = how.precision(),
                                 .rounding = how.rounding,
                                 .multiply = true,
                                 .zero_before_round = how.zero_first};
  return emit_quantize(op, site, attributes, x, multiplier, zero);
}

Value in_fixed_point(Lowering& op, const Site& site, const Requantizer& how, Value x, const Factor& factor,
                     Value zero) {
  const GivenMultiplier fixed = fixed_point_factor(op, how, factor);
  ops::Rescale attributes = rescale_for(how);
  attributes.type = zero.type();
  attributes.domain = site.wide_sum && fixed.domain == ops::Rescale::shifted_int32 ? ops::Rescale::wide : fixed.domain;
  attributes.input_zero = fixed.input_zero;
  attributes.output_zero = known_integer(zero);
  const Value y = emit(attributes, {x, fixed.multiplier, fixed.shift});
  op.expose(InnerRole::multiplier, fixed.multiplier, site);
  op.expose(InnerRole::shift, fixed.shift, site);
  const bool is_constant = op.builder().is_constant(fixed.multiplier) && op.builder().is_constant(fixed.shift);
  if (is_constant && op.is_kept(InnerRole::unrounded, site)) {
    const Values operands{x, as_float(op, fixed, float64), scalar(x, int64, static_cast<double>(fixed.input_zero))};
    op.expose(InnerRole::unrounded, emit(ops::Dequantize{float64, float64}, operands), site);
  }
  return y;
}

// Whether a zero point is 0 in every run, so that it does not matter when it is added.
bool is_always_zero(Value zero) {
  if (!zero) return true;
  return zero.builder().is_constant(zero) &&
         std::ranges::all_of(known_floats(zero), [](double each) { return each == 0; });
}

// The choices that can apply from x to a result of this type and zero point. Floats take no fixed point, and a float
// result no rounding.
Choices applicable(Choices asked, Value x, ElementType result, Value zero) {
  if (is_float(x.type()) || is_float(result)) {
    if (asked.scaling && is_fixed_point(*asked.scaling)) asked.scaling.reset();
    asked.multiplier_cut.reset();
    asked.fraction_bits.reset();
  }
  if (is_float(result)) asked.rounding.reset();
  if (asked.zero_first && (is_float(result) || is_always_zero(zero))) asked.zero_first.reset();
  return asked;
}

// Which steps of a derivation have anything to round.
struct Steps {
  bool product;
  bool quotient;
};

Steps steps_of(const Factor& factor) {
  if (const auto* ratio = std::get_if<ScaleRatio>(&factor))
    return {ratio->second != 1 || round_to(float32, ratio->first) != ratio->first, ratio->divisor != 1};
  const auto& scales = std::get<Scales>(factor);
  return {scales.second || scales.first.type() != float32, static_cast<bool>(scales.divisor)};
}

// Leaves out what `factor` makes irrelevant, and puts one derivation for all that must give the same factor.
Requantizer for_factor(Requantizer how, const Factor& factor) {
  if (const auto* given = std::get_if<GivenMultiplier>(&factor)) {
    how.derivation.reset();
    how.fraction_bits.reset();
    if (given->domain == ops::Rescale::scale16) how.multiplier_cut.reset();
    return how;
  }
  const Steps steps = steps_of(factor);
  if (!steps.product && (!steps.quotient || how.derivation == Derivation::float32_product))
    how.derivation = Derivation::binary64;
  const bool ends_in_float32 = how.scaling == Scaling::float32 && !how.shortens_factor();
  if (ends_in_float32 && (!steps.product || how.derivation == Derivation::float32_product))
    how.derivation = Derivation::float32;
  return how;
}

/// What a switch can change in a quantizer.
struct Quantizer {
  ElementType precision;
  Rounding rounding;
  bool zero_first;

  bool operator==(const Quantizer&) const = default;
};

}  // namespace

ops::Accumulation accumulation(Lowering& op, const Site& site, ElementType sum_type) {
  if (is_float(sum_type)) return ops::Accumulation::total_fits;
  const ops::Accumulation held = op.arithmetic().decide(site, &Choices::accumulation, ops::Accumulation::total_fits);
  const std::string spelling = spelling_of({.accumulation = held});
  const char* must_fit =
      held == ops::Accumulation::total_fits ? "where the total must fit" : "where each partial sum must fit";
  op.record(site, text("sums in {}, {}", sum_type, spelling.empty() ? must_fit : spelling));
  return held;
}

Value requantize(Lowering& op, Site site, Value x, const Factor& factor, Value zero) {
  site.wide_sum = x.type() == int64;
  const Requantizer how = op.arithmetic().decide(site, [&](const Choices& own, const Choices& asked) {
    return for_factor(resolve_requantizer(own, applicable(asked, x, zero.type(), zero)), factor);
  });
  op.record(site, "scales by " + spelling_of(how.as_choices()));
  return (is_fixed_point(how.scaling) ? in_fixed_point : in_floats)(op, site, how, x, factor, zero);
}

Value quantize(Lowering& op, const Site& site, ops::Quantize attributes, Value x, Value scale, Value zero) {
  const Quantizer how = op.arithmetic().decide(site, [&](Choices own, const Choices& asked) {
    own.scaling.reset();  // That is for integers. A format gives its quantizer's precision in `attributes`.
    own.overlay(applicable(asked, x, attributes.type, zero));
    ElementType precision = attributes.precision;
    if (own.scaling == Scaling::float32) precision = float32;
    if (own.scaling == Scaling::binary64) precision = float64;
    return Quantizer{precision, own.rounding.value_or(Rounding::half_even), own.zero_first.value_or(false)};
  });
  attributes.precision = how.precision;
  attributes.rounding = how.rounding;
  attributes.zero_before_round = how.zero_first;
  if (!attributes.multiply && op.arithmetic().has_quirk(site, Quirk::reciprocal_scale)) {
    attributes.multiply = true;
    scale = 1 / cast(scale, how.precision);
  }
  op.record(site, text("{} in {}, {}", attributes.multiply ? "multiplies" : "divides", how.precision,
                       spelling_of({.rounding = how.rounding, .zero_first = how.zero_first})));
  return emit_quantize(op, site, attributes, x, scale, zero);
}

Requantizer requantizer_at(Lowering& op, const Site& site, const Factor& like, std::string_view verb) {
  const Requantizer how = op.arithmetic().decide(site, [&](const Choices& own, const Choices& asked) {
    return for_factor(resolve_requantizer(own, asked), like);
  });
  op.record(site, text("{} by {}", verb, spelling_of(how.as_choices())));
  return how;
}

Value float_factor(Lowering& op, const Requantizer& how, const Factor& factor) {
  if (std::holds_alternative<GivenMultiplier>(factor))
    return as_float(op, fixed_point_factor(op, how, factor), how.precision());
  if (const auto* scales = std::get_if<Scales>(&factor); scales != nullptr && varies(*scales) && !how.shortens_factor())
    return cast(derived_in_graph(*scales, *how.derivation), how.precision());
  Reals reals = derived_factors(factor, *how.derivation);
  if (how.shortens_factor()) require_finite(reals);
  for (double& real : reals.values) real = how.float_factor(real);
  return op.constant(tensor_of_floats(how.precision(), reals.shape, reals.values));
}

ops::Rescale rescale_for(const Requantizer& how) {
  if (how.scaling == Scaling::single_rounding) return {.rounding = how.rounding, .zero_before_round = how.zero_first};
  return {.rounding = Rounding::twice, .second_rounding = how.rounding, .zero_before_round = how.zero_first};
}

}  // namespace qref
