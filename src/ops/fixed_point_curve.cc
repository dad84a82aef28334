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

}  // namespace qref::ops
