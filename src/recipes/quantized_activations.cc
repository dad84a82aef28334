#include "recipes/quantized_activations.h"

#include <cmath>

#include "graph/expressions.h"
#include "recipes/requantize.h"

namespace qref {
namespace {

using enum ElementType;

Site site_of(const Encoding& y) { return {SiteKind::activation, y.type()}; }

Value rescaled(Lowering& op, const Site& site, Value value, const Quantized& x, const Encoding& y) {
  return requantize(op, site, value, Scales{.first = x.scale, .divisor = y.scale}, y.zero);
}

Value within(float low, float high, Value stored, const Encoding& encoding) {
  const auto as_stored = [&](float bound) {
    return known_float(encoding.zero) + double{std::round(bound / known_scale(encoding.scale))};
  };
  return clamp(stored, as_stored(low), as_stored(high));
}

// Whether XNNPACK takes these slopes, whose 256ths it negates and holds in 16 bits.
bool fit_256ths(float positive, float negative) {
  return 0x1p-8F <= positive && positive <= 128 && 0x1p-8F <= std::abs(negative) && -128 + 0x1p-8F <= negative &&
         negative <= 128;
}

Value times_256ths(Lowering& op, Site site, Value value, float slope, Value zero) {
  site.own = {.scaling = Scaling::single_rounding, .rounding = Rounding::half_up, .fraction_bits = 8};
  return requantize(op, site, value, ScaleRatio{slope}, zero);
}

Value below_zero(Lowering& op, const Site& site, Value value, const Quantized& x, float alpha, const Encoding& y) {
  const auto ratio = [&](float slope) { return ScaleRatio{known_float(x.scale), slope, known_float(y.scale)}; };
  if (alpha >= 0 || op.arithmetic().has_quirk(site, Quirk::signed_slope_multiplier))
    return requantize(op, site, value, ratio(alpha), y.zero);
  const Value negated = requantize(op, site, value, ratio(-alpha), scalar(value, int32, 0));
  return cast(binary(ops::Binary::subtract, cast(y.zero, int32), negated, Overflow::saturate), y.type(),
              Overflow::saturate);
}

}  // namespace

Value quantized_clamp(Lowering& op, const Quantized& x, float low, float high, const Encoding& y) {
  return within(low, high, rescaled(op, site_of(y), centered(x), x, y), y);
}

Value quantized_relu6(Lowering& op, const Quantized& x, const Encoding& y) {
  const bool is_alike = known_scale(x.scale) == known_scale(y.scale) && known_integer(x.zero) == known_integer(y.zero);
  if (is_alike || !op.arithmetic().has_quirk(site_of(y), Quirk::relu6_unscaled)) return quantized_clamp(op, x, 0, 6, y);
  op.record(site_of(y), "relu6-unscaled=on");
  return within(0, 6, x.stored, x.encoding());
}

Value quantized_abs(Lowering& op, const Quantized& x, const Encoding& y) {
  return rescaled(op, site_of(y), unary(ops::Unary::abs, centered(x)), x, y);
}

Value quantized_leaky_relu(Lowering& op, const Quantized& x, float alpha, const Encoding& y) {
  const Site negative_site = site_of(y).labelled("negative");
  const Site positive_site = site_of(y).labelled("positive");
  // Each branch sees 0 where the other is taken, so that only a value that is used can overflow.
  const Value value = centered(x);
  const Value below = clamp(value, INT32_MIN, 0);
  const Value above = clamp(value, 0, INT32_MAX);
  const Value is_negative = compare(ops::Compare::less, value, scalar_like(value, 0));

  const float slope = known_scale(x.scale) / known_scale(y.scale);
  if (bit_width(y.type()) == 8 && fit_256ths(slope, slope * alpha) &&
      op.arithmetic().has_quirk(site_of(y), Quirk::slopes_in_256ths)) {
    const Value negative = times_256ths(op, negative_site, below, slope * alpha, y.zero);
    return select(is_negative, negative, times_256ths(op, positive_site, above, slope, y.zero));
  }
  const Value negative = below_zero(op, negative_site, below, x, alpha, y);
  return select(is_negative, negative, rescaled(op, positive_site, above, x, y));
}

}  // namespace qref
