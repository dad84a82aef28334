#include "ops/cast.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref::ops {
namespace {

using enum ElementType;

// Rounds an integer to odd: keeps 53 bits, and sets the last if any below it was set. Rounding that to a narrower float
// gives what rounding the integer itself would, where the nearest binary64 could turn a near-tie into a tie.
template <class T>
double round_to_odd(T x) {
  const bool negative = std::cmp_less(x, 0);
  const std::uint64_t magnitude = negative ? 0 - static_cast<std::uint64_t>(x) : static_cast<std::uint64_t>(x);
  const int dropped = std::max(64 - std::countl_zero(magnitude) - 53, 0);
  const std::uint64_t kept = magnitude >> dropped;
  const double y = std::ldexp(static_cast<double>(kept | (kept << dropped != magnitude ? 1 : 0)), dropped);
  return negative ? -y : y;
}

double to_power_of_two(double x, const Cast& cast) {
  if (std::isnan(x) || x < 0) return std::numeric_limits<double>::quiet_NaN();
  if (cast.saturate_float) x = std::clamp(x, 0x1p-127, 0x1p127);
  if (x < 0x1p-127 || x > 0x1p127) return std::numeric_limits<double>::quiet_NaN();
  const double below = std::ldexp(1, std::ilogb(x));
  if (cast.rounding == Rounding::down) return below;
  return cast.rounding == Rounding::up && x > below ? 2 * below : x;
}

template <class T>
double to_float(T value, const Cast& cast) {
  auto x = static_cast<double>(value);
  if constexpr (std::is_integral_v<T>) {
    if (cast.type != float64 && std::abs(x) >= 0x1p53) x = round_to_odd(value);
  }
  if (cast.type == float8e8m0) return to_power_of_two(x, cast);
  return cast.saturate_float ? std::clamp(x, -largest_finite(cast.type), largest_finite(cast.type)) : x;
}

// Integer results are kept modulo 2^64. narrow() keeps their low bits, which is what wrapping asks for.
class ToInteger {
 public:
  ToInteger(const Cast& cast, const Shape& shape)
      : cast_(cast),
        shape_(shape),
        low_(lowest(cast.type)),
        high_(cast.type == uint64 ? std::numeric_limits<std::uint64_t>::max() : highest(cast.type)),
        past_high_(std::ldexp(1, std::bit_width(high_))) {}

  template <class T>
  std::uint64_t operator()(T x, Dim position) const {
    const bool inside = std::cmp_greater_equal(x, low_) && std::cmp_less_equal(x, high_);
    return inside || cast_.overflow == Overflow::wrap ? static_cast<std::uint64_t>(x) : outside(x, position);
  }

  std::uint64_t operator()(double x, Dim position) const {
    const double whole = round_whole(x, cast_.rounding);
    if (static_cast<double>(low_) <= whole && whole < past_high_) return low_bits(whole);
    if (cast_.overflow == Overflow::unpredictable) return outside(x, position);
    if (std::isnan(x)) return 0;
    if (cast_.overflow == Overflow::saturate) return outside(x, position);
    return std::isinf(x) ? 0 : low_bits(std::fmod(whole, 0x1p64));
  }

 private:
  static std::uint64_t low_bits(double whole) {
    const auto magnitude = static_cast<std::uint64_t>(std::abs(whole));
    return whole < 0 ? 0 - magnitude : magnitude;
  }

  template <class T>
  std::uint64_t outside(T x, Dim position) const {
    if (cast_.overflow == Overflow::saturate) return x > 0 ? high_ : static_cast<std::uint64_t>(low_);
    unpredictable("element {} is {}, outside {}", coordinates(position, shape_), x, cast_.type);
  }

  const Cast& cast_;
  const Shape& shape_;
  std::int64_t low_;
  std::uint64_t high_;
  double past_high_;
};

}  // namespace

Specs Cast::infer(InputSpecs in) const { return {{type, in[0].shape}}; }

void Cast::run(Inputs in, Outputs out) const {
  with_wide_type(in[0].type(), [&]<class T>(T) {
    const std::vector<T> x = widen<T>(in[0]);
    if (is_float(type)) {
      std::vector<double> y(x.size());
      for (Dim i = 0; i < std::ssize(x); ++i) y[i] = to_float(x[i], *this);
      narrow(y, out[0]);
    } else {
      const ToInteger to_integer(*this, out[0].shape());
      std::vector<std::uint64_t> y(x.size());
      for (Dim i = 0; i < std::ssize(x); ++i) y[i] = type == boolean ? x[i] != 0 : to_integer(x[i], i);
      narrow(y, out[0]);
    }
  });
}

}  // namespace qref::ops
