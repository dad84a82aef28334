#include "ops/activation.h"

#include <algorithm>
#include <cmath>

#include "quant/elementary.h"

namespace qref::ops {

double clipped(double x, double clip) { return std::clamp(x, -clip, clip); }

double Activation::operator()(double sum) const {
  const double x = clipped(sum, clip);
  switch (function) {
    case identity: break;
    case sigmoid: return elementary::sigmoid(x);
    case tanh: return elementary::tanh(x);
    case relu: return x < 0 ? 0 : x;
    case bounded: return std::clamp(x, alpha, beta);
    case affine: return alpha * x + beta;
    case leaky_relu: return x < 0 ? alpha * x : x;
    case thresholded_relu: return x < alpha ? 0 : x;
    case scaled_tanh: return alpha * elementary::tanh(beta * x);
    case hard_sigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case elu: return x < 0 ? alpha * elementary::expm1(x) : x;
    case softsign: return x / (1 + std::abs(x));
    case softplus: return elementary::softplus(x);
  }
  return x;
}

}  // namespace qref::ops
