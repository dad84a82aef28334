#include "ops/fixed_point_curve.h"

#include "quant/fixed_point.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {

Specs FixedPointCurve::infer(InputSpecs in) const {
  require(in[0].type == ElementType::int16, "the operand is {}, expected int16", in[0].type);
  return {in[0]};
}

void FixedPointCurve::run(Inputs in, Outputs out) const {
  for (Dim i = 0; i < in[0].size(); ++i) {
    const std::int16_t x = in[0].data<std::int16_t>()[i];
    writable<std::int16_t>(out[0])[i] =
        function == sigmoid ? fixed_point::sigmoid(x, integer_bits) : fixed_point::tanh(x, integer_bits);
  }
}

Specs FixedPointLog::infer(InputSpecs in) const {
  require(in[0].type == ElementType::int32, "the operand is {}, expected int32", in[0].type);
  return {in[0]};
}

void FixedPointLog::run(Inputs in, Outputs out) const {
  for (Dim i = 0; i < in[0].size(); ++i) {
    const std::int32_t x = in[0].data<std::int32_t>()[i];
    if (x < 1 << 19) unpredictable("the logarithm of {} / 2^19 has no fixed-point form", x);
    writable<std::int32_t>(out[0])[i] = fixed_point::log(x);
  }
}

}  // namespace qref::ops
