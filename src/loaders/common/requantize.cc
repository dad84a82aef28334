#include "loaders/common/requantize.h"

#include <cmath>

#include "graph/expressions.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

using enum ElementType;

Value in_fixed_point(Lowering& op, const Requantization& how, const std::vector<double>& reals, Value x,
                     std::string_view prefix) {
  Dims multipliers;
  Dims shifts;
  for (const double real : reals) {
    require(std::isfinite(real), "the scales give a multiplier of {}, expected a finite one", real);
    const Multiplier factor = quantize_multiplier(real);
    multipliers.push_back(factor.multiplier);
    shifts.push_back(factor.shift);
  }
  const ops::Rescale attributes{.type = how.type, .input_zero = how.input_zero, .output_zero = how.output_zero};
  return rescale(op, attributes, x, op.constant(tensor_of_integers(int32, how.ratio_shape, multipliers)),
                 op.constant(tensor_of_integers(int32, how.ratio_shape, shifts)), prefix);
}

Value in_float32(Lowering& op, const Requantization& how, const std::vector<double>& reals, Value x,
                 std::string_view prefix) {
  const Value multiplier = op.constant(tensor_of_floats(float32, how.ratio_shape, reals));
  if (how.input_zero != 0) x = cast(x, bit_width(x.type()) < 32 ? int32 : int64) - static_cast<double>(how.input_zero);
  const Value zero = op.constant(tensor_of_integers(how.type, {}, {how.output_zero}));
  return rescale(op, ops::Quantize{.type = how.type}, x, multiplier, zero, prefix);
}

}  // namespace

ops::Accumulation accumulation(const Lowering& /*op*/, ops::Accumulation formats_own) { return formats_own; }

Value rescale(Lowering& op, const ops::Rescale& attributes, Value x, Value multiplier, Value shift,
              std::string_view prefix) {
  op.expose(text("{}multiplier", prefix), multiplier);
  op.expose(text("{}shift", prefix), shift);
  return emit(attributes, {x, multiplier, shift});
}

Value rescale(Lowering& op, ops::Quantize attributes, Value x, Value multiplier, Value zero, std::string_view prefix) {
  op.expose(text("{}multiplier", prefix), multiplier);
  attributes.multiply = true;
  return emit(attributes, {x, multiplier, zero});
}

Value requantize(Lowering& op, const Requantization& how, Value x, std::string_view prefix) {
  std::vector<double> reals;
  for (const ScaleRatio& ratio : how.ratios) reals.push_back(derive(ratio, how.derivation));
  return how.method == Requantization::fixed_point ? in_fixed_point(op, how, reals, x, prefix)
                                                   : in_float32(op, how, reals, x, prefix);
}

}  // namespace qref
