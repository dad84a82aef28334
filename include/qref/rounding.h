// Integer roundings, usable in constant expressions.
#pragma once

#include <cstdint>

namespace qref {

/// How a quotient becomes an integer. The first five round to the nearest, and differ in where a tie goes.
enum class Rounding {
  half_up,           ///< 1.5 -> 2, -1.5 -> -1. TOSA's single rounding.
  half_down,         ///< 1.5 -> 1, -1.5 -> -2.
  half_away,         ///< 1.5 -> 2, -1.5 -> -2.
  half_toward_zero,  ///< 1.5 -> 1, -1.5 -> -1.
  half_even,         ///< 1.5 -> 2, 2.5 -> 2.
  down,
  up,
  toward_zero,
  /// half_up at bit 31, then half_away for the rest of the shift. NNAPI's rounding, and TOSA's double rounding.
  twice,
};

/// x / 2^shift, rounded. Defined for every x, and for 0 <= shift <= 63.
constexpr std::int64_t shift_right(std::int64_t x, int shift, Rounding rounding) noexcept {
  if (shift == 0) return x;
  if (rounding == Rounding::twice && shift > 31) {
    return shift_right(shift_right(x, 31, Rounding::half_up), shift - 31, Rounding::half_away);
  }
  const std::int64_t below = x >> shift;
  const std::uint64_t half = std::uint64_t{1} << (shift - 1);
  const std::uint64_t rest = static_cast<std::uint64_t>(x) & (2 * half - 1);  // x = below * 2^shift + rest
  bool go_up = false;
  switch (rounding) {
    case Rounding::twice:
    case Rounding::half_up: go_up = rest >= half; break;
    case Rounding::half_down: go_up = rest > half; break;
    case Rounding::half_away: go_up = rest > half || (rest == half && x > 0); break;
    case Rounding::half_toward_zero: go_up = rest > half || (rest == half && x < 0); break;
    case Rounding::half_even: go_up = rest > half || (rest == half && below % 2 != 0); break;
    case Rounding::down: break;
    case Rounding::up: go_up = rest != 0; break;
    case Rounding::toward_zero: go_up = rest != 0 && x < 0; break;
  }
  return go_up ? below + 1 : below;
}

/// A real factor in fixed point: multiplier / 2^shift.
struct Multiplier {
  std::int32_t multiplier = 0;
  int shift = 31;
};

/// x * multiplier / 2^shift, rounded. Defined for every x, and for 0 <= shift <= 63.
constexpr std::int64_t apply_multiplier(std::int32_t x, Multiplier factor, Rounding rounding) noexcept {
  return shift_right(std::int64_t{x} * factor.multiplier, factor.shift, rounding);
}

}  // namespace qref
