#include "ops/fixed_point_factor.h"

#include <bit>

#include "quant/fixed_point.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

Multiplier reciprocal_of(std::int32_t x) {
  if (x <= 0) unpredictable("the reciprocal of {} has no fixed-point form", x);
  const auto bits = static_cast<std::uint32_t>(x);
  const int n = 31 - std::countl_zero(bits);
  const auto y = static_cast<std::int32_t>((bits << (31 - n)) - 0x80000000U);
  return {.multiplier = fixed_point::one_over_one_plus(y), .shift = 31 + n};
}

}  // namespace

Specs FixedPointFactor::infer(InputSpecs in) const {
  require(in[0].type == ElementType::int32, "the operand is {}, expected int32", in[0].type);
  return {in[0], in[0]};
}

void FixedPointFactor::run(Inputs in, Outputs out) const {
  for (Dim i = 0; i < in[0].size(); ++i) {
    const std::int32_t x = in[0].data<std::int32_t>()[i];
    Multiplier factor = function == reciprocal ? reciprocal_of(x) : fixed_point::inverse_sqrt(x);
    factor.shift -= exponent;
    if (factor.shift > 62) factor = {};
    writable<std::int32_t>(out[0])[i] = factor.multiplier;
    writable<std::int32_t>(out[1])[i] = factor.shift;
  }
}

}  // namespace qref::ops
