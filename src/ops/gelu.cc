#include "ops/gelu.h"

#include "quant/gelu.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {

Specs Gelu::infer(InputSpecs in) const {
  require(is_float(in[0].type), "the input has type {}, expected a float", in[0].type);
  return {in[0]};
}

void Gelu::run(Inputs in, Outputs out) const {
  std::vector<double> values = widen<double>(in[0]);
  for (double& x : values) x = tanh_form ? gelu_tanh_form(x) : gelu(x, in[0].type());
  narrow(values, out[0]);
}

}  // namespace qref::ops
