#include "recipes/quantized_reductions.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/expressions.h"
#include "ops/reduce.h"
#include "quant/elementary.h"
#include "quant/multiplier.h"
#include "recipes/requantize.h"
#include "tensor/error.h"

namespace qref {
namespace {

using enum ElementType;
using ops::Binary;

Dim cell_count(Value x, const Dims& axes) {
  Dim count = 1;
  for (const Dim axis : axes) count *= x.dim(axis);
  return count;
}

// The sum of x^, modulo 2^32.
Value centered_sum(Lowering& op, const Quantized& x, const Dims& axes) {
  const Value stored_sum = emit(ops::Reduce{Binary::add, axes, int32, Overflow::wrap}, {x.stored});
  const auto zeros = static_cast<std::int32_t>(known_integer(x.zero) * cell_count(x.stored, axes));
  const Value sum = binary(Binary::subtract, stored_sum, scalar_like(stored_sum, zeros), Overflow::wrap);
  op.expose(InnerRole::accumulator, sum);
  return sum;
}

Factor mean_factor(Requantizer how, Value beside, const ScaleRatio& scales, Dim n) {
  const double ratio = derive(scales, *how.derivation);
  if (!is_fixed_point(how.scaling))
    return ScaleRatio{ratio, derive({.divisor = static_cast<double>(n)}, *how.derivation)};
  require(std::isfinite(ratio), "the scales give a multiplier of {}, expected a finite one", ratio);
  how.multiplier_cut.reset();  // That is for the quotient below.
  const auto [m, t] = how.fixed_point_factor(ratio);
  const int k = std::min({static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n))) - 1, 32, 62 - t});
  const Dim multiplier = (Dim{m} << k) / n;
  return GivenMultiplier{scalar(beside, int32, static_cast<double>(multiplier)), scalar(beside, int32, t + k)};
}

// As [cell, ...], where the rest is x's shape with extent 1 along `axes`.
Value cells_first(Value x, const Dims& axes) {
  Dims order = axes;
  Shape shape = x.shape();
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  for (const Dim axis : axes) shape[axis] = 1;
  shape.insert(shape.begin(), cell_count(x, axes));
  return reshape(transpose(x, order), shape);
}

}  // namespace

Value quantized_total(Lowering& op, const Quantized& x, const Dims& axes, const Encoding& y) {
  return requantize(op, {SiteKind::mean, y.type()}, centered_sum(op, x, axes),
                    Scales{.first = x.scale, .divisor = y.scale}, y.zero);
}

Value quantized_mean(Lowering& op, const Quantized& x, const Dims& axes, const Encoding& y) {
  const Site site{SiteKind::mean, y.type()};
  const Requantizer how = op.arithmetic().decide(site, resolve_requantizer);
  const ScaleRatio scales{.first = known_float(x.scale), .divisor = known_float(y.scale)};
  const Factor factor = mean_factor(how, x.stored, scales, cell_count(x.stored, axes));
  return requantize(op, site, centered_sum(op, x, axes), factor, y.zero);
}

Value quantized_running_product(Lowering& op, const Quantized& x, const Dims& axes, const Encoding& y) {
  const Dim n = cell_count(x.stored, axes);
  if (n == 0) unsupported("it multiplies no quantized values");
  const ScaleRatio ratio{.first = known_float(x.scale),
                         .divisor = elementary::pow(known_float(y.scale), 1 / static_cast<double>(n))};
  const Site site{SiteKind::mean, y.type()};
  if (n > 1) op.record_fixed(site.labelled("step"), "scales each product by a 16-bit multiplier, with ties up");
  const Requantizer w{
      .scaling = Scaling::single_rounding, .rounding = Rounding::half_up, .multiplier_cut = Rounding::half_up};
  const Multiplier r = w.fixed_point_factor(derive(ratio, Derivation::binary64));
  const Value multiplier = scalar(x.stored, int32, r.multiplier);
  const Value shift = scalar(x.stored, int32, r.shift);
  const ops::Rescale scale_step{.type = int32, .rounding = w.rounding, .domain = ops::Rescale::wide};

  const Value cells = cast(cells_first(centered(x), axes), int64);
  Value p = slice(cells, 0, 0, 1);
  for (Dim i = 1; i < n; ++i) p = cast(emit(scale_step, {p * slice(cells, 0, i, 1), multiplier, shift}), int64);
  p = remove_axes(p, {0});
  op.expose(InnerRole::accumulator, p);
  return requantize(op, site, p, ratio, y.zero);
}

}  // namespace qref
