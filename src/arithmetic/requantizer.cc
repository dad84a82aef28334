#include "arithmetic/requantizer.h"

#include <algorithm>
#include <cmath>

#include "quant/multiplier.h"
#include "quant/rounding.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref {
namespace {

Rounding usual_rounding(Scaling scaling) {
  switch (scaling) {
    case Scaling::single_rounding: return Rounding::half_up;
    case Scaling::double_rounding: return Rounding::half_away;
    case Scaling::float32:
    case Scaling::binary64: return Rounding::half_even;
  }
  internal_error("a scaling has no rounding");
}

// Whether round(x + n) is round(x) + n for every whole n.
bool commutes_with_adding(Rounding rounding) {
  return rounding == Rounding::half_up || rounding == Rounding::half_down || rounding == Rounding::down ||
         rounding == Rounding::up;
}

}  // namespace

Choices Requantizer::as_choices() const {
  return {.scaling = scaling,
          .rounding = rounding,
          .zero_first = zero_first,
          .derivation = derivation,
          .multiplier_cut = multiplier_cut,
          .fraction_bits = fraction_bits};
}

std::int64_t Requantizer::cut(std::int64_t multiplier) const {
  if (!multiplier_cut) return multiplier;
  return std::min<std::int64_t>(shift_right(multiplier, 16, *multiplier_cut), INT16_MAX) * 65536;
}

Multiplier Requantizer::fixed_point_factor(double real) const {
  if (fraction_bits)
    real = std::ldexp(round_whole(std::ldexp(real, *fraction_bits), Rounding::half_even), -*fraction_bits);
  const Multiplier whole = quantize_multiplier(real);
  return {static_cast<std::int32_t>(cut(whole.multiplier)), whole.shift};
}

double Requantizer::float_factor(double real) const {
  if (shortens_factor()) {
    const Multiplier factor = fixed_point_factor(real);
    real = std::ldexp(static_cast<double>(factor.multiplier), -factor.shift);
  }
  return round_to(precision(), real);
}

Requantizer resolve_requantizer(const Choices& own, const Choices& asked) {
  const Scaling own_scaling = own.scaling.value_or(Scaling::single_rounding);
  const bool directed = asked.rounding == Rounding::down || asked.rounding == Rounding::toward_zero;
  const Scaling scaling = asked.scaling.value_or(
      directed && own_scaling == Scaling::double_rounding ? Scaling::single_rounding : own_scaling);

  Choices choices = own;
  if (scaling != own_scaling) {
    choices.rounding.reset();
    choices.multiplier_cut.reset();
    if (is_fixed_point(scaling)) choices.zero_first.reset();
  }
  choices.overlay(asked);
  const Rounding rounding = choices.rounding.value_or(usual_rounding(scaling));
  const bool order_matters = !is_fixed_point(scaling) || !commutes_with_adding(rounding);
  return {.scaling = scaling,
          .rounding = rounding,
          .zero_first = order_matters && choices.zero_first.value_or(false),
          .derivation = choices.derivation.value_or(Derivation::binary64),
          .multiplier_cut = choices.multiplier_cut,
          .fraction_bits = choices.fraction_bits};
}

}  // namespace qref
