#include "quant/rounding.h"

#include <algorithm>
#include <cmath>

#include "tensor/element_type.h"

namespace qref {

double round_whole(double x, Rounding rounding) {
  const double toward_zero = std::trunc(x);
  const bool tie = std::abs(x - toward_zero) == 0.5;  // The difference is exact.
  switch (rounding) {
    case Rounding::half_even: return std::nearbyint(x);
    case Rounding::twice:
    case Rounding::half_away: return std::round(x);
    case Rounding::half_up: return tie ? std::ceil(x) : std::round(x);
    case Rounding::half_down: return tie ? std::floor(x) : std::round(x);
    case Rounding::half_toward_zero: return tie ? toward_zero : std::round(x);
    case Rounding::down: return std::floor(x);
    case Rounding::up: return std::ceil(x);
    case Rounding::toward_zero: break;
  }
  return toward_zero;
}

bool fits(std::int64_t x, ElementType type) { return lowest(type) <= x && x <= highest(type); }

std::int64_t saturate(std::int64_t x, ElementType type) { return std::clamp(x, lowest(type), highest(type)); }

std::int64_t wrap(std::int64_t x, ElementType type) {
  const int spare = 64 - bit_width(type);
  const std::uint64_t at_top = static_cast<std::uint64_t>(x) << spare;
  return is_signed_integer(type) ? static_cast<std::int64_t>(at_top) >> spare
                                 : static_cast<std::int64_t>(at_top >> spare);
}

}  // namespace qref
