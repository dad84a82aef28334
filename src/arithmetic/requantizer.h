// How a site scales and rounds, once its format's choices and the user's have been put together.
#pragma once

#include <cstdint>
#include <optional>

#include "arithmetic/description.h"

namespace qref {

constexpr bool is_fixed_point(Scaling scaling) {
  return scaling == Scaling::single_rounding || scaling == Scaling::double_rounding;
}

struct Requantizer {
  Scaling scaling;
  Rounding rounding;  ///< The last one.
  bool zero_first;
  std::optional<Derivation> derivation;  ///< None if the site is given its multiplier.
  std::optional<Rounding> multiplier_cut;
  std::optional<int> fraction_bits;

  bool operator==(const Requantizer&) const = default;

  /// The float type of a scaling that is not in fixed point.
  ElementType precision() const { return scaling == Scaling::float32 ? ElementType::float32 : ElementType::float64; }

  /// Whether it uses fewer of a factor's bits than its scaling has room for.
  bool shortens_factor() const { return multiplier_cut || fraction_bits; }

  Choices as_choices() const;

  /// A 32-bit multiplier as the site uses it.
  std::int64_t cut(std::int64_t multiplier) const;

  /// A finite real factor as the site uses it: in fixed point, and as the float that a float scaling multiplies by.
  Multiplier fixed_point_factor(double real) const;
  double float_factor(double real) const;
};

/// A scaling that is not the format's own comes with its usual tie rule and a whole multiplier, and in fixed point it
/// adds the zero point last. A direction of rounding asks for one rounding, unless two are asked for as well.
Requantizer resolve_requantizer(const Choices& own, const Choices& asked);

}  // namespace qref
