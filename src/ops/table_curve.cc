#include "ops/table_curve.h"

#include <algorithm>

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

Specs like_int16(const Spec& x) {
  require(x.type == ElementType::int16, "the operand is {}, expected int16", x.type);
  return {x};
}

template <class Curve>
void apply_to_each(const Curve& curve, const Tensor& x, const Tensor& y) {
  std::transform(x.data<std::int16_t>(), x.data<std::int16_t>() + x.size(), writable<std::int16_t>(y), curve);
}

}  // namespace

Specs InterpolatedCurve::infer(InputSpecs in) const { return like_int16(in[0]); }

void InterpolatedCurve::run(Inputs in, Outputs out) const {
  apply_to_each([this](std::int16_t x) { return interpolate(table, x); }, in[0], out[0]);
}

Specs TableSigmoid::infer(InputSpecs in) const { return like_int16(in[0]); }

void TableSigmoid::run(Inputs in, Outputs out) const { apply_to_each(*this, in[0], out[0]); }

std::int16_t TableSigmoid::operator()(std::int16_t x) const {
  const std::int64_t u = shift_right(std::int64_t{x} * factor.multiplier, factor.shift, Rounding::half_up);
  return function == logistic ? table_logistic(u) : table_tanh(u);
}

}  // namespace qref::ops
