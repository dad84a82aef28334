// Float functions that several formats define alike. Each computes in binary64 and rounds once, to x's type.
#pragma once

#include "graph/builder.h"

namespace qref {

Value relu(Value x);
Value leaky_relu(Value x, double alpha);                 ///< x < 0 ? alpha * x : x
Value prelu(Value x, Value slope);                       ///< The same with a tensor. Serves integers too, which wrap.
Value elu(Value x, double alpha);                        ///< x < 0 ? alpha * (exp(x) - 1) : x
Value hard_sigmoid(Value x, double alpha, double beta);  ///< clamp(alpha * x + beta, 0, 1)
Value hard_swish(Value x);                               ///< x * clamp(x + 3, 0, 6) / 6
Value softsign(Value x);                                 ///< x / (1 + |x|)
Value reciprocal_sqrt(Value x);

/// exp(d) / sum of exp(d) along `axis`, and its logarithm, where d = beta * (x - max x).
Value softmax(Value x, Dim axis, double beta = 1);
Value log_softmax(Value x, Dim axis, double beta = 1);

}  // namespace qref
