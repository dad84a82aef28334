// The function that a recurrent cell applies to a gate's sum.
#pragma once

#include <limits>

namespace qref::ops {

inline constexpr double kNoClip = std::numeric_limits<double>::infinity();

/// x limited to [-clip, clip]. A NaN stays.
double clipped(double x, double clip);

struct Activation {
  enum Function {
    identity,
    sigmoid,
    tanh,
    relu,
    bounded,           ///< x, limited to [alpha, beta]
    affine,            ///< alpha x + beta
    leaky_relu,        ///< x < 0 ? alpha x : x
    thresholded_relu,  ///< x < alpha ? 0 : x
    scaled_tanh,       ///< alpha tanh(beta x)
    hard_sigmoid,      ///< alpha x + beta, limited to [0, 1]
    elu,               ///< x < 0 ? alpha (exp(x) - 1) : x
    softsign,          ///< x / (1 + |x|)
    softplus,          ///< log(1 + exp(x))
  };
  Function function = tanh;
  double alpha = 0;
  double beta = 0;
  double clip = kNoClip;

  /// The function of x = clipped(sum, clip), in binary64.
  double operator()(double sum) const;
};

}  // namespace qref::ops
